package handlers

import (
	"cmp"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/views"
)

// Overview answers "what needs me now?".
func (p *Pages) Overview(c echo.Context) error { return p.overview(c, nil) }

func (p *Pages) overview(c echo.Context, problem error) error {
	ctx := c.Request().Context()
	active, err1 := p.Read(ctx).ActiveUpgrades(ctx)
	unreachable, err2 := p.Read(ctx).Clusters(ctx, fleet.Query{State: string(fleet.Unreachable), Sort: "-seen", Limit: 8})
	versions, err3 := p.Read(ctx).Versions(ctx)
	recent, err4 := p.Read(ctx).LatestSteps(ctx, 6)
	warnings, err5 := p.Read(ctx).Warnings(ctx, fleet.Query{State: fleet.WarningsActive, Sort: "-since", Limit: 6}, p.Now())
	if err := cmp.Or(err1, err2, err3, err4, err5); err != nil {
		return err
	}
	surcharges, err1 := p.Surcharges(ctx)
	onEKS, err2 := p.Read(ctx).VersionsOnEKS(ctx)
	rollouts, err3 := p.Read(ctx).ActiveRollouts(ctx)
	v, err4 := p.visitWithStop(c)
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		return err
	}
	return render(c, v, v.Overview(views.Overview{
		Active: active, Rollouts: rollouts, Unreachable: unreachable, Versions: versions, OnEKS: onEKS,
		Recent: recent, Warnings: warnings, Surcharges: surcharges,
	}), problem)
}
