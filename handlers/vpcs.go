package handlers

import (
	"github.com/labstack/echo/v4"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
	"slipway/views"
)

// VPCList lists the inventory, and starts it if nothing has yet.
func (p *Pages) VPCList(c echo.Context) error {
	p.VPCs.EnableInventory()
	surveys, err := p.read(c).Surveys(c.Request().Context())
	if err != nil {
		return err
	}
	v := p.view(c)
	return table(c, v, p.read(c).VPCs, func(list fleet.List[vpc.VPC]) views.Page { return v.VPCs(list, surveys) })
}

// RefreshVPCs reads all VPCs and EKS clusters from AWS now.
func (p *Pages) RefreshVPCs(c echo.Context) error {
	p.VPCs.Refresh()
	return seeOther(c, nextPage(c))
}

// VPC shows one VPC.
func (p *Pages) VPC(c echo.Context) error {
	p.VPCs.EnableInventory()
	ctx, v := c.Request().Context(), p.view(c)
	vpc, err := p.Read(ctx).VPC(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	page := views.VPC{VPC: vpc}
	if page.OpenSlot() != "" && v.User.Role.Includes(account.Admin) {
		if page.Clusters, err = p.Read(ctx).Clusters(ctx, fleet.Query{Search: c.QueryParam("q")}); err != nil {
			return err
		}
	}
	return render(c, v, v.VPC(page), nil)
}

// vpcsFor returns the VPCs to suggest for a cluster. For a hosted cluster, that is its own VPC, free or not, if the inventory has it.
func (p *Pages) vpcsFor(c echo.Context, cluster fleet.Cluster) ([]vpc.VPC, error) {
	if cluster.Hosted.VPCID == "" {
		return p.freeVPCs(c)
	}
	home, err := p.read(c).VPC(c.Request().Context(), cluster.Hosted.VPCID)
	if fault.CodeOf(err) == fault.NotFound {
		return nil, nil
	}
	return []vpc.VPC{home}, err
}

// freeVPCs returns some VPCs to suggest to someone who may claim one. It does not start the inventory.
func (p *Pages) freeVPCs(c echo.Context) ([]vpc.VPC, error) {
	ctx := c.Request().Context()
	if !CallerOf(ctx).User.Role.Includes(account.Admin) {
		return nil, nil
	}
	free, err := p.Read(ctx).VPCs(ctx, fleet.Query{State: string(vpc.StateFree), Limit: 20})
	return free.Items, err
}
