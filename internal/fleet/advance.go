package fleet

import (
	"fmt"
	"slices"
	"time"
)

// Next tells the runner what to do after an observation.
type Next int

// What the runner can be told.
const (
	Wait    Next = iota // until something changes
	Write               // apply the step, once the upgrade has been stored
	Observe             // the following step, at once
)

// Advance records an observation of a step and decides what follows. It is the
// only place that allows a write.
func (u *Upgrade) Advance(step int, seen Observation, now time.Time) Next {
	if !u.Followed() || step != u.Current() {
		return Wait // a person acted while the cluster was being read
	}
	u.observed(seen, now)
	u.flagEarly(seen, now)

	p := &u.Progress[step]
	switch seen.Verdict {
	case Waiting:
		u.start(now)
		u.Status = seen.Summary
		if u.State == Paused {
			u.Status = u.pausedStatus()
		}
	case Drifted:
		u.start(now)
		u.needAttention(seen.Summary, now)
	case Done:
		return u.finish(StepDone, now)
	case Skipped:
		return u.finish(StepSkipped, now)
	case NotStarted:
		object := u.Plan.Steps[step].Object
		switch {
		case p.Write == WriteAccepted:
			u.needAttention(fmt.Sprintf("Someone undid Slipway's change to %s; retry to make it again", object), now)
		case u.State == Paused:
		case !u.approved(now):
			u.awaitApproval(now)
		case u.Plan.Steps[step].Git != "":
			u.askForCommit(now)
		default:
			u.start(now)
			u.Status = "Writing to " + object.String()
			if p.Write == "" {
				p.Write = WriteIntended
				u.log(now, System, "upgrade.write", "Writing "+u.Plan.Steps[step].describeWrite())
			}
			return Write
		}
	}
	return Wait
}

// Wrote records the answer to a step's write.
func (u *Upgrade) Wrote(step int, err error, now time.Time) {
	p, object := &u.Progress[step], u.Plan.Steps[step].Object
	switch {
	case err == nil:
		p.Write = WriteAccepted
	case !u.Followed():
	case CodeOf(err) == Refused:
		p.Write = ""
		u.needAttention(fmt.Sprintf("The write to %s was refused: %s", object, MessageOf(err)), now)
	case u.State == Running:
		u.Status = fmt.Sprintf("Waiting to write to %s again: %s", object, MessageOf(err))
	}
}

// Unobserved records that the cluster could not be read. The upgrade waits that out.
func (u *Upgrade) Unobserved(err error, now time.Time) {
	if !u.Followed() {
		return
	}
	if u.UnobservedSince.IsZero() {
		u.UnobservedSince = now
		u.log(now, System, "", "Lost sight of the cluster: "+MessageOf(err))
	}
	if u.State == Running {
		u.Status = "Waiting until the cluster can be read again: " + MessageOf(err)
	}
}

// approved reports whether the current step's write is covered right now.
func (u *Upgrade) approved(now time.Time) bool {
	hash, stage := u.Plan.Hash(), u.Stage()
	return slices.ContainsFunc(u.Approvals, func(a Approval) bool {
		return a.Stage == stage && a.PlanHash == hash && now.Before(a.ExpiresAt)
	})
}

func (u *Upgrade) awaitApproval(now time.Time) {
	object, stage := u.Plan.Steps[u.Current()].Object, u.Stage()
	u.State = AwaitingApproval
	u.Status = fmt.Sprintf("Waiting for a second approval before the workers, starting with %s", object)
	if stage == StagePlan || slices.ContainsFunc(u.Approvals, func(a Approval) bool { return a.Stage == stage }) {
		u.Status = fmt.Sprintf("Waiting for a new approval before writing to %s: the last one is no longer valid", object)
	}
	u.log(now, System, "upgrade.hold", u.Status)
}

// askForCommit stands in for the write where GitOps would revert it.
func (u *Upgrade) askForCommit(now time.Time) {
	u.start(now)
	step, p := u.Plan.Steps[u.Current()], &u.Progress[u.Current()]
	u.Status = fmt.Sprintf("Waiting for you to commit the change to %s, and for %s to apply it", step.Object, step.Git)
	if p.Write == "" {
		p.Write = WriteAsked
		u.log(now, System, "upgrade.commit", "Asking for a commit to "+step.describeWrite())
	}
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
		}
	}
}

// called reports whether a step has had its turn. A template may arrive in one commit with the change that uses it.
func (u *Upgrade) called(i int) bool {
	return u.Progress[i].Write != "" || i > 0 && u.Plan.Steps[i-1].Copies() && u.Progress[i-1].Write == WriteAsked
}

func (u *Upgrade) needAttention(why string, now time.Time) {
	if u.State == Paused { // a retry would end the pause. The cause is found again after a resume.
		u.Status = "Paused. " + why
		return
	}
	u.State, u.Status = NeedsAttention, why
	u.log(now, System, "upgrade.needs-attention", why)
}

func (u *Upgrade) start(now time.Time) {
	if p := &u.Progress[u.Current()]; p.State == StepPending {
		p.State, p.StartedAt = StepRunning, now
	}
}

func (u *Upgrade) finish(state StepState, now time.Time) Next {
	u.start(now)
	i := u.Current()
	p := &u.Progress[i]
	p.State, p.EndedAt = state, now
	u.log(now, System, "upgrade.step", p.Summary)

	switch {
	case i == len(u.Progress)-1:
		u.end(Succeeded, p.Summary, now)
		u.log(now, System, "upgrade.succeed", "Upgraded to "+u.Plan.To)
		return Wait
	case u.State == Paused:
		u.Status = u.pausedStatus()
		return Wait
	}
	u.Status = u.nextStatus()
	return Observe
}

// observed keeps what was seen of the current step, and puts each machine's moves on the timeline.
func (u *Upgrade) observed(seen Observation, now time.Time) {
	if !u.UnobservedSince.IsZero() {
		u.log(now, System, "", "The cluster can be read again after "+Span(now.Sub(u.UnobservedSince)))
	}
	u.ObservedAt, u.UnobservedSince = now, time.Time{}

	p := &u.Progress[u.Current()]
	if p.Write != "" {
		before := make(map[string]MachineState, len(p.Machines))
		for _, m := range p.Machines {
			before[m.Name] = m.State
		}
		for _, m := range seen.Machines {
			if m.State != before[m.Name] && m.State != MachineOld {
				u.log(now, System, "", fmt.Sprintf("Machine %s is %s (%s)", m.Name, m.State, m.Version))
			}
		}
	}
	p.Summary, p.Machines, p.Want = seen.Summary, seen.Machines, seen.Want
}
