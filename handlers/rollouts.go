package handlers

import (
	"cmp"
	"context"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/views"
)

// RolloutList lists rollouts.
func (p *Pages) RolloutList(c echo.Context) error {
	v, err := p.viewWithFleetPause(c)
	if err != nil {
		return err
	}
	return table(c, v, p.read(c).Rollouts, v.Rollouts)
}

// Rollout shows one rollout: its preview until it starts, and then its board.
func (p *Pages) Rollout(c echo.Context) (err error) {
	ctx, id := c.Request().Context(), c.Param("id")
	r, err1 := p.Read(ctx).Rollout(ctx, id)
	timeline, err2 := p.Read(ctx).RolloutTimeline(ctx, id, fleet.Query{Cursor: c.QueryParam("cursor"), Limit: 100})
	v, err3 := p.viewWithFleetPause(c)
	revert, err4 := p.Read(ctx).RolloutRevertOf(ctx, id)
	if err := cmp.Or(err1, err2, err3, fault.IgnoreNotFound(err4)); err != nil {
		return err
	}
	page := views.Rollout{
		Rollout: &r, Timeline: timeline, Windowed: len(p.Rules().Calendar.Windows)+len(p.Rules().Calendar.Freezes) > 0,
		ShowsPreview: r.PlanHash != "" && (r.StartedAt.IsZero() || c.QueryParam("view") == "preview"),
		Revert:       views.Revert{ID: revert.ID, State: revert.State},
	}
	if page.Show, err = input.ParseChoice("group of clusters", c.QueryParam("show"), views.MemberFilters); err != nil {
		return err
	}
	if r.Allows(fleet.Resume) {
		if page.LastPause, err = p.Read(ctx).LastRolloutPause(ctx, id); err != nil {
			return err
		}
	}
	if page.ShowsPreview { // the board reads no plan, which keeps it quick
		if page.Upgrades, page.Forecast, err = p.PreviewOf(ctx, &r); err != nil {
			return err
		}
	}
	return render(c, v, v.Rollout(page), nil)
}

// DecideRollout returns the handler of one action on a rollout.
func (p *Pages) DecideRollout(action fleet.Action) echo.HandlerFunc {
	return func(c echo.Context) error {
		r, err := p.Rollouts.Decide(unlessPausedAgain(c, action, db.Reader.LastRolloutPause), c.Param("id"), submittedDecision(c, action))
		return redirect(c, views.RolloutPath(r.ID), err)
	}
}

// pendingIn returns the approved rollout that has yet to upgrade a cluster, or nil, and the cluster's entry in it.
func (p *Pages) pendingIn(ctx context.Context, c fleet.Cluster) (*fleet.Rollout, fleet.Member, error) {
	m, err := p.Read(ctx).Reservation(ctx, c.ID)
	if err != nil || m.RolloutID == "" {
		return nil, m.Member, err
	}
	r, err := p.Read(ctx).RolloutWithoutMembers(ctx, m.RolloutID)
	if fault.CodeOf(err) == fault.NotFound { // it has clusters that the caller may not see
		return nil, m.Member, nil
	}
	return &r, m.Member, err
}

// PreviewOf returns every upgrade that a rollout has made, by its ID, and the earliest times at which its clusters can start.
func (s Services) PreviewOf(ctx context.Context, r *fleet.Rollout) (map[string]*fleet.Upgrade, fleet.Forecast, error) {
	upgrades, err1 := s.Read(ctx).RolloutUpgrades(ctx, r.ID)
	clusters, err2 := s.Read(ctx).Candidates(ctx)
	byID := make(map[string]*fleet.Upgrade, len(upgrades))
	for i, u := range upgrades {
		byID[u.ID] = &upgrades[i]
	}
	return byID, r.Forecast(s.Rules().Calendar, clusters, s.Now()), cmp.Or(err1, err2)
}

// NamedPattern returns the pattern that a request names. A missing one is invalid input, not a 404.
func (s Services) NamedPattern(ctx context.Context, name string) (fleet.Pattern, error) {
	p, err := s.Read(ctx).Pattern(ctx, name)
	if fault.CodeOf(err) == fault.NotFound {
		err = fault.Errorf(fault.Invalid, "there is no wave pattern named %q", display.Sanitize(name))
	}
	return p, err
}
