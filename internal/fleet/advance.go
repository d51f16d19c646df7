package fleet

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"slipway/internal/fault"
)

// Next tells the runner what to do after an observation.
type Next int

// The runner's next actions.
const (
	Wait              Next = iota // until something changes
	Write                         // store the upgrade, then apply the step, or push, open or merge its pull request
	Observe                       // observe the next step at once
	RunPreflight                  // run preflight, record that, and observe again
	RunEarlyPreflight             // run preflight for the workers, record that with RecordEarlyPreflight, and observe again
	RunChecks                     // run the checks that DueChecks names, record that, and observe again
)

// Advance records a fresh observation of a step and decides what follows. It is the
// only place that allows a write.
func (u *Upgrade) Advance(step int, seen Observation, now time.Time) Next {
	if !u.NeedsReconcile() || step != u.Current() {
		return Wait // a user acted while the cluster was being read
	}
	u.Progress[step].ReadAt = now
	return u.advance(step, seen, now)
}

// KeepWaiting records an observation that was made from caches, and reports whether all that follows from it is to wait as before.
// If not, the caller must discard the upgrade and observe afresh: a cache may say "not yet", and nothing else.
func (u *Upgrade) KeepWaiting(step int, cached Observation, now time.Time) bool {
	if !u.NeedsReconcile() || step != u.Current() {
		return false
	}
	p := &u.Progress[step]
	state, write, asked, gate := u.State, p.Write, p.AwaitsCommit, u.Step(step)
	defer func(at time.Time) { u.ObservedAt = at }(u.ObservedAt) // a cache's age is not known
	return (cached.Verdict == Waiting || cached.Verdict == NotStarted && asked) && u.advance(step, cached, now) == Wait &&
		u.NeedsReconcile() && u.State == state && p.Write == write && p.AwaitsCommit == asked && step == u.Current() &&
		reflect.DeepEqual(u.Step(step), gate) // a stale size, for one, would have a later fresh read wait for too few machines
}

// StepsToNextWrite returns the current step, and those that follow it up to the next that has a write.
func (u *Upgrade) StepsToNextWrite() []Step {
	steps := []Step{u.Step(u.Current())}
	for i := u.Current() + 1; i < len(u.Plan.Steps); i++ {
		if steps = append(steps, u.Step(i)); len(u.Plan.Steps[i].Changes) > 0 || u.Plan.Steps[i].Copies() {
			break
		}
	}
	return steps
}

func (u *Upgrade) advance(step int, seen Observation, now time.Time) Next {
	if u.rereadPull(seen) {
		return Observe
	}
	seen, ask := u.judgePull(seen, now)
	if ask == "" && u.atChecks(seen, now) {
		u.Checks.keep(u.Constraints.Checks, nil)
		if u.Checks.judge(); u.HeldByCheck() {
			seen = u.holdForChecks(seen)
		} else if len(u.DueChecks(now)) > 0 {
			return RunChecks
		}
	} else {
		u.Checks.restart(now)
	}
	preflightDue := seen.Verdict == NotStarted && ask == "" && u.State != Paused && u.approved(now) && !u.preflightPassed(now) && u.Delay(now).Why == ""
	if preflightDue && u.Preflight.inBackoff(now) {
		seen.Verdict, seen.Summary = Waiting, u.pendingStatus()
	} else if preflightDue {
		// The observation is not recorded: preflight reads more and may still fail, so only its success ends an outage or counts as progress.
		if u.UnobservedSince.IsZero() {
			u.Status = "Running preflight again before " + u.checkpoint()
		}
		return RunPreflight
	}
	if !seen.Failing {
		u.trackProgress(seen, now)
	}
	u.recordObservation(seen, now)
	if u.flagEarlyWorkers(seen, now); !u.NeedsReconcile() {
		return Wait
	}

	p := &u.Progress[step]
	switch seen.Verdict {
	case Waiting:
		u.startStep(now)
		u.Status = seen.Summary
		if u.State == Paused {
			u.Status = u.pausedStatus()
		}
		if seen.Failing && u.State == Running {
			u.State, p.Stalled = NeedsAttention, true
			u.log(now, System, "upgrade.needs-attention", seen.Summary)
		}
		if u.HeldByCheck() && len(u.DueChecks(now)) > 0 {
			return RunChecks
		}
		if u.beginEarlyPreflight() {
			return RunEarlyPreflight
		}
	case Drifted:
		u.startStep(now)
		u.needAttention(seen.Summary, now)
	case Done:
		return u.finishStep(StepDone, now)
	case Skipped:
		return u.finishStep(StepSkipped, now)
	case NotStarted:
		object := u.Plan.Steps[step].Object
		switch {
		case p.Write == WriteAccepted:
			u.needAttention(fmt.Sprintf("Someone undid Slipway's change to %s; retry to make it again", object), now)
		case u.State == Paused:
		case ask != "" && p.PullRequest().Verdict == Done: // that merge changes no machine, so nothing holds it
			u.askOfPull(ask)
		case !u.approved(now):
			u.awaitApproval(now)
		case u.scheduleIfDelayed(now):
		case u.StartedAt.IsZero(): // a check had held it, and it has a slot again
			u.run(now)
			return Observe
		case ask != "":
			u.askOfPull(ask)
		case u.Plan.Steps[step].PullRequest != nil:
			return u.intendPull(now)
		case u.Plan.Steps[step].Tool != "":
			u.askForCommit(seen.MissingField, now)
		default:
			u.startStep(now)
			u.Status = "Writing to " + object.String()
			if p.Write == "" {
				p.Write = WriteIntended
				u.log(now, System, "upgrade.write", "Writing "+u.Plan.Steps[step].describeWrite())
			}
			if p.Attempt.Token == "" {
				p.Attempt = WriteAttempt{Token: NewID(), After: seen.LastJob}
			}
			return Write
		}
	}
	return Wait
}

// RecordWrite records the result of a step's write, and the ID of the provider's job that it started, if any.
func (u *Upgrade) RecordWrite(step int, job string, err error, now time.Time) {
	p, object := &u.Progress[step], u.Plan.Steps[step].Object
	switch {
	case err == nil:
		if p.Attempt.Job = job; job != "" {
			u.log(now, System, "", "The provider started the update "+job)
		}
		if p.Write = WriteAccepted; u.NeedsReconcile() {
			u.markProgress(now)
		}
	case !u.NeedsReconcile():
	case fault.CodeOf(err) == fault.Refused:
		p.Write, p.Attempt = "", WriteAttempt{After: p.Attempt.After}
		u.needAttention(fmt.Sprintf("The write to %s was refused: %s", object, fault.MessageOf(err)), now)
	case u.State != Paused:
		u.Status = fmt.Sprintf("Waiting to write to %s again: %s", object, fault.MessageOf(err))
	}
}

// RecordReadFailure records that the cluster could not be read. The upgrade keeps waiting.
func (u *Upgrade) RecordReadFailure(err error, now time.Time) {
	if !u.NeedsReconcile() {
		return
	}
	if u.UnobservedSince.IsZero() {
		u.UnobservedSince = now
		u.log(now, System, "", "Cannot read the cluster: "+fault.MessageOf(err))
	}
	u.Progress[u.Current()].Diagnoses = u.diagnoseReadFailure(err, now)
	if u.State != Paused {
		u.Status = "Waiting until the cluster can be read again: " + fault.MessageOf(err)
	}
}

// approved reports whether the current step has enough valid approvals. While the control plane is paused for an etcd roll, no new approval is needed.
func (u *Upgrade) approved(now time.Time) bool {
	return u.InEtcdHandOff() || len(u.validApprovals(now)) >= u.Scheduling.Policy.RequiredApprovals()
}

func (u *Upgrade) validApprovals(now time.Time) []Approval {
	return u.Scheduling.Policy.ValidApprovals(u.Approvals, u.Stage(), u.Plan.Hash(), now)
}

func (u *Upgrade) awaitApproval(now time.Time) {
	object, stage := u.Plan.Steps[u.Current()].Object, u.Stage()
	u.State, u.Scheduling.CoveredByRollout, u.Scheduling.OpensAt = AwaitingApproval, false, time.Time{}
	u.Status = fmt.Sprintf("Waiting for a second approval before the workers, starting with %s", object)
	if stage == StagePlan || slices.ContainsFunc(u.Approvals, func(a Approval) bool { return a.Stage == stage }) {
		u.Status = fmt.Sprintf("Waiting for a new approval before writing to %s: the last one is no longer valid", object)
	}
	u.log(now, System, "upgrade.hold", u.Status)
}

// askForCommit asks a user to make the step's change, because the tool that manages the object would revert Slipway's write.
func (u *Upgrade) askForCommit(missingField string, now time.Time) {
	u.startStep(now)
	step, p := u.Plan.Steps[u.Current()], &u.Progress[u.Current()]
	asked := "a commit"
	u.Status = fmt.Sprintf("Waiting for you to commit the change to %s, and for %s to apply it", step.Object, step.Tool)
	if !step.Tool.GitOps() {
		asked = fmt.Sprintf("a change with %s", step.Tool)
		u.Status = fmt.Sprintf("Waiting for you to apply the change to %s with %s", step.Object, step.Tool)
	}
	if missingField != "" {
		u.Status += ". It has only part of the change, and still lacks " + missingField
	}
	if p.AwaitsCommit = true; p.Write == "" {
		p.Write, p.AskedAt = WriteAsked, now
		u.log(now, System, "upgrade.commit", "Asking for "+asked+" to "+step.describeWrite())
	}
}

func (u *Upgrade) needAttention(why string, now time.Time) {
	if u.State == Paused { // stay paused, since a retry would end the pause; the problem is detected again on resume
		u.Status = "Paused. " + why
		return
	}
	u.State, u.Status, u.Progress[u.Current()].Stalled = NeedsAttention, why, false
	u.releaseSlot()
	u.log(now, System, "upgrade.needs-attention", why)
}

func (u *Upgrade) startStep(now time.Time) {
	if p := &u.Progress[u.Current()]; p.State == StepPending {
		p.State, p.StartedAt = StepRunning, now
	}
}

func (u *Upgrade) finishStep(state StepState, now time.Time) Next {
	u.startStep(now)
	i := u.Current()
	p := &u.Progress[i]
	p.State, p.EndedAt, p.Issues = state, now, nil
	p.closePulls("its step has ended without it", now)
	u.log(now, System, "upgrade.step", p.Summary)

	switch {
	case i == len(u.Progress)-1:
		u.StartedAt = cmp.Or(u.StartedAt, now) // someone else may have made the change while a check held it
		u.end(Succeeded, p.Summary, now)
		u.log(now, System, "upgrade.succeed", "Upgraded to "+u.Plan.result())
		return Wait
	case u.State == Paused:
		u.Status = u.pausedStatus()
		return Wait
	}
	u.Status = u.nextStatus()
	return Observe
}
