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
	Decisions []fleet.Event // all that people did to it, oldest first
	Left      time.Duration // zero if it is not known
	LastPause int64         // the number of its event
	Repair    Repair
}

// Upgrade is an upgrade's page.
func (v Visit) Upgrade(u Upgrade) Page {
	return Page{
		Title: u.ClusterName + " to " + u.Plan.To, Section: "/upgrades",
		Live: UpgradePath(u.ID) + v.with("cursor", v.param("cursor")), Content: v.upgrade(u),
	}
}

// versions says where a plan takes its cluster. One that mends a roll, or changes only an image, stays at its version.
func versions(p fleet.Plan) string {
	if p.From == p.To {
		return "at " + p.To
	}
	return "from " + p.From + " to " + p.To
}

// progressLook draws and names the state of a phase or a step. What is under
// way spins only while the upgrade really moves.
func progressLook(u *fleet.Upgrade, state fleet.StepState) (look, string) {
	switch {
	case state == fleet.StepFailed && u.State != fleet.Failed:
		return look{"warn", "slash"}, "Stopped"
	case state == fleet.StepPending && u.State.Final():
		return idle, label(notStarted)
	case state == fleet.StepRunning && u.State != fleet.Running:
		return lookOf(u.State), label(u.State)
	case state == fleet.StepRunning && !u.UnobservedSince.IsZero():
		return caution, "Out of sight"
	case state == fleet.StepRunning && u.AwaitsCommit():
		return lookOf(upgradeState(u)), label(upgradeState(u))
	case state == fleet.StepRunning && len(u.UrgentDiagnoses()) > 0:
		return lookOf(heldUp), label(heldUp)
	}
	return lookOf(state), label(state)
}

// phaseLook tells a phase that the upgrade never reached from one that had nothing to do.
func phaseLook(u *fleet.Upgrade, phase fleet.Phase) (look, string) {
	if phase.State == fleet.StepSkipped && phase.StartedAt.IsZero() {
		return progressLook(u, fleet.StepPending)
	}
	return progressLook(u, phase.State)
}

// StepLabel words the state of step i, for the page, the API and the report alike.
func StepLabel(u *fleet.Upgrade, i int) string {
	_, state := progressLook(u, u.Progress[i].State)
	return state
}

// PhaseLabel is StepLabel for a phase.
func PhaseLabel(u *fleet.Upgrade, phase fleet.Phase) string {
	_, state := phaseLook(u, phase)
	return state
}

// statusLook draws the sentence at the top of the page.
func statusLook(u *fleet.Upgrade) look {
	if u.State == fleet.Running {
		l, _ := progressLook(u, fleet.StepRunning)
		return l
	}
	return lookOf(u.State)
}

// stale reports whether a step's machines may have moved on since they were last seen.
func stale(u *fleet.Upgrade, p fleet.Progress) bool {
	return p.State != fleet.StepDone && (!u.NeedsReconcile() || !u.UnobservedSince.IsZero())
}

// startsWorkers reports whether step i is the first of the workers.
func startsWorkers(steps []fleet.Step, i int) bool {
	return i == slices.IndexFunc(steps, func(s fleet.Step) bool { return s.Phase == fleet.PhaseWorkers })
}

// phaseEnd stops the clock of a phase that the upgrade's end cut short.
func phaseEnd(u *fleet.Upgrade, phase fleet.Phase) time.Time {
	if phase.EndedAt.IsZero() {
		return u.EndedAt
	}
	return phase.EndedAt
}

// outcomeOf names a finding's outcome, and tells a blocker that was overridden from one that blocks.
func outcomeOf(p fleet.Preflight, r fleet.Result) string {
	if r.Outcome == fleet.Blocker && !p.Blocks(r) {
		return overridden
	}
	return string(r.Outcome)
}

// unfinished says why a passage has no end, or returns "" if it has one.
func unfinished(p fleet.Transition) string {
	switch {
	case p.Abandoned:
		return "never joined"
	case p.To.IsZero():
		return "not seen to end"
	}
	return ""
}

// moveOf returns the state that a machine was in during a passage.
func moveOf(p fleet.Transition) fleet.MachineState {
	if p.Leaving {
		return fleet.MachineDraining
	}
	return fleet.MachineJoining
}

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
