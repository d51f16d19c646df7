package api

import (
	"context"
	"net/http"

	"slipway/internal/fleet"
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

func (r ClaimRequest) parse() (fleet.ClaimRequest, error) {
	scope, err := fleet.ParseScope(r.Account, r.Region)
	if err != nil {
		return fleet.ClaimRequest{}, err
	}
	return fleet.ParseClaimRequest(r.VPCID, scope, r.Secondary, r.ClusterType)
}

func (a *api) claimRoutes() {
	handle(a, operation{"claimVPC", http.MethodPost, "/clusters/{id}/vpc", fleet.Admin, "Claim a VPC for a cluster", 0}, a.claimVPC)
	register(a, operation{"releaseVPC", http.MethodDelete, "/clusters/{id}/vpc", fleet.Admin, "Release a cluster's VPC", 0}, a.releaseVPC)
	handle(a, operation{"getResources", http.MethodGet, "/clusters/{id}/resources", fleet.Viewer, "Get what was found in a cluster's VPC", 0}, a.getResources)
}

func (a *api) claimVPC(ctx context.Context, in *struct {
	ID   string `path:"id"`
	Body *ClaimRequest
},
) (Cluster, error) {
	if in.Body == nil {
		in.Body = &ClaimRequest{}
	}
	request, err := in.Body.parse()
	if err != nil {
		return Cluster{}, err
	}
	c, err := a.Clusters.ClaimVPC(ctx, caller(ctx), in.ID, request)
	return a.clusterOf(c), err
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
		return Resources{}, fleet.Errorf(fleet.Conflict, "%s has no claim on a VPC, so there is nowhere to look for its resources", c.Name)
	}
	v, err := a.Read(ctx).VPC(ctx, c.VPCID)
	return resourcesOf(v), err
}
