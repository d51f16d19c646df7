package fleet

import (
	"slices"
	"time"
)

// EarlyRun is the state of the one run of the workers' preflight that may come before the control plane's step is done.
// Once every machine of the control plane is new, only its status has yet to catch up, and preflight can use that time.
type EarlyRun string

// The states of an early run. The zero value means that there has been none.
const (
	EarlyTried  EarlyRun = "tried"
	EarlyPassed EarlyRun = "passed" // the stored results are its own
)

// earlyLifetime is short, so that preflight runs again after any real wait for the control plane or the CNI.
const earlyLifetime = 15 * time.Second

// beginEarlyPreflight reports whether the early run is due, and if so, notes that it was tried.
func (u *Upgrade) beginEarlyPreflight() bool {
	p := u.Progress[u.Current()]
	replaced := p.begun() && p.Want > 0 && len(p.Machines) == p.Want && p.Ready() == p.Want
	if u.Preflight.Early != "" || !replaced || u.State != Running || u.workersNext() < 0 {
		return false
	}
	u.Preflight.Early = EarlyTried
	return true
}

// workersNext returns the workers' first step if only the CNI's check lies between it and the current step, the control plane's. Otherwise it returns -1.
func (u *Upgrade) workersNext() int {
	i := u.Current()
	if steps := u.Plan.Steps[i:]; len(steps) > 2 && steps[0].Phase == PhaseControlPlane && steps[1].Phase == PhaseCNI && steps[2].Phase == PhaseWorkers {
		return i + 2
	}
	return -1
}

// RecordEarlyPreflight records the early run if nothing in it would hold the workers. Otherwise it drops the run,
// since what blocks may be a passing effect of the roll, and preflight runs again at its usual time.
func (u *Upgrade) RecordEarlyPreflight(results []Result, now time.Time) {
	workers := u.workersNext()
	if u.State != Running || workers < 0 {
		return // a user acted in the meantime
	}
	// The control plane's status is known to lag, and its gate is checked again before the workers start.
	results = slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.StatusOnly })
	early := u.Preflight
	early.setBeforeWorkers(results, now)
	if len(early.Blockers()) > 0 || slices.ContainsFunc(results, func(r Result) bool { return r.RerunAfter > 0 || r.ReadFailed && !r.Optional }) {
		return
	}
	early.Final, early.Step, early.Early = true, workers, EarlyPassed
	u.Preflight = early
	u.log(now, System, "", "Preflight ran again, and nothing blocks the workers")
}
