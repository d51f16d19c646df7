package handlers

import (
	"cmp"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/views"
)

// ClusterList lists the fleet.
func (p *Pages) ClusterList(c echo.Context) error {
	v := p.visit(c)
	return table(c, v, p.Read().Clusters, v.Clusters)
}

// Cluster shows one cluster.
func (p *Pages) Cluster(c echo.Context) error { return p.cluster(c, nil) }

func (p *Pages) cluster(c echo.Context, problem error) error {
	ctx, id := c.Request().Context(), c.Param("id")
	cluster, err1 := p.Read().Cluster(ctx, id)
	nodes, err2 := p.Read().Nodes(ctx, id)
	managed, err3 := p.Read().Clusters(ctx, fleet.Query{ClusterID: id, Limit: 25})
	upgrades, err4 := p.Read().Upgrades(ctx, fleet.Query{ClusterID: id, Limit: 5})
	versions, err5 := p.Read().Versions(ctx)
	if err := cmp.Or(err1, err2, err3, err4, err5); err != nil {
		return err
	}
	v := p.visit(c)
	return render(c, v, v.Cluster(views.Cluster{Cluster: cluster, Nodes: nodes, Managed: managed, Upgrades: upgrades, Versions: versions}), problem)
}

// RefreshCluster has a cluster checked now.
func (p *Pages) RefreshCluster(c echo.Context) error {
	cluster, err := p.Clusters.Refresh(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	return seeOther(c, views.ClusterPath(cluster.ID))
}

// RemoveCluster forgets a cluster.
func (p *Pages) RemoveCluster(c echo.Context) error {
	ctx := c.Request().Context()
	if err := p.Clusters.Remove(ctx, CallerOf(ctx).User, c.Param("id")); err != nil {
		return p.cluster(c, err)
	}
	return seeOther(c, "/clusters")
}
