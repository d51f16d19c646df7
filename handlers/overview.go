package handlers

import (
	"cmp"
	"context"
	"slices"

	"github.com/labstack/echo/v4"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/views"
)

// Overview answers "what needs me now?".
func (p *Pages) Overview(c echo.Context) error {
	ctx := c.Request().Context()
	active, err1 := p.Read(ctx).ActiveUpgrades(ctx)
	unreachable, err2 := p.Read(ctx).Clusters(ctx, fleet.Query{State: string(fleet.Unreachable), Sort: "-seen", Limit: 8})
	versions, err3 := p.Read(ctx).VersionGroups(ctx)
	recent, err4 := p.Read(ctx).LatestUpgradeEvents(ctx, 6)
	warnings, err5 := p.Read(ctx).Warnings(ctx, fleet.Query{State: fleet.WarningsActive, Sort: "-since", Limit: 6}, p.Now())
	cost, err6 := p.ExtendedSupportCost(ctx)
	rollouts, err7 := p.Read(ctx).ActiveRollouts(ctx)
	v, err8 := p.viewWithFleetPause(c)
	unfinished, more, err9 := p.unfinished(ctx)
	missing, err10 := p.Read(ctx).Clusters(ctx, fleet.Query{State: string(fleet.Missing), Sort: "-seen", Limit: 8})
	behind, err11 := p.Read(ctx).Images(ctx, fleet.Query{State: string(fleet.ImageBehind), Limit: 1})
	readiness, err12 := p.Read(ctx).FleetReadiness(ctx, fleet.Query{})
	if err := cmp.Or(err1, err2, err3, err4, err5, err6, err7, err8, err9, err10, err11, err12); err != nil {
		return err
	}
	return render(c, v, v.Overview(views.Overview{
		Active: active, Rollouts: rollouts, Unreachable: unreachable, Missing: missing, Versions: versions,
		Recent: recent, Warnings: warnings, ExtendedSupportCost: cost, Unfinished: unfinished, MoreUnfinished: more,
		GroupsBehind: behind.Total, Blocked: fleet.CountBlocked(readiness), Config: p.Config.Status(),
	}), nil)
}

// unfinished returns the first few clusters with an active warning of an unfinished roll, and whether there are more.
func (p *Pages) unfinished(ctx context.Context) (first []views.Unfinished, more bool, err error) {
	const most = 8
	warnings, err := p.Read(ctx).Warnings(ctx, fleet.Query{Kind: string(fleet.CheckRoll), State: fleet.WarningsActive, Sort: "since"}, p.Now())
	for _, w := range warnings.Items {
		if slices.ContainsFunc(first, func(u views.Unfinished) bool { return u.Cluster.ID == w.ClusterID }) {
			continue
		}
		if len(first) == most {
			return first, true, nil
		}
		c, err := p.Read(ctx).Cluster(ctx, w.ClusterID)
		if fault.CodeOf(err) == fault.NotFound { // it was removed between the two reads
			continue
		} else if err != nil {
			return nil, false, err
		}
		repair, err := p.repairOfCluster(ctx, c, nil)
		if err != nil {
			return nil, false, err
		}
		first = append(first, views.Unfinished{Cluster: c, Repair: repair})
	}
	return first, warnings.Next != "", err
}
