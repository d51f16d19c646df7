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
	To      time.Time `json:"to,omitzero"` // zero while it lasts, and for good if the upgrade ended first
	// Abandoned is set if the machine was given up at To, and never joined.
	Abandoned bool `json:"abandoned,omitempty"`
}

// maxTransitions bounds the record of a group that replaces machines without end.
const maxTransitions = 4000

// track opens a passage for each machine that begins to join or to leave, and closes those that are over.
func (p *Progress) track(machines []Machine, now time.Time) {
	moving, ready := make(map[string]MachineState, len(machines)), make(map[string]bool, len(machines))
	for _, m := range machines {
		ready[m.Name] = m.State == MachineReady
		if m.State == MachineJoining || m.State == MachineDraining {
			moving[m.Name] = m.State
		}
	}
	for i, passage := range p.Transitions {
		switch state, moves := moving[passage.Machine]; {
		case !passage.To.IsZero():
		case moves && passage.Leaving == (state == MachineDraining):
			delete(moving, passage.Machine)
		default:
			p.Transitions[i].To, p.Transitions[i].Abandoned = now, !passage.Leaving && !ready[passage.Machine]
		}
	}
	for _, m := range machines {
		if state, moves := moving[m.Name]; moves && len(p.Transitions) < maxTransitions {
			p.Transitions = append(p.Transitions, Transition{Machine: m.Name, Leaving: state == MachineDraining, From: now})
		}
	}
}

// joined counts the new machines that are ready. Where only the image changes, old ones can pass for ready too.
func (p Progress) joined() (n int) {
	for _, passage := range p.Transitions {
		if !passage.Leaving && !passage.To.IsZero() && !passage.Abandoned {
			n++
		}
	}
	return min(n, p.Ready())
}

// paces returns the time per machine of each step of a phase that has replaced any.
func (u *Upgrade) paces(phase PhaseName) (paces []time.Duration) {
	for i, p := range u.Progress {
		if n := p.joined(); u.Plan.Steps[i].Phase == phase && n > 0 && p.MovedAt.After(p.Transitions[0].From) {
			paces = append(paces, p.MovedAt.Sub(p.Transitions[0].From)/time.Duration(n))
		}
	}
	return paces
}

// pace is the time that a machine of a phase takes: in this upgrade, or else in the cluster's earlier ones, or else in any phase so far.
func (u *Upgrade) pace(phase PhaseName, earlier []Upgrade) (time.Duration, bool) {
	var past, other []time.Duration
	for _, e := range earlier {
		if e.State == Succeeded {
			past = append(past, e.paces(phase)...)
		}
	}
	for _, each := range u.Phases() {
		other = append(other, u.paces(each.Name)...)
	}
	for _, paces := range [][]time.Duration{u.paces(phase), past, other} {
		if slices.Sort(paces); len(paces) > 0 {
			return paces[len(paces)/2], true // one roll that was stuck for hours says little of the next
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
		pace, timed := u.pace(step.Phase, earlier)
		if !timed {
			return 0, false
		}
		left, known = left+pace*time.Duration(machines), true
		if p.State == StepRunning {
			left -= min(now.Sub(p.MovedAt), pace/2)
		}
	}
	return left, known
}
