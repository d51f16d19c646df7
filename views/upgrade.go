package views

import (
	"slices"
	"time"

	"slipway/internal/fleet"
)

// Upgrade is an upgrade's page. The time left is zero if it is not known.
func (v Visit) Upgrade(u *fleet.Upgrade, timeline fleet.List[fleet.Event], left time.Duration) Page {
	return Page{
		Title: u.ClusterName + " to " + u.Plan.To, Section: "/upgrades",
		Live: UpgradePath(u.ID) + v.with("cursor", v.param("cursor")), Content: v.upgrade(u, timeline, left),
	}
}

// progressLook draws and names the state of a phase or a step. What is under
// way spins only while the upgrade really moves.
func progressLook(u *fleet.Upgrade, state fleet.StepState) (look, string) {
	switch {
	case state == fleet.StepFailed && u.State != fleet.Failed:
		return look{"warn", "slash"}, "Stopped"
	case state == fleet.StepRunning && u.State != fleet.Running:
		return lookOf(u.State), label(u.State)
	case state == fleet.StepRunning && !u.UnobservedSince.IsZero():
		return look{"warn", "alert"}, "Out of sight"
	case state == fleet.StepRunning && awaitsCommit(u):
		return lookOf(needsCommit), label(needsCommit)
	case state == fleet.StepRunning && len(pressing(u)) > 0:
		return lookOf(heldUp), label(heldUp)
	}
	return lookOf(state), label(state)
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
	return p.State != fleet.StepDone && (!u.Followed() || !u.UnobservedSince.IsZero())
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

// Diagnoses returns why an upgrade's current step waits. One that has ended waits for nothing.
func Diagnoses(u *fleet.Upgrade) []fleet.Diagnosis {
	if u.State.Final() {
		return nil
	}
	return u.Progress[u.Current()].Diagnoses
}

// outcomeOf names a finding's outcome, and tells a blocker that was overridden from one that blocks.
func outcomeOf(p fleet.Preflight, r fleet.Result) string {
	if r.Outcome == fleet.Blocker && !p.Blocks(r) {
		return overridden
	}
	return string(r.Outcome)
}

// moveOf returns the state that a machine was in during a passage.
func moveOf(p fleet.Passage) fleet.MachineState {
	if p.Leaving {
		return fleet.MachineDraining
	}
	return fleet.MachineJoining
}
