package handlers

import (
	"context"
	"net/url"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/views"
)

// viewWithFleetPause is view for the pages that show whether all upgrades are paused.
func (p *Pages) viewWithFleetPause(c echo.Context) (v views.View, err error) {
	v = p.view(c)
	v.FleetPause, err = p.read(c).GlobalPause(c.Request().Context())
	return v, err
}

// PauseAll holds every new write of every upgrade.
func (p *Pages) PauseAll(c echo.Context) error {
	_, err := p.Upgrades.PauseAll(c.Request().Context(), userOf(c), c.FormValue("reason"))
	return redirect(c, nextPage(c), err)
}

// ResumeAll lets upgrades write again.
func (p *Pages) ResumeAll(c echo.Context) error {
	ctx := unlessChanged(c, "the pause of all upgrades", func(ctx context.Context, r db.Reader) (url.Values, error) {
		pause, err := r.GlobalPause(ctx)
		return views.FleetPauseValues(pause), err
	})
	return redirect(c, nextPage(c), p.Upgrades.ResumeAll(ctx, CallerOf(ctx).User))
}
