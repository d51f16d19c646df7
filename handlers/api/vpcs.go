package api

import (
	"context"
	"net/http"

	"slipway/internal/account"
)

func (a *api) vpcRoutes() {
	handle(a, operation{"listVPCs", http.MethodGet, "/vpcs", account.Viewer, "List VPCs", 0}, a.listVPCs)
	register(a, operation{"refreshVPCs", http.MethodPost, "/vpcs/refresh", account.Operator, "Have all VPCs read now", http.StatusAccepted}, a.refreshVPCs)
	handle(a, operation{"getVPC", http.MethodGet, "/vpcs/{id}", account.Viewer, "Get a VPC", 0}, a.getVPC)
	handle(a, operation{"repairVPC", http.MethodPost, "/vpcs/{id}/repair", account.Admin, "Write again the tags that have drifted", 0}, a.repairVPC)
	handle(a, operation{"listRegions", http.MethodGet, "/aws/regions", account.Viewer, "List how the reading of each account and region went", 0}, a.listRegions)
}

func (a *api) listVPCs(ctx context.Context, in *struct {
	Paging
	BySelector
	State string `query:"state"`
},
) (List[VPC], error) {
	a.VPCs.EnableInventory()
	q := in.query()
	q.State, q.Selector = in.State, in.Selector
	page, err := a.Read(ctx).VPCs(ctx, q)
	return listOf(page, vpcOf), err
}

func (a *api) refreshVPCs(context.Context, *struct{}) (*struct{}, error) {
	a.VPCs.Refresh()
	return nil, nil
}

func (a *api) getVPC(ctx context.Context, in *byID) (VPC, error) {
	a.VPCs.EnableInventory()
	v, err := a.Read(ctx).VPC(ctx, in.ID)
	return vpcOf(v), err
}

func (a *api) repairVPC(ctx context.Context, in *byID) (VPC, error) {
	v, err := a.VPCs.Repair(ctx, caller(ctx), in.ID)
	return vpcOf(v), err
}

func (a *api) listRegions(ctx context.Context, _ *struct{}) (List[Region], error) {
	a.VPCs.EnableInventory()
	surveys, err := a.Read(ctx).Surveys(ctx)
	return wholeList(surveys, regionOf), err
}
