package handlers

import (
	"cmp"
	"context"
	"net/url"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/views"
)

// PatternList shows the saved wave patterns, with their schedules.
func (p *Pages) PatternList(c echo.Context) error {
	patterns, err := p.read(c).Patterns(c.Request().Context())
	if err != nil {
		return err
	}
	v := p.view(c)
	return render(c, v, v.Patterns(patterns), nil)
}

// SchedulePattern sets or removes a pattern's schedule.
func (p *Pages) SchedulePattern(c echo.Context) error {
	name := c.FormValue("pattern")
	first, err1 := parseStart(c.FormValue("first"))
	tolerance, err2 := parseCount("tolerance", c.FormValue("tolerance"))
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	ctx := unlessChanged(c, "the schedule", func(ctx context.Context, r db.Reader) (url.Values, error) {
		pattern, err := r.Pattern(ctx, name)
		return views.ScheduleValues(pattern.Schedule), err
	})
	_, err := p.Rollouts.SchedulePattern(ctx, userOf(c), name, fleet.ScheduleRequest{Every: c.FormValue("every"), First: first, Tolerance: tolerance})
	return redirect(c, views.PatternsPath, err)
}
