package handlers

import (
	"context"
	"net/url"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/views"
)

// visitWithStop is for the pages that say when all upgrades are paused.
func (p *Pages) visitWithStop(c echo.Context) (v views.Visit, err error) {
	v = p.visit(c)
	v.Stop, err = p.read(c).FleetPause(c.Request().Context())
	return v, err
}

// PauseAll holds every new write of every upgrade.
func (p *Pages) PauseAll(c echo.Context) error {
	ctx := c.Request().Context()
	_, err := p.Upgrades.PauseAll(ctx, CallerOf(ctx).User, c.FormValue("reason"))
	return redirect(c, nextPage(c), err)
}

// ResumeAll lets upgrades write again.
func (p *Pages) ResumeAll(c echo.Context) error {
	ctx := unlessChanged(c, "the pause of all upgrades", func(ctx context.Context, r db.Reader) (url.Values, error) {
		stop, err := r.FleetPause(ctx)
		return views.StopValues(stop), err
	})
	return redirect(c, nextPage(c), p.Upgrades.ResumeAll(ctx, CallerOf(ctx).User))
}
