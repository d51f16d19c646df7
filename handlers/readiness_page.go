package handlers

import (
	"cmp"
	"context"
	"slices"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/views"
)

// ReadinessPage answers "are we ready for the next minor?". An invalid filter stays in its form, under the error.
func (p *Pages) ReadinessPage(c echo.Context) error {
	v := p.view(c)
	page, err := p.readinessPage(c)
	if fault.CodeOf(err) == fault.Invalid {
		page = views.Readiness{}
		page.Minor, _ = fleet.ParseReadinessMinor(c.QueryParam("version")) // the picker keeps it, unless it is the mistake
		return render(c, v, views.WithInvalidFilters(v.Readiness(page)), cmp.Or(shownForm(c).problem, err))
	} else if err != nil {
		return err
	}
	return render(c, v, v.Readiness(page), nil)
}

func (p *Pages) readinessPage(c echo.Context) (page views.Readiness, err error) {
	ctx := c.Request().Context()
	q, err1 := queryOf(c)
	old, err2 := input.ParseSwitch("old", c.QueryParam("old"))
	order, err3 := input.ParseChoice("value of order", c.QueryParam("order"), fleet.WorkOrders)
	_, err4 := input.ParseChoice("value of all", c.QueryParam("all"), views.CappedLists)
	finding, err5 := fleet.ParseFindingKey(c.QueryParam("finding"))
	if err := cmp.Or(err1, err2, err3, err4, err5); err != nil {
		return page, err
	}
	if page.Readiness, err = p.SelectReadiness(ctx, inView(c)); err != nil {
		return page, err
	}
	listed, err := page.Where(fleet.ReadinessFilter{Verdict: c.QueryParam("verdict"), Finding: c.QueryParam("finding"), Old: old})
	if err != nil {
		return page, err
	}
	page.Order, page.Finding = cmp.Or(order, fleet.ByUnblocked), finding
	page.Causes, page.Trend, page.Keys = page.Work(page.Order), page.Days(), page.LabelKeys()
	page.List, err1 = listed.Page(q)
	page.Busy, err2 = p.DB.BusyClusters(ctx)
	page.Offers, page.LeftOut = p.readyRollouts(ctx, page.Readiness, page.Busy)
	return page, cmp.Or(err1, err2)
}

// inView returns the URL's version, selector and search. The other filters narrow only the page's table.
func inView(c echo.Context) ReadinessQuery {
	return ReadinessQuery{Version: c.QueryParam("version"), Selector: c.QueryParam("selector"), Search: c.QueryParam("q")}
}

func (p *Pages) readyRollouts(ctx context.Context, r fleet.Readiness, busy map[string]bool) ([]fleet.ReadyRollout, fleet.ReadyLeftOut) {
	return r.Rollouts(p.Rules().Catalog, busy, CallerOf(ctx).User.Clusters(account.Operator).Matcher())
}

// CheckReadiness has the clusters in view checked now, as far as the caller operates them.
func (p *Pages) CheckReadiness(c echo.Context) error {
	selected, _, err := p.RecheckReadiness(c.Request().Context(), inView(c))
	if err == nil && selected == 0 {
		return fault.Errorf(fault.Conflict, "none of these clusters is within your operator role, so none was checked")
	}
	page := p.PageOf(c.Request().URL)
	return redirect(c, page.RequestURI(), err)
}

var errReadyClustersChanged = fault.Errorf(fault.Conflict, "the clusters that can be rolled out changed after the page was loaded, so no rollout was made. The page now shows them: check it, and try again")

// RollOutReady requests a rollout of the ready clusters in view, if they are still those that the page showed.
func (p *Pages) RollOutReady(c echo.Context) error {
	ctx := c.Request().Context()
	r, err1 := p.SelectReadiness(ctx, inView(c))
	busy, err2 := p.DB.BusyClusters(ctx)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	offers, _ := p.readyRollouts(ctx, r, busy)
	i := slices.IndexFunc(offers, func(o fleet.ReadyRollout) bool {
		return fleet.SeriesOf(o.Minor) == c.FormValue("target") && o.Digest() == c.FormValue("clusters")
	})
	if i < 0 {
		return errReadyClustersChanged
	}
	request, err := offers[i].Request(c.FormValue("patch"))
	if err != nil {
		return err
	}
	p.Log.DebugContext(ctx, "rolling out the ready clusters", "version", request.Version, "clusters", len(offers[i].Clusters))
	// Two people may press the button at once, and the second rollout would have the same clusters.
	unlessTaken := db.WithPrecondition(ctx, func(read db.Reader) error {
		busy, err := read.BusyClusters(ctx)
		if slices.ContainsFunc(offers[i].Clusters, func(c *fleet.ClusterReadiness) bool { return busy[c.ID] }) {
			return errReadyClustersChanged
		}
		return err
	})
	rollout, err := p.Rollouts.Request(unlessTaken, userOf(c), request)
	return redirect(c, views.RolloutPath(rollout.ID), err)
}

// ClusterReadinessPage shows all that was found in one cluster for one minor.
func (p *Pages) ClusterReadinessPage(c echo.Context) error {
	cluster, err1 := p.read(c).ClusterReadiness(c.Request().Context(), c.Param("id"))
	minor, err2 := fleet.ParseReadinessMinor(c.QueryParam("version"))
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	v := p.view(c)
	return render(c, v, v.ClusterReadiness(cluster.Row(minor, v.Now), p.Rules().Addons), nil)
}

// CheckClusterReadiness has one cluster checked now.
func (p *Pages) CheckClusterReadiness(c echo.Context) error {
	selected, _, err := p.RecheckReadiness(c.Request().Context(), ReadinessQuery{Version: c.QueryParam("version"), ClusterID: c.Param("id")})
	if err == nil && selected == 0 {
		return fault.Errorf(fault.NotFound, "there is no such cluster")
	}
	return redirect(c, c.Request().URL.RequestURI(), err)
}
