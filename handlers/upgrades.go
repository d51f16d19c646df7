package handlers

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/views"
)

// UpgradeList lists upgrades.
func (p *Pages) UpgradeList(c echo.Context) error {
	v, err := p.viewWithFleetPause(c)
	if err != nil {
		return err
	}
	return table(c, v, p.read(c).Upgrades, v.Upgrades)
}

// Upgrade shows one upgrade.
func (p *Pages) Upgrade(c echo.Context) error {
	ctx, id := c.Request().Context(), c.Param("id")
	u, err1 := p.Read(ctx).Upgrade(ctx, id)
	timeline, err2 := p.Read(ctx).Timeline(ctx, id, fleet.Query{Cursor: c.QueryParam("cursor"), Limit: 100})
	decisions, err3 := p.Read(ctx).Decisions(ctx, id)
	pause, err4 := p.Read(ctx).LastPause(ctx, id)
	histories, err5 := p.Read(ctx).CheckHistories(ctx, id)
	if err := cmp.Or(err1, err2, err3, err4, err5); err != nil {
		return err
	}
	left, err1 := p.TimeLeft(ctx, &u)
	labels, err2 := p.Read(ctx).Labels(ctx, u.ClusterID)
	v, err3 := p.viewWithFleetPause(c)
	repair, err4 := p.RepairOf(ctx, &u)
	revert, err5 := p.Read(ctx).RevertOf(ctx, u)
	cluster, err6 := p.Read(ctx).Cluster(ctx, u.ClusterID) // an upgrade outlives its cluster
	if err := cmp.Or(err1, err2, err3, err4, fault.IgnoreNotFound(err5), fault.IgnoreNotFound(err6)); err != nil {
		return err
	}
	constraints := p.Rules().ConstraintsFor(&u, labels)
	constraints.GlobalPause = v.FleetPause
	u.SetConstraints(constraints) // so that the page can say what would delay the upgrade once it is approved
	return render(c, v, v.Upgrade(views.Upgrade{
		Upgrade: &u, Timeline: timeline, Decisions: decisions, LastPause: pause, Left: left, Repair: repair,
		Revert: views.Revert{ID: revert.ID, State: revert.State}, Cluster: cluster, CheckHistories: histories, TeamChecks: p.Rules().Checks,
	}), nil)
}

// Causes explains every cause that a finding or a diagnosis can have.
func (p *Pages) Causes(c echo.Context) error { return render(c, p.view(c), views.Causes(), nil) }

// TimeLeft estimates how long an upgrade has to go, in whole seconds. Zero means that it is not known.
func (s Services) TimeLeft(ctx context.Context, u *fleet.Upgrade) (time.Duration, error) {
	if u.State != fleet.Running { // an upgrade that has ended may have no cluster
		return 0, nil
	}
	c, err1 := s.Read(ctx).Cluster(ctx, u.ClusterID)
	earlier, err2 := s.Read(ctx).Upgrades(ctx, fleet.Query{ClusterID: u.ClusterID, State: string(fleet.Succeeded), Limit: 5})
	if err := cmp.Or(err1, err2); err != nil {
		return 0, err
	}
	if left, known := u.TimeLeft(c, earlier.Items, s.Now()); known {
		return max(left.Round(time.Second), time.Second), nil
	}
	return 0, nil
}

// Decide returns the handler of one action on an upgrade.
func (p *Pages) Decide(action fleet.Action) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx := unlessPausedAgain(c, action, db.Reader.LastPause)
		u, err := p.Upgrades.Decide(ctx, c.Param("id"), submittedDecision(c, action))
		return redirect(c, views.UpgradePath(u.ID), err)
	}
}

// unlessPausedAgain stops Resume from ending a newer pause than the one that its page showed.
func unlessPausedAgain(c echo.Context, action fleet.Action, lastPause func(db.Reader, context.Context, string) (int64, error)) context.Context {
	if action != fleet.Resume {
		return c.Request().Context()
	}
	return unlessChanged(c, "the pause", func(ctx context.Context, r db.Reader) (url.Values, error) {
		event, err := lastPause(r, ctx, c.Param("id"))
		return views.PauseValues(event), err
	})
}

func submittedDecision(c echo.Context, action fleet.Action) fleet.Decision {
	return fleet.Decision{
		Action: action, By: userOf(c),
		PlanHash: c.FormValue("planHash"), Stage: fleet.Stage(c.FormValue("stage")), Reason: c.FormValue("reason"),
		BlockersHash: c.FormValue("blockersHash"), IssuesHash: c.FormValue("issuesHash"), ClusterID: c.FormValue("clusterId"),
	}
}

// Markdown is the content type of a report.
const Markdown = "text/markdown; charset=utf-8"

// ReportOf returns an upgrade's Markdown report.
func (s Services) ReportOf(ctx context.Context, id string) ([]byte, error) {
	u, err1 := s.Read(ctx).Upgrade(ctx, id)
	decisions, err2 := s.Read(ctx).Decisions(ctx, id)
	if err := cmp.Or(err1, err2); err != nil {
		return nil, err
	}
	return views.Report(&u, decisions), nil
}

// Report sends an upgrade's report as a download.
func (p *Pages) Report(c echo.Context) error {
	report, err := p.ReportOf(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	c.Response().Header().Set(echo.HeaderContentDisposition, `attachment; filename="upgrade-`+c.Param("id")+`.md"`)
	return c.Blob(http.StatusOK, Markdown, report)
}
