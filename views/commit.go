package views

import (
	"slices"

	"slipway/internal/fleet"
)

// writesBesideTool reports whether Slipway makes a change of the plan itself, to an object that the tool does not own.
func writesBesideTool(p fleet.Plan) bool {
	return slices.ContainsFunc(p.Steps, func(s fleet.Step) bool { return len(s.Changes) > 0 && s.Git == "" })
}

// awaitsCommit reports whether the upgrade stands still until a person makes the current step's change.
func awaitsCommit(u *fleet.Upgrade) bool {
	return u.State == fleet.Running && u.UnobservedSince.IsZero() && u.Progress[u.Current()].AwaitsCommit
}

// askedState is the state in which such an upgrade is shown.
func askedState(u *fleet.Upgrade) string {
	if u.Plan.Steps[u.Current()].Git.GitOps() {
		return needsCommit
	}
	return needsChange
}
