package views

import (
	"slices"

	"slipway/internal/fleet"
)

// Revert is the latest upgrade or rollout that was drafted to undo another. The zero Revert means none.
type Revert struct {
	ID    string
	State fleet.UpgradeState
}

// stands reports whether the revert is active or has succeeded, so that a second would have nothing to do.
func (r Revert) stands() bool { return r.ID != "" && (!r.State.Final() || r.State == fleet.Succeeded) }

func (u Upgrade) offersRevert() bool { return u.WhyNoWayBack() == "" && !u.Revert.stands() }

func (r Rollout) offersRevert() bool { return r.WhyNoWayBack() == "" && !r.Revert.stands() }

// failedBeforeRevert returns what the team's checks had against the cluster when a revert was drafted.
func failedBeforeRevert(u *fleet.Upgrade) []fleet.HealthIssue {
	if u.Plan.Reverts == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(u.Checks.Waived), func(issue fleet.HealthIssue) bool {
		return slices.ContainsFunc(u.Preflight.Waivers, func(w fleet.Waiver) bool { return slices.Contains(w.Issues, issue) })
	})
}
