package handlers

import (
	"context"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/views"
)

// NodeList lists a cluster's Nodes.
func (p *Pages) NodeList(c echo.Context) error {
	cluster, err := p.read(c).Cluster(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	v := p.view(c)
	return table(c, v, func(ctx context.Context, q fleet.Query) (fleet.List[fleet.Node], error) {
		q.ClusterID = cluster.ID
		return p.Read(ctx).NodeList(ctx, q)
	}, func(nodes fleet.List[fleet.Node]) views.Page {
		return v.Nodes(views.Cluster{Cluster: cluster, Inventory: cluster.Inventory(nodes.Items), Nodes: nodes})
	})
}
