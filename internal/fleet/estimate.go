package fleet

import (
	"slices"
	"time"
)

// Transition is the time that one machine took to join, or to leave.
type Transition struct {
	Machine string    `json:"machine"`
	Leaving bool      `json:"leaving,omitempty"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to,omitzero"` // zero while in progress, or if the upgrade ended first
	// Abandoned is set if the machine was removed before it joined.
	Abandoned bool `json:"abandoned,omitempty"`
}

// maxTransitions bounds the record for a group that keeps replacing machines.
const maxTransitions = 4000

// track opens a transition for each machine that starts joining or draining, and closes the finished ones.
func (p *Progress) track(machines []Machine, now time.Time) {
	moving, ready := make(map[string]MachineState, len(machines)), make(map[string]bool, len(machines))
	for _, m := range machines {
		ready[m.Name] = m.State == MachineReady
		if m.State == MachineJoining || m.State == MachineDraining {
			moving[m.Name] = m.State
		}
	}
	for i, t := range p.Transitions {
		switch state, moves := moving[t.Machine]; {
		case !t.To.IsZero():
		case moves && t.Leaving == (state == MachineDraining):
			delete(moving, t.Machine)
		default:
			p.Transitions[i].To, p.Transitions[i].Abandoned = now, !t.Leaving && !ready[t.Machine]
		}
	}
	for _, m := range machines {
		if state, moves := moving[m.Name]; moves && len(p.Transitions) < maxTransitions {
			p.Transitions = append(p.Transitions, Transition{Machine: m.Name, Leaving: state == MachineDraining, From: now})
		}
	}
}

// joined counts the new machines that are ready. Ready alone would overcount when only the image changes, since old machines then look up to date.
func (p Progress) joined() (n int) {
	for _, t := range p.Transitions {
		if !t.Leaving && !t.To.IsZero() && !t.Abandoned {
			n++
		}
	}
	return min(n, p.Ready())
}

// machineDurations returns the average time per machine for each step of a phase that has replaced machines.
func (u *Upgrade) machineDurations(phase PhaseName) (durations []time.Duration) {
	for i, p := range u.Progress {
		if n := p.joined(); u.Plan.Steps[i].Phase == phase && n > 0 && p.ProgressedAt.After(p.Transitions[0].From) {
			durations = append(durations, p.ProgressedAt.Sub(p.Transitions[0].From)/time.Duration(n))
		}
	}
	return durations
}

// timePerMachine estimates how long one machine takes. It prefers this phase of this upgrade, then earlier upgrades, then other phases.
func (u *Upgrade) timePerMachine(phase PhaseName, earlier []Upgrade) (time.Duration, bool) {
	var past, other []time.Duration
	for _, e := range earlier {
		if e.State == Succeeded {
			past = append(past, e.machineDurations(phase)...)
		}
	}
	for _, each := range u.Phases() {
		other = append(other, u.machineDurations(each.Name)...)
	}
	for _, durations := range [][]time.Duration{u.machineDurations(phase), past, other} {
		if slices.Sort(durations); len(durations) > 0 {
			return durations[len(durations)/2], true // the median ignores a roll that was stuck for hours
		}
	}
	return 0, false
}

// TimeLeft estimates how long the machines that have yet to be replaced will take. It reports
// false if the upgrade is not moving, or no machine of this cluster has been timed.
func (u *Upgrade) TimeLeft(c Cluster, earlier []Upgrade, now time.Time) (left time.Duration, known bool) {
	current := u.Progress[u.Current()]
	if u.State != Running || current.AwaitsCommit || !u.UnobservedSince.IsZero() || slices.ContainsFunc(current.Diagnoses, func(d Diagnosis) bool { return d.Alarm }) {
		return 0, false
	}
	for i := u.Current(); i < len(u.Progress); i++ {
		step, p := u.Plan.Steps[i], u.Progress[i]
		machines := c.MachinesOf(step.Subject()) - p.joined()
		if rolls := len(step.Changes) > 0 || step.Awaits != (Ref{}); !rolls || step.NoWait || machines <= 0 || step.Phase == PhaseEtcd && step.Subject().Name != c.Source.Etcd.Name {
			continue
		}
		each, timed := u.timePerMachine(step.Phase, earlier)
		if !timed {
			return 0, false
		}
		left, known = left+each*time.Duration(machines), true
		if p.State == StepRunning {
			left -= min(now.Sub(p.ProgressedAt), each/2)
		}
	}
	return left, known
}
