package cli

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"slipway/handlers/api"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
)

func (a *app) vpcList() *cobra.Command {
	return listing[api.VPC]{
		path: "/vpcs", plural: "VPCs", states: "free, claimed, drifted, held-back or untagged", orders: "account, region, name, id or state",
		filters: []filter{selectorFilter},
		heading: []string{"ID", "NAME", "ACCOUNT", "REGION", "STATE", "CIDRS", "HELD BY"},
		row: func(v api.VPC) []string {
			return []string{v.ID, v.Name, v.Account, v.Region, v.State, strings.Join(v.CIDRs, ","), commas(v.Claims, holder)}
		},
	}.command(a)
}

func holder(c api.Claim) string { return cmp.Or(c.ClusterName, c.ClusterID) }

func (a *app) vpcShow() *cobra.Command {
	return showCommand(a, "VPC", "Show a VPC, with its claims, occupants and drift", (*client).vpc, describeVPC)
}

func describeVPC(p *printer, v api.VPC) {
	p.field("ID", v.ID)
	p.field("Name", v.Name)
	p.field("Account", joined(", ", v.Account, v.AccountID))
	p.field("Region", v.Region)
	p.field("CIDRs", strings.Join(v.CIDRs, ","))
	p.field("State", v.State)
	p.field("Occupants", joined("; ", commas(v.Occupants, func(o api.Occupant) string { return o.Type + "/" + o.Name }), v.OccupantsProblem))
	p.field("Read", ago(v.ReadAt))
	p.field("Problem", v.Problem)
	p.section(len(v.Claims), "HELD BY", "SLOT", "STATE", "NOTE")
	for _, c := range v.Claims {
		p.row(holder(c), c.Slot, c.State, joined(", ", when(c.Foreign, "another provisioner's"), c.Problem))
	}
	describeList(p, "Drift:", v.Drift)
}

func addClaimFlags(flags *pflag.FlagSet, claim *api.ClaimOptions, scope *api.Scope) {
	flags.BoolVar(&claim.Secondary, "secondary", false, "share the VPC with the cluster that holds it")
	flags.StringVar(&claim.ClusterType, "cluster-type", "", "the cluster's `type`, for the claim: eks, kops, capa or other")
	flags.StringVar(&scope.Account, "account", "", "the AWS `account` to look in, by its name in the server's config")
	flags.StringVar(&scope.Region, "region", "", "the AWS `region` to look in")
}

func (a *app) vpcClaim() *cobra.Command {
	var request api.ClaimRequest
	var dryRun bool
	cmd := a.clusterCommand("claim CLUSTER [VPC]", "Claim that VPC for a cluster, or a free one", func(ctx context.Context, s *session, c result[api.Cluster], args []string) error {
		if len(args) > 1 {
			request.VPCID = args[1]
		}
		path := pathOf("/clusters", c.value.ID) + "/vpc"
		preview, err := get[api.ClaimPreview](ctx, s.client, path+"/preview?vpcId="+url.QueryEscape(request.VPCID))
		if err != nil {
			return err
		}
		if dryRun {
			return show(s, preview, describeClaimPreview)
		}
		s.warnOfClaim(preview.value.Warnings, nil)
		if c, err = post[api.Cluster](ctx, s.client, path, request); err != nil {
			return err
		}
		s.warnOfClaim(c.value.ClaimWarnings, preview.value.Warnings)
		return show(s, c, func(p *printer, c api.Cluster) { p.line("%s holds %s", c.Name, c.VPCID) })
	})
	addClaimFlags(cmd.Flags(), &request.ClaimOptions, &request.Scope)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the warnings before the claim, and claim nothing")
	return cmd
}

func describeClaimPreview(p *printer, preview api.ClaimPreview) {
	for _, warning := range preview.Warnings {
		p.line("Warning: %s", warning)
	}
	p.line("Nothing was claimed")
}

// warnOfClaim prints the warnings that are not in said. A claim can raise more than its preview, which may not have known the VPC.
func (s *session) warnOfClaim(warnings, said []string) {
	for _, warning := range warnings {
		if !slices.Contains(said, warning) {
			s.note("Warning: %s", warning)
		}
	}
}

// warnBeforeClaim warns before an import if its claim could affect load balancers, and returns the warnings.
func (s *session) warnBeforeClaim(ctx context.Context, request api.ImportRequest) (said []string, err error) {
	if request.VPCID == "" && !request.PickVPC {
		return nil, nil
	}
	connection, err := post[api.Connection](ctx, s.client, "/clusters/test", request)
	for _, w := range connection.value.Warnings {
		if w.Check == string(fleet.CheckVPC) {
			said = append(said, w.Message)
		}
	}
	s.warnOfClaim(said, nil)
	return said, err
}

// warnIfHeld warns if a removed cluster still holds its VPC.
func (s *session) warnIfHeld(ctx context.Context, c api.Cluster) {
	if c.VPCID == "" {
		return
	}
	v, err := s.vpc(ctx, c.VPCID)
	if err != nil && !failedWith(err, exitNotFound) { // a limited role sees no VPC once it is released
		s.note("Could not check that %s is released: %v", c.VPCID, err)
	}
	for _, claim := range v.value.Claims {
		if claim.ClusterID == c.ID && claim.State == string(vpc.Releasing) {
			s.note("%s is still held: %s. Slipway keeps trying; follow it with slipway vpc show %[1]s", c.VPCID, cmp.Or(claim.Problem, "AWS has not answered yet"))
		}
	}
}

func (a *app) vpcRelease() *cobra.Command {
	return a.clusterCommand("release CLUSTER", "Release a cluster's VPC", func(ctx context.Context, s *session, before result[api.Cluster], _ []string) error {
		path := pathOf("/clusters", before.value.ID)
		if _, err := s.do(ctx, http.MethodDelete, path+"/vpc", nil); err != nil {
			return err
		}
		after, err := get[api.Cluster](ctx, s.client, path)
		if err != nil {
			return err
		}
		return show(s, after, func(p *printer, c api.Cluster) {
			if before.value.VPCID == "" {
				p.line("%s holds no VPC", c.Name)
			} else {
				p.line("%s released %s", c.Name, before.value.VPCID)
			}
		})
	})
}
