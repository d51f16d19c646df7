package handlers

import (
	"github.com/labstack/echo/v4"

	"slipway/views"
)

// RevertUpgrade drafts the upgrade that undoes a patch.
func (p *Pages) RevertUpgrade(c echo.Context) error {
	u, err := p.Upgrades.Revert(c.Request().Context(), userOf(c), c.Param("id"), c.FormValue("reason"))
	return redirect(c, views.UpgradePath(u.ID), err)
}

// RevertRollout drafts the rollout that undoes a patch rollout.
func (p *Pages) RevertRollout(c echo.Context) error {
	r, err := p.Rollouts.Revert(c.Request().Context(), userOf(c), c.Param("id"), c.FormValue("reason"))
	return redirect(c, views.RolloutPath(r.ID), err)
}
