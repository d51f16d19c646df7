package api

import (
	"cmp"
	"context"
	"net/http"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
	"slipway/jobs/clusters"
)

// ClaimOptions say which VPC to claim, and how.
type ClaimOptions struct {
	VPCID       string `json:"vpcId,omitempty" example:"vpc-0123456789abcdef0"`
	Secondary   bool   `json:"secondary,omitempty" doc:"Share the VPC with its primary, as in a migration. It takes a vpcId."`
	ClusterType string `json:"clusterType,omitempty" doc:"eks, kops, capa or other. A kops cluster never gets a VPC that holds an EKS cluster."`
}

// ClaimRequest asks for a VPC. With no vpcId, a free one is picked.
type ClaimRequest struct {
	ClaimOptions
	Scope
}

func (r ClaimRequest) parse() (vpc.ClaimRequest, error) {
	scope, err := fleet.ParseScope(r.Account, r.Region)
	if err != nil {
		return vpc.ClaimRequest{}, err
	}
	return vpc.ParseClaimRequest(r.VPCID, scope, r.Secondary, r.ClusterType)
}

// ClaimPreview holds the warnings to read before a claim.
type ClaimPreview struct {
	Warnings []string `json:"warnings" nullable:"false" doc:"Whose load balancers the claim could cost the public subnets, and what to do first."`
}

func (a *api) claimRoutes() {
	handle(a, operation{"previewClaim", http.MethodGet, "/clusters/{id}/vpc/preview", account.Viewer, "Get the warnings before a claim", 0}, a.previewClaim)
	handle(a, operation{"claimVPC", http.MethodPost, "/clusters/{id}/vpc", account.Admin, "Claim a VPC for a cluster. Read the preview first: the tags can hide subnets from load balancers", 0}, a.claimVPC)
	register(a, operation{"releaseVPC", http.MethodDelete, "/clusters/{id}/vpc", account.Admin, "Release a cluster's VPC", 0}, a.releaseVPC)
	handle(a, operation{"getResources", http.MethodGet, "/clusters/{id}/resources", account.Viewer, "Get what was found in a cluster's VPC", 0}, a.getResources)
}

func (a *api) previewClaim(ctx context.Context, in *struct {
	ID    string `path:"id"`
	VPCID string `query:"vpcId" doc:"By default the one that the cluster lives in, if that is known."`
},
) (ClaimPreview, error) {
	request, err := vpc.ParseClaimRequest(in.VPCID, fleet.Scope{}, false, "")
	if err != nil {
		return ClaimPreview{}, err
	}
	c, err := a.Read(ctx).Cluster(ctx, in.ID)
	if err != nil {
		return ClaimPreview{}, err
	}
	warnings, err := clusters.ClaimWarnings(ctx, a.Read(ctx), c, request.VPCID)
	return ClaimPreview{Warnings: orEmpty(warnings)}, err
}

func (a *api) claimVPC(ctx context.Context, in *withBody[*ClaimRequest]) (Cluster, error) {
	request, err := cmp.Or(in.Body, &ClaimRequest{}).parse()
	if err != nil {
		return Cluster{}, err
	}
	c, err := a.Clusters.ClaimVPC(ctx, caller(ctx), in.ID, request)
	if err != nil {
		return Cluster{}, err
	}
	return a.withClaimWarnings(ctx, c)
}

// withClaimWarnings adds a claim's warnings to the response, since the client may have skipped the preview.
func (a *api) withClaimWarnings(ctx context.Context, c fleet.Cluster) (answer Cluster, err error) {
	if answer = a.clusterOf(c); c.VPCID != "" {
		answer.ClaimWarnings, err = clusters.ClaimWarnings(ctx, a.Read(ctx), c, c.VPCID)
	}
	return answer, err
}

func (a *api) releaseVPC(ctx context.Context, in *byID) (*struct{}, error) {
	return nil, a.Clusters.ReleaseVPC(ctx, caller(ctx), in.ID)
}

func (a *api) getResources(ctx context.Context, in *byID) (Resources, error) {
	c, err := a.Read(ctx).Cluster(ctx, in.ID)
	if err != nil {
		return Resources{}, err
	}
	if c.VPCID == "" {
		return Resources{}, fault.Errorf(fault.Conflict, "%s has no claim on a VPC, so there is nowhere to look for its resources", c.Name)
	}
	v, err := a.Read(ctx).VPC(ctx, c.VPCID)
	return resourcesOf(v), err
}
