package handlers

import (
	"context"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
)

// WarningList lists the fleet's warnings.
func (p *Pages) WarningList(c echo.Context) error {
	v := p.visit(c)
	return table(c, v, func(ctx context.Context, q fleet.Query) (fleet.List[fleet.Warning], error) {
		return p.Read(ctx).Warnings(ctx, q, v.Now)
	}, v.Warnings)
}

// Snooze keeps a warning off the front page. Several pages have its form, so a refused one gets a page to itself.
func (p *Pages) Snooze(c echo.Context) error {
	ctx, v := c.Request().Context(), p.visit(c)
	length, _ := time.ParseDuration(c.FormValue("length")) // what cannot be read is zero, and is refused as that
	_, problem := p.Clusters.Snooze(ctx, v.User, c.Param("id"), c.FormValue("reason"), length)
	if problem == nil {
		return seeOther(c, nextPage(c))
	}
	w, err := p.Read(ctx).Warning(ctx, c.Param("id"))
	if err != nil {
		return err
	}
	return render(c, v, v.Snooze(w, nextPage(c)), problem)
}

// Wake ends a warning's snooze.
func (p *Pages) Wake(c echo.Context) error {
	ctx := c.Request().Context()
	if _, err := p.Clusters.Wake(ctx, CallerOf(ctx).User, c.Param("id")); err != nil {
		return err
	}
	return seeOther(c, nextPage(c))
}
