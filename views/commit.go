package views

import "slipway/internal/fleet"

// awaitsCommit reports whether the upgrade stands still until a person makes the current step's change.
func awaitsCommit(u *fleet.Upgrade) bool {
	return u.State == fleet.Running && u.UnobservedSince.IsZero() && u.Progress[u.Current()].AwaitsCommit
}

// askedState is the state in which such an upgrade is shown.
func askedState(u *fleet.Upgrade) string {
	if u.Plan.Tool().GitOps() {
		return needsCommit
	}
	return needsChange
}
