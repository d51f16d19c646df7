package fleet

import (
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// Stalled reports whether the upgrade needs attention only for lack of progress, or for a failure that may clear. It is still followed, and goes on by itself.
func (u *Upgrade) Stalled() bool { return u.State == NeedsAttention && u.Progress[u.Current()].Stalled }

// CheckStall asks for attention if the current step has made no progress for too long, and reminds people of a change that it waits for.
func (u *Upgrade) CheckStall(patience time.Duration, now time.Time) {
	u.remind(patience, now)
	p := &u.Progress[u.Current()]
	if p.MovedAt.IsZero() || p.MovedAt.After(now) { // a clock that is set back must not hide a stall
		p.MovedAt = now
	}
	if still := now.Sub(p.MovedAt); u.State == Running && still >= patience {
		u.State, p.Stalled = NeedsAttention, true
		u.log(now, System, "upgrade.stall", fmt.Sprintf("No progress for %s. %s", display.Duration(still), u.Status))
	}
}

// score rises with each move of a roll. A machine that is replaced again and again, and never gets ready, adds nothing.
func (o Observation) score() int {
	worth := map[MachineState]int{MachineOld: -2, MachineWaiting: -1, MachineDraining: -1, MachineJoining: 1, MachineReady: 2}
	sum := o.Score
	for _, m := range o.Machines {
		sum += worth[m.State]
	}
	return sum
}

// measure notes whether an observation is progress: further than the step has ever been.
func (u *Upgrade) measure(seen Observation, now time.Time) {
	p := &u.Progress[u.Current()]
	// A stall that was mostly an outage ends with it. A short outage does not end any other.
	wasOutage := u.Stalled() && !u.UnobservedSince.IsZero() && now.Sub(u.UnobservedSince) > u.UnobservedSince.Sub(p.MovedAt)
	afresh := p.State == StepPending || p.MovedAt.IsZero() || wasOutage || p.Failing || p.retired(seen.Machines)
	released := seen.Verdict == NotStarted && (p.Write == "" || p.Write == WriteAsked)
	if seen.Want != p.Want && !afresh {
		p.BestScore = seen.score() // a group that is scaled is measured anew, but scaling is no progress
	}
	if afresh || released || seen.score() > p.BestScore || seen.Verdict == Done || seen.Verdict == Skipped {
		p.BestScore = seen.score()
		u.moved(now)
	}
}

// retired reports whether a machine from before the roll has just gone. Where only the image changes,
// old machines can pass for ready ones, so nothing else shows that the roll moves.
func (p *Progress) retired(machines []Machine) bool {
	return slices.ContainsFunc(p.Transitions, func(last Transition) bool {
		return last.Leaving && last.To.IsZero() &&
			!slices.ContainsFunc(machines, func(m Machine) bool { return m.Name == last.Machine }) &&
			!slices.ContainsFunc(p.Transitions, func(first Transition) bool { return first.Machine == last.Machine && !first.Leaving })
	})
}

func (u *Upgrade) moved(now time.Time) {
	if u.Stalled() {
		u.State = Running
		u.log(now, System, "upgrade.unstall", "It is moving again")
	}
	p := &u.Progress[u.Current()]
	p.MovedAt, p.Stalled = now, false
}

// outageGrace is how long an API server may be away in a healthy roll.
const outageGrace = 5 * time.Minute

// diagnoseSilence explains a cluster that could not be read.
func (u *Upgrade) diagnoseSilence(err error, now time.Time) []Diagnosis {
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
