package fleet

import (
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// Stalled reports whether the upgrade needs attention only for lack of progress, or for a failure that may clear.
// A stalled upgrade is still reconciled, and resumes by itself.
func (u *Upgrade) Stalled() bool { return u.State == NeedsAttention && u.Progress[u.Current()].Stalled }

// CheckStall marks the upgrade as stalled if the current step has made no progress within the timeout. It also logs any due reminder.
func (u *Upgrade) CheckStall(timeout time.Duration, now time.Time) {
	u.remind(timeout, now)
	p := &u.Progress[u.Current()]
	if p.ProgressedAt.IsZero() || p.ProgressedAt.After(now) { // a clock that is set back must not hide a stall
		p.ProgressedAt = now
	}
	if idle := now.Sub(p.ProgressedAt); u.State == Running && idle >= timeout {
		u.State, p.Stalled = NeedsAttention, true
		u.log(now, System, "upgrade.stall", fmt.Sprintf("No progress for %s. %s", display.Duration(idle), u.Status))
	}
}

// score rises as a roll progresses. Repeatedly replacing a machine that never becomes ready does not raise it.
func (o Observation) score() int {
	points := map[MachineState]int{MachineOld: -2, MachineWaiting: -1, MachineDraining: -1, MachineJoining: 1, MachineReady: 2}
	sum := o.Score
	for _, m := range o.Machines {
		sum += points[m.State]
	}
	return sum
}

// trackProgress records progress if an observation scores higher than any earlier one of the step.
func (u *Upgrade) trackProgress(seen Observation, now time.Time) {
	p := &u.Progress[u.Current()]
	// A stall that consisted mostly of an outage ends with the outage. A short outage does not reset any other stall.
	wasOutage := u.Stalled() && !u.UnobservedSince.IsZero() && now.Sub(u.UnobservedSince) > u.UnobservedSince.Sub(p.ProgressedAt)
	reset := p.State == StepPending || p.ProgressedAt.IsZero() || wasOutage || p.Failing || p.oldMachineRemoved(seen.Machines)
	released := seen.Verdict == NotStarted && (p.Write == "" || p.Write == WriteAsked)
	if seen.Want != p.Want && !reset {
		p.BestScore = seen.score() // scaling resets the score, but is not progress
	}
	if reset || released || seen.score() > p.BestScore || seen.Verdict == Done || seen.Verdict == Skipped {
		p.BestScore = seen.score()
		u.markProgress(now)
	}
}

// oldMachineRemoved reports whether a machine from before the roll has just been removed.
// When only the image changes, old machines look up to date, so this is the only sign of progress.
func (p *Progress) oldMachineRemoved(machines []Machine) bool {
	return slices.ContainsFunc(p.Transitions, func(last Transition) bool {
		return last.Leaving && last.To.IsZero() &&
			!slices.ContainsFunc(machines, func(m Machine) bool { return m.Name == last.Machine }) &&
			!slices.ContainsFunc(p.Transitions, func(first Transition) bool { return first.Machine == last.Machine && !first.Leaving })
	})
}

func (u *Upgrade) markProgress(now time.Time) {
	if u.Stalled() {
		u.State = Running
		u.log(now, System, "upgrade.unstall", "It is making progress again")
	}
	p := &u.Progress[u.Current()]
	p.ProgressedAt, p.Stalled = now, false
}

// outageGrace is how long an API server may be unreachable during a healthy roll.
const outageGrace = 5 * time.Minute

// diagnoseReadFailure explains why the cluster could not be read.
func (u *Upgrade) diagnoseReadFailure(err error, now time.Time) []Diagnosis {
	d := Diagnosis{Cause: CauseOf(err), Summary: fault.MessageOf(err), Alarm: true}
	d.Evidence = []string{"Every read has failed since " + u.UnobservedSince.UTC().Format(time.RFC3339)}
	switch d.Cause {
	case "":
		return nil
	case CauseOutage:
		d.Command, d.Alarm = Kubectl("get", "--raw", "/readyz?verbose"), now.Sub(u.UnobservedSince) >= outageGrace
	case CauseAWS:
		d.Command, d.Alarm = "aws sts get-caller-identity", fault.CodeOf(err) != fault.Unavailable || now.Sub(u.UnobservedSince) >= outageGrace
	default:
		d.Command = Kubectl("auth", "whoami")
	}
	return []Diagnosis{d}
}
