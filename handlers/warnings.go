package handlers

import (
	"context"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/views"
)

// WarningList lists the fleet's warnings.
func (p *Pages) WarningList(c echo.Context) error {
	v := p.view(c)
	return table(c, v, func(ctx context.Context, q fleet.Query) (fleet.List[fleet.Warning], error) {
		return p.Read(ctx).Warnings(ctx, q, v.Now)
	}, v.Warnings)
}

// Snooze keeps a warning off the front page.
func (p *Pages) Snooze(c echo.Context) error {
	ctx := unlessSnoozeChanged(c, p.Now())
	length, _ := time.ParseDuration(c.FormValue("length")) // an unparsable length is zero, which Snooze rejects
	_, err := p.Clusters.Snooze(ctx, CallerOf(ctx).User, c.Param("id"), c.FormValue("reason"), length)
	return redirect(c, nextPage(c), err)
}

// Unsnooze ends a warning's snooze.
func (p *Pages) Unsnooze(c echo.Context) error {
	ctx := unlessSnoozeChanged(c, p.Now())
	_, err := p.Clusters.Unsnooze(ctx, CallerOf(ctx).User, c.Param("id"))
	return redirect(c, nextPage(c), err)
}

func unlessSnoozeChanged(c echo.Context, now time.Time) context.Context {
	return unlessChanged(c, "the snooze", func(ctx context.Context, r db.Reader) (url.Values, error) {
		w, err := r.Warning(ctx, c.Param("id"))
		return views.SnoozeValues(w.Snooze, now), err
	})
}
