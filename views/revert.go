package views

import "slipway/internal/fleet"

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
	if waivers := u.Preflight.Waivers; len(waivers) > 0 && waivers[0].By == fleet.System {
		return waivers[0].Issues
	}
	return nil
}

// waiversByPeople leaves out the waiver of failedBeforeRevert, which has a place of its own.
func waiversByPeople(u *fleet.Upgrade) []fleet.Waiver {
	if failedBeforeRevert(u) != nil {
		return u.Preflight.Waivers[1:]
	}
	return u.Preflight.Waivers
}
