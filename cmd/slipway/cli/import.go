package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
)

func (a *app) clusterImport() *cobra.Command {
	var request api.ImportRequest
	var file, utilities string
	var labels repeated
	var dryRun bool
	cmd := a.command("import NAME", "Import a cluster from a local kubeconfig, a secret or EKS", func(ctx context.Context, s *session, args []string) (err error) {
		request.Name = args[0]
		if request.Labels, err = labels.pairs("label"); err != nil {
			return err
		}
		if s.cmd.Flags().Changed("utilities") {
			request.Utilities = append([]string{}, strings.FieldsFunc(utilities, func(r rune) bool { return r == ',' || r == ' ' })...)
		}
		if err := a.readCredentials(s, file, &request.Credentials); err != nil {
			return err
		}

		if dryRun {
			connection, err := post[api.Connection](ctx, s.client, "/clusters/test", request)
			if err != nil {
				return err
			}
			return show(s, connection, describeConnection)
		}
		said, err := s.warnBeforeClaim(ctx, request)
		if err != nil {
			return err
		}
		c, err := post[api.Cluster](ctx, s.client, "/clusters", request)
		if err != nil {
			return err
		}
		s.warnOfClaim(c.value.ClaimWarnings, said)
		return show(s, c, describeCluster)
	})
	flags := cmd.Flags()
	addCredentialFlags(flags, &file, &request.Credentials)
	flags.Var(&labels, "label", "a label, as `KEY=VALUE`; repeat it for more")
	flags.StringVar(&request.VPCID, "vpc", "", "claim the VPC with this `ID`")
	flags.BoolVar(&request.PickVPC, "pick-vpc", false, "claim a free VPC")
	addClaimFlags(flags, &request.ClaimOptions, &request.Scope)
	flags.StringVar(&utilities, "utilities", "", "the `namespaces` to check, with commas; empty means none (default the server's)")
	flags.BoolVar(&request.AllowInstallations, "allow-installations", false, "let the cluster accept installations")
	flags.StringVar(&request.VersionTool, "version-tool", "", "on EKS, the `tool` that manages its version, such as Terraform, or none (default by its tags)")
	flags.BoolVar(&dryRun, "dry-run", false, "have the server connect, and store nothing")
	return cmd
}

func describeConnection(p *printer, c api.Connection) {
	p.field("Endpoint", c.Endpoint)
	p.field("Proxy", c.ProxyURL)
	p.field("Version", c.Version)
	p.field("Nodes", ratio(c.NodesReady, c.Nodes)+" ready")
	for _, w := range c.Warnings {
		p.field("Warning", w.Message)
	}
	p.line("Nothing was stored")
}
