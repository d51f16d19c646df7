package views

import (
	"slices"
	"time"

	"slipway/internal/fleet"
)

// Upgrade is what an upgrade's page shows.
type Upgrade struct {
	*fleet.Upgrade
	Timeline  fleet.List[fleet.Event]
	Decisions []fleet.Event // the actions that people took, oldest first
	Left      time.Duration // zero if it is not known
	LastPause int64         // the ID of the latest pause event
	Repair    Repair
	Revert    Revert
	Cluster   fleet.Cluster // zero if it has been removed

	CheckHistories []fleet.CheckHistory
	TeamChecks     []fleet.TeamCheck // all that the config has
}

// Upgrade is an upgrade's page.
func (v View) Upgrade(u Upgrade) Page {
	return Page{
		Ticks: !u.State.Final(),
		Title: upgradeTitle(u.Upgrade), Section: "/upgrades",
		Live: UpgradePath(u.ID) + v.with("cursor", v.param("cursor")), Content: v.upgrade(u),
	}
}

func upgradeTitle(u *fleet.Upgrade) string { return u.ClusterName + ": " + u.Plan.Title() }

// waitsForCheck reports whether a team's check, and no person, is what holds the next write.
func waitsForCheck(u *fleet.Upgrade) bool {
	return u.HeldByCheck() && (u.State == fleet.Running || u.State == fleet.NeedsAttention)
}

// versions describes a plan's change of version. A plan that repairs a roll or only changes an image keeps its version.
func versions(p fleet.Plan) string {
	if p.From == p.To {
		return "at " + p.To
	}
	return "from " + p.From + " to " + p.To
}

// progressStyle returns the style and label of a phase or a step. The spinner shows only while the upgrade is making progress.
func progressStyle(u *fleet.Upgrade, state fleet.StepState) (style, string) {
	switch {
	case state == fleet.StepFailed && u.State != fleet.Failed:
		return style{"warn", "slash"}, "Stopped"
	case state == fleet.StepPending && u.State.Final():
		return idle, label(notStarted)
	case state == fleet.StepRunning && waitsForCheck(u) && u.UnobservedSince.IsZero():
		return styleOf(heldByCheck), label(heldByCheck)
	case state == fleet.StepRunning && u.State != fleet.Running:
		return styleOf(u.State), label(u.State)
	case state == fleet.StepRunning && !u.UnobservedSince.IsZero():
		return caution, "Cannot reach the cluster"
	case state == fleet.StepRunning && u.AwaitsCommit():
		return styleOf(upgradeState(u)), label(upgradeState(u))
	case state == fleet.StepRunning && len(u.UrgentDiagnoses()) > 0:
		return styleOf(heldUp), label(heldUp)
	}
	return styleOf(state), label(state)
}

// phaseStyle distinguishes a phase that was never reached from one that had nothing to do.
func phaseStyle(u *fleet.Upgrade, phase fleet.Phase) (style, string) {
	if phase.State == fleet.StepSkipped && phase.StartedAt.IsZero() {
		return progressStyle(u, fleet.StepPending)
	}
	return progressStyle(u, phase.State)
}

// StepLabel returns the label of step i's state, for the page, the API and the report.
func StepLabel(u *fleet.Upgrade, i int) string {
	_, state := progressStyle(u, u.Progress[i].State)
	return state
}

// PhaseLabel is StepLabel for a phase.
func PhaseLabel(u *fleet.Upgrade, phase fleet.Phase) string {
	_, state := phaseStyle(u, phase)
	return state
}

// statusStyle is the style of the status line at the top of the page.
func statusStyle(u *fleet.Upgrade) style {
	if u.State == fleet.Running {
		l, _ := progressStyle(u, fleet.StepRunning)
		return l
	}
	return styleOf(u.State)
}

// stale reports whether a step's machines may have moved on since they were last seen.
func stale(u *fleet.Upgrade, p fleet.Progress) bool {
	return p.State != fleet.StepDone && (!u.NeedsReconcile() || !u.UnobservedSince.IsZero())
}

// startsWorkers reports whether step i is the first of the workers.
func startsWorkers(steps []fleet.Step, i int) bool {
	return i == slices.IndexFunc(steps, func(s fleet.Step) bool { return s.Phase == fleet.PhaseWorkers })
}

// phaseEnd returns when a phase ended, or when the upgrade did if that cut the phase short.
func phaseEnd(u *fleet.Upgrade, phase fleet.Phase) time.Time {
	if phase.EndedAt.IsZero() {
		return u.EndedAt
	}
	return phase.EndedAt
}

// outcomeOf returns a finding's outcome, with a separate one for an overridden blocker.
func outcomeOf(p fleet.Preflight, r fleet.Result) string {
	if r.Outcome == fleet.Blocker && !p.Blocks(r) {
		return overridden
	}
	return string(r.Outcome)
}

// unfinished says why a machine's transition has no end, or returns "" if it has one.
func unfinished(p fleet.Transition) string {
	switch {
	case p.Abandoned:
		return "never joined"
	case p.To.IsZero():
		return "not seen to end"
	}
	return ""
}

// transitionState returns the state that a machine was in during a transition.
func transitionState(p fleet.Transition) fleet.MachineState {
	if p.Leaving {
		return fleet.MachineDraining
	}
	return fleet.MachineJoining
}

// writesBesideTool reports whether Slipway itself changes any object, beside the changes made through the tool.
func writesBesideTool(p fleet.Plan) bool {
	return slices.ContainsFunc(p.Steps, func(s fleet.Step) bool { return len(s.Changes) > 0 && s.Tool == "" })
}

// upgradeState is the state to show. An upgrade that waits for a check or a person's change is not shown as running.
func upgradeState(u *fleet.Upgrade) string {
	if waitsForCheck(u) {
		return heldByCheck
	}
	if u.AwaitsCommit() {
		return awaitingToolState(u.Plan.Steps[u.Current()].Tool, u.AwaitsMerge())
	}
	return string(u.State)
}

// awaitingToolState is the state to show while waiting for a change through this tool, or for the merge of its pull request.
func awaitingToolState(tool fleet.Tool, merge bool) string {
	if merge {
		return needsMerge
	}
	if tool.GitOps() {
		return needsCommit
	}
	return needsChange
}
