package handlers

import (
	"cmp"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/views"
)

// UpgradeList lists upgrades.
func (p *Pages) UpgradeList(c echo.Context) error {
	v := p.visit(c)
	return table(c, v, p.Read().Upgrades, v.Upgrades)
}

// Upgrade shows one upgrade.
func (p *Pages) Upgrade(c echo.Context) error { return p.upgrade(c, nil) }

func (p *Pages) upgrade(c echo.Context, problem error) error {
	ctx, id := c.Request().Context(), c.Param("id")
	u, err1 := p.Read().Upgrade(ctx, id)
	timeline, err2 := p.Read().Timeline(ctx, id, fleet.Query{Cursor: c.QueryParam("cursor"), Limit: 100})
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	v := p.visit(c)
	return render(c, v, v.Upgrade(&u, timeline), problem)
}

// RequestUpgrade plans an upgrade of a cluster.
func (p *Pages) RequestUpgrade(c echo.Context) error {
	ctx := c.Request().Context()
	images := fleet.Images{Default: c.FormValue("image"), ControlPlane: c.FormValue("controlPlaneImage"), Workers: map[string]string{}}
	for field := range c.Request().PostForm {
		if group, ok := strings.CutPrefix(field, views.WorkerImageField); ok {
			images.Workers[group] = c.FormValue(field)
		}
	}
	request, err := fleet.ParseRequest(c.FormValue("version"), images, checked(c, "holdWorkers"))
	if err != nil {
		return p.cluster(c, err)
	}
	u, err := p.Upgrades.Request(ctx, CallerOf(ctx).User, c.Param("id"), request)
	if err != nil {
		return p.cluster(c, err)
	}
	return seeOther(c, views.UpgradePath(u.ID))
}

// Decide returns the handler of one action on an upgrade.
func (p *Pages) Decide(action fleet.Action) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx := c.Request().Context()
		u, err := p.Upgrades.Decide(ctx, c.Param("id"), fleet.Decision{
			Action: action, By: CallerOf(ctx).User,
			PlanHash: c.FormValue("planHash"), Stage: fleet.Stage(c.FormValue("stage")), Reason: c.FormValue("reason"),
		})
		if err != nil {
			return p.upgrade(c, err)
		}
		return seeOther(c, views.UpgradePath(u.ID))
	}
}
