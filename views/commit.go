package views

import (
	"slices"

	"slipway/internal/fleet"
)

// gitTool names the tool that applies a plan's changes from Git, or returns "" if Slipway writes them.
func gitTool(p fleet.Plan) string {
	if i := slices.IndexFunc(p.Steps, func(s fleet.Step) bool { return s.Git != "" }); i >= 0 {
		return p.Steps[i].Git
	}
	return ""
}

// awaitsCommit reports whether the upgrade stands still until a person commits the current step.
func awaitsCommit(u *fleet.Upgrade) bool {
	return u.State == fleet.Running && u.UnobservedSince.IsZero() && u.Progress[u.Current()].AwaitsCommit
}
