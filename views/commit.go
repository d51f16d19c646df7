package views

import (
	"slices"

	"slipway/internal/fleet"
)

// writesBesideTool reports whether Slipway makes a change of the plan itself, to an object that the tool does not own.
func writesBesideTool(p fleet.Plan) bool {
	return slices.ContainsFunc(p.Steps, func(s fleet.Step) bool { return len(s.Changes) > 0 && s.Tool == "" })
}

// upgradeState never calls an upgrade running while it waits for a person's change.
func upgradeState(u *fleet.Upgrade) string {
	if u.AwaitsCommit() {
		return askedState(u.Plan.Steps[u.Current()].Tool)
	}
	return string(u.State)
}

// askedState is the state of whatever waits for a change through this tool.
func askedState(tool fleet.Tool) string {
	if tool.GitOps() {
		return needsCommit
	}
	return needsChange
}
