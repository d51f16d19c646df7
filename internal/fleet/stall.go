package fleet

import (
	"fmt"
	"time"
)

// Stalled reports whether the upgrade needs attention only for lack of progress. It is still followed, and goes on by itself.
func (u *Upgrade) Stalled() bool { return u.State == NeedsAttention && u.Progress[u.Current()].Stalled }

// Watchdog asks for attention if the current step has made no progress for too long.
func (u *Upgrade) Watchdog(patience time.Duration, now time.Time) {
	p := &u.Progress[u.Current()]
	if p.MovedAt.IsZero() {
		p.MovedAt = now
	}
	if still := now.Sub(p.MovedAt); u.State == Running && still >= patience {
		u.State, p.Stalled = NeedsAttention, true
		u.log(now, System, "upgrade.stall", fmt.Sprintf("No progress for %s. %s", Span(still), u.Status))
	}
}

// headway rises with each move of a roll. A machine that is replaced again and again, and never gets ready, adds nothing.
func (o Observation) headway() int {
	worth := map[MachineState]int{MachineOld: -2, MachineDraining: -1, MachineJoining: 1, MachineReady: 2}
	sum := o.Headway
	for _, m := range o.Machines {
		sum += worth[m.State]
	}
	return sum
}

// measure notes whether an observation is progress: further than the step has ever been.
func (u *Upgrade) measure(seen Observation, now time.Time) {
	p := &u.Progress[u.Current()]
	// A group that is scaled is measured anew. So is one that was out of sight, since nobody knows what it did meanwhile.
	afresh := p.State == StepPending || seen.Want != p.Want || u.Stalled() && !u.UnobservedSince.IsZero()
	released := seen.Verdict == NotStarted && (p.Write == "" || p.Write == WriteAsked)
	if afresh || released || seen.headway() > p.Headway || seen.Verdict == Done || seen.Verdict == Skipped {
		p.Headway = seen.headway()
		u.moved(now)
	}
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
	d := Diagnosis{Cause: CauseOf(err), Summary: MessageOf(err), Alarm: true}
	switch d.Cause {
	case "":
		return nil
	case CauseOutage:
		d.Command, d.Alarm = Kubectl("get", "--raw", "/readyz?verbose"), now.Sub(u.UnobservedSince) >= outageGrace
	default:
		d.Command = Kubectl("auth", "whoami")
	}
	return []Diagnosis{d}
}
