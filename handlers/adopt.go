package handlers

import (
	"github.com/labstack/echo/v4"

	"slipway/views"
)

// AdoptCopy has a cluster follow another of the Cluster objects that lead to it.
func (p *Pages) AdoptCopy(c echo.Context) error {
	ctx, id := c.Request().Context(), c.Param("id")
	if _, err := p.Clusters.Adopt(ctx, CallerOf(ctx).User, id, c.FormValue("uid")); err != nil {
		return err
	}
	return seeOther(c, views.ClusterPath(id))
}
