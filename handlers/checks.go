package handlers

import (
	"cmp"
	"context"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/views"
)

// CheckResults lists the results of the team's checks for an upgrade and its soak.
func (p *Pages) CheckResults(c echo.Context) error {
	ctx, id := c.Request().Context(), c.Param("id")
	u, err1 := p.Read(ctx).Upgrade(ctx, id)
	histories, err2 := p.Read(ctx).CheckHistories(ctx, id)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	v := p.view(c)
	return table(c, v, func(ctx context.Context, q fleet.Query) (fleet.List[fleet.CheckRecord], error) {
		return p.Read(ctx).CheckResults(ctx, id, q)
	}, func(results fleet.List[fleet.CheckRecord]) views.Page { return v.CheckResults(&u, histories, results) })
}
