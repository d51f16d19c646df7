package handlers

import (
	"github.com/labstack/echo/v4"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
	"slipway/views"
)

// ClaimForCluster claims a VPC from a cluster's page.
func (p *Pages) ClaimForCluster(c echo.Context) error {
	return redirect(c, views.ClusterPath(c.Param("id")), p.claim(c, c.Param("id"), c.FormValue("vpcId")))
}

// ClaimVPC claims a VPC from its own page.
func (p *Pages) ClaimVPC(c echo.Context) error {
	if c.FormValue("cluster") == "" {
		return fault.Errorf(fault.Invalid, "choose the cluster that is to hold this VPC")
	}
	return redirect(c, views.VPCPath(c.Param("id")), p.claim(c, c.FormValue("cluster"), c.Param("id")))
}

func (p *Pages) claim(c echo.Context, clusterID, vpcID string) error {
	scope, err := fleet.ParseScope(c.FormValue("account"), c.FormValue("region"))
	if err != nil {
		return err
	}
	request, err := vpc.ParseClaimRequest(vpcID, scope, checked(c, "secondary"), c.FormValue("clusterType"))
	if err == nil {
		_, err = p.Clusters.ClaimVPC(c.Request().Context(), userOf(c), clusterID, request)
	}
	return err
}

// ReleaseVPC releases a cluster's claim only if it is on this VPC, so that a stale page cannot release a different one.
func (p *Pages) ReleaseVPC(c echo.Context) error {
	ctx := c.Request().Context()
	cluster, err := p.Read(ctx).Cluster(ctx, c.FormValue("cluster"))
	if err == nil && cluster.VPCID == c.Param("id") {
		err = p.Clusters.ReleaseVPC(ctx, CallerOf(ctx).User, cluster.ID)
	}
	return redirect(c, nextPage(c), err)
}

// RepairVPC restores the tags that have drifted.
func (p *Pages) RepairVPC(c echo.Context) error {
	_, err := p.VPCs.Repair(c.Request().Context(), userOf(c), c.Param("id"))
	return redirect(c, nextPage(c), err)
}
