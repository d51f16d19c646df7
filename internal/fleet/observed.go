package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
)

// observed keeps what was seen of the current step, and puts each machine's moves on the timeline.
func (u *Upgrade) observed(seen Observation, now time.Time) {
	u.sighted(now)
	p := &u.Progress[u.Current()]
	if seen.Job != "" && seen.Job != p.Attempt.Job {
		if p.Attempt.Job = seen.Job; p.Write == WriteIntended {
			p.Write = WriteAccepted
		}
		u.log(now, System, "upgrade.follow", "Following the update "+seen.Job+", which already makes this change")
	}
	p.Attempt.JobFailed, p.Drifted = seen.JobFailed, seen.Verdict == Drifted || seen.Verdict == NotStarted && p.Write == WriteAccepted
	if p.Write != "" || p.Attempt.Job != "" || u.Plan.Steps[u.Current()].Awaits != (Ref{}) {
		if len(seen.Machines) > 0 || seen.Want > 0 || seen.Verdict == Done { // otherwise the read may not have got as far as the machines
			p.track(seen.Machines, now)
		}
		before := make(map[string]MachineState, len(p.Machines))
		for _, m := range p.Machines {
			before[m.Name] = m.State
		}
		for _, m := range seen.Machines {
			if m.State != before[m.Name] && m.State != MachineOld && m.State != MachineWaiting {
				u.log(now, System, "", strings.TrimSuffix(fmt.Sprintf("Machine %s is %s (%s)", m.Name, m.State, m.Version), " ()"))
			}
		}
	}
	for _, d := range seen.Diagnoses {
		if d.Alarm && !slices.ContainsFunc(p.Diagnoses, func(old Diagnosis) bool { return old.Alarm && old.Cause == d.Cause && old.Machine == d.Machine }) {
			u.log(now, System, "", d.Cause.Advice().Title+": "+d.Summary)
		}
	}
	p.Summary, p.Diagnoses, p.Issues, p.Failing, p.AwaitsCommit = seen.Summary, seen.Diagnoses, seen.Issues, seen.Failing, false
	if seen.Want > 0 && (p.Size == 0 || seen.Want < p.Size || seen.Verdict == NotStarted) {
		p.Size = seen.Want
	}
	if p.NewestNode.IsZero() {
		p.NewestNode = seen.NewestNode
	}
	if seen.Verdict != Drifted || len(seen.Machines) > 0 { // one that stops the run may not have looked at them
		p.Machines, p.Want = seen.Machines, seen.Want
	}
}

// sighted notes that the cluster has answered, which ends any outage.
func (u *Upgrade) sighted(now time.Time) {
	if !u.UnobservedSince.IsZero() {
		u.Progress[u.Current()].Diagnoses = nil
		u.log(now, System, "", "The cluster can be read again after "+display.Duration(now.Sub(u.UnobservedSince)))
	}
	u.ObservedAt, u.UnobservedSince = now, time.Time{}
}

// flagEarly marks the workers that have moved before Slipway wrote their change, or asked for it.
func (u *Upgrade) flagEarly(seen Observation, now time.Time) {
	current := u.Current()
	for i := current; i < len(u.Progress); i++ {
		step, p := u.Plan.Steps[i], &u.Progress[i]
		version, known := seen.Workers[step.Subject().String()]
		if !u.called(i) && !p.Early && known && step.From != "" && version != step.From {
			p.Early = true
			u.log(now, System, "upgrade.early", fmt.Sprintf("%s moved to %s before its turn, during the step “%s”", step.Subject(), version, u.Plan.Steps[current].Title))
			// In Git, a person may do as they please. Otherwise someone has taken away a hold that Slipway set.
			if step.Tool == "" && step.Awaits != (Ref{}) {
				u.needAttention(fmt.Sprintf("Someone released %s before its turn: it is at %s, where the plan holds it at %s; retry to go on", step.Subject(), version, step.From), now)
			}
		}
	}
}

// called reports whether a step has had its turn. A template may arrive in one commit with the change that uses it.
func (u *Upgrade) called(i int) bool {
	return u.Progress[i].Write != "" || i > 0 && u.Plan.Steps[i-1].Copies() && u.Progress[i-1].Write == WriteAsked
}
