package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"slipway/internal/fault"
	"slipway/views"
)

// historyOfRemoved returns where a cluster's history is, if the request is for the page of one that was removed.
// Upgrades, notices and the audit trail outlive a cluster, and so do their links to it. It goes by what the caller may see.
func (p *Pages) historyOfRemoved(c echo.Context, failure error) (path string, ok bool) {
	ctx := c.Request().Context()
	if fault.CodeOf(failure) != fault.NotFound || c.Request().Method != http.MethodGet || c.Path() != views.ClusterPath(":id") || IsLive(ctx) {
		return "", false
	}
	cluster, err := p.Read(ctx).ClusterRef(ctx, c.Param("id"))
	return views.HistoryPath(cluster.ID), err == nil && cluster.Removed
}
