package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/display"
)

// rolls reports whether the step replaces machines or runs a job. Copying a template, pausing and annotating do neither.
func (s Step) rolls() bool {
	switch {
	case s.Awaits != Ref{}:
		return true
	case s.Copies(), s.Owned && s.From == "": // bookkeeping on the owner object, such as removing version pins
		return false
	}
	return slices.ContainsFunc(s.Changes, func(c Change) bool { return !strings.HasPrefix(c.Field, "metadata.") || c.New == "" })
}

// stuck reports whether the step's roll cannot finish without intervention.
func (p Progress) stuck() bool {
	return p.Stalled || slices.ContainsFunc(p.Diagnoses, func(d Diagnosis) bool { return d.Alarm || d.Cause == CausePaused })
}

// inFlight describes, as a clause, what happens to the current step if Slipway stops. It returns "" if the step has started nothing.
func (u *Upgrade) inFlight() string {
	i := u.Current()
	step, p := u.Plan.Steps[i], u.Progress[i]
	// An earlier write may have started the control plane's roll: the owner's write for etcd, or the writes of a repair.
	handedOn := false
	for j := 0; j < i && step.Phase == PhaseControlPlane && step.Awaits != (Ref{}) && len(step.Changes) == 0; j++ {
		handedOn = handedOn || u.Progress[j].Write != "" && !u.Plan.Steps[j].Copies()
	}
	replacing := slices.ContainsFunc(p.Machines, func(m Machine) bool { return m.State == MachineJoining || m.State == MachineDraining })
	roll := "the roll of " + step.Subject().String()
	switch {
	case p.Write == "" && p.Attempt.Job == "" && !handedOn:
		return ""
	case p.onlyProposed() && p.PullRequest().Verdict == NotStarted:
		return ""
	case p.AwaitsTool:
		return "what is merged still takes effect"
	case p.Write == WriteAsked && p.AwaitsCommit:
		return "what is " + step.Tool.participle() + " still takes effect"
	case p.Drifted:
		return "the step “" + step.Title + "” stays unfinished"
	case p.Write == WriteIntended:
		return "the write to " + step.Object.String() + " got no answer, so it may or may not have been made"
	case !step.rolls(), len(p.Issues) > 0: // if only health issues block a step, all its machines have been replaced
		return ""
	case !u.UnobservedSince.IsZero():
		return "Slipway cannot see whether " + roll + " goes on"
	case p.stuck():
		return roll + " is stuck and will not end by itself"
	case slices.ContainsFunc(p.Diagnoses, func(d Diagnosis) bool { return d.Cause == CauseNoNode || d.Cause == CauseInfrastructure }): // a bad image looks like a slow boot at first
		return roll + " goes on only if its new machines join"
	case len(p.Diagnoses) > 0:
		return roll + " goes on only once this has passed (" + p.Diagnoses[0].Summary + ")"
	case step.Phase == PhaseEtcd && step.Awaits != Ref{}:
		return step.Object.String() + " has the change, so etcd and then the control plane may still roll"
	case p.Attempt.Job == "" && p.Want > 0 && !replacing:
		return roll + " has been asked for, though no machine is being replaced just now"
	}
	return "a roll of " + step.Subject().String() + " that is under way runs to its end"
}

// EffectOfEnding describes, as a clause, what ending the upgrade now would leave behind.
func (u *Upgrade) EffectOfEnding() string {
	if pr := u.Progress[u.Current()].PullRequest(); pr != nil && pr.unsettled() {
		return fmt.Sprintf("Slipway closes %s, %s", pr, cmp.Or(u.inFlight(), "what was merged before stays")) + ", and nothing further is opened"
	}
	switch inFlight := u.inFlight(); {
	case inFlight != "" && u.Plan.Steps[u.Current()].Tool != "":
		return inFlight + ", and Slipway asks for nothing further"
	case inFlight != "":
		return inFlight + ", and nothing further is written"
	case u.Written():
		return "the steps already done stay done, and nothing further is written"
	}
	return "nothing was written"
}

// GroupsLeftBehind returns the worker groups that the upgrade has not started, once it has changed the control plane or another group.
func (u *Upgrade) GroupsLeftBehind() (groups []string) {
	moved := false
	for i, step := range u.Plan.Steps {
		switch p := u.Progress[i]; {
		case !step.rolls() || len(step.Changes) == 0 || step.Phase == PhaseEarlyAddons || step.Phase == PhaseEtcd && step.Awaits == Ref{}:
		case p.Write != "" && !p.onlyProposed() && (!p.AwaitsCommit || p.AwaitsTool) || p.State == StepDone || p.Early:
			moved = true
		case moved && step.Phase == PhaseWorkers:
			groups = append(groups, step.Subject().String())
		}
	}
	return groups
}

// endingNote returns the end of a status sentence, which says what stopping now leaves behind.
func (u *Upgrade) endingNote() string {
	if groups := u.GroupsLeftBehind(); len(groups) > 0 {
		return "; " + u.EffectOfEnding() + ". Left behind: " + display.ListNames(groups)
	}
	return "; " + u.EffectOfEnding()
}

// PauseEffect says, as a clause, what a pause does right now.
func (u *Upgrade) PauseEffect() string {
	effect := "no further step starts"
	if inFlight := u.inFlight(); inFlight != "" {
		effect = inFlight + ", and " + effect
	} else if pr := u.Progress[u.Current()].PullRequest(); pr != nil && pr.State == PullOpen {
		effect = pr.String() + " stays open, Slipway does not merge it, and " + effect
	}
	return effect + u.handOffNote()
}

func (u *Upgrade) pausedStatus() string {
	if u.inFlight() != "" || u.Progress[u.Current()].Write != "" {
		return "Paused: " + u.PauseEffect()
	}
	return "Paused before the step “" + u.Plan.Steps[u.Current()].Title + "”, until someone resumes" + u.handOffNote()
}

// handOffNote returns an extra sentence for a status if the control plane is paused for the etcd hand-off.
func (u *Upgrade) handOffNote() string {
	if !slices.ContainsFunc(u.UnreleasedHolds(), func(l UnreleasedHold) bool { return l.Path == PauseField }) {
		return ""
	}
	return ". The control plane stays paused for etcd's hand-off, and replaces no machine, until the upgrade is resumed"
}

// UnreleasedHold is a pause, hold annotation or version pin that one step set and a later step has not removed yet.
type UnreleasedHold struct {
	Object Ref
	Field
}

func (h UnreleasedHold) String() string {
	return h.Path + " of " + h.Object.String() + " is " + h.Value
}

// UnreleasedHolds lists the holds that remain if the upgrade stops now. If a write's outcome is unknown, the hold is assumed to remain.
func (u *Upgrade) UnreleasedHolds() (holds []UnreleasedHold) {
	for i, step := range u.Plan.Steps {
		p := u.Progress[i]
		if p.State == StepDone || p.Write == WriteAccepted || step.Copies() {
			continue
		}
		for _, c := range step.Changes {
			if value := u.lastSet(step.Object, c, i); c.New == "" && value != "" {
				holds = append(holds, UnreleasedHold{step.Object, Field{c.Field, value}})
			}
		}
	}
	return holds
}

// lastSet returns the value that a change's field has before the given step, counting only the writes made so far.
func (u *Upgrade) lastSet(object Ref, c Change, before int) string {
	value := c.Old
	for i := before - 1; i >= 0; i-- {
		step, p := u.Plan.Steps[i], u.Progress[i]
		j := slices.IndexFunc(step.Changes, func(earlier Change) bool { return earlier.Field == c.Field })
		if step.Object != object || j < 0 {
			continue
		}
		if p.Write != "" && !p.onlyProposed() || p.State == StepDone {
			break
		}
		value = step.Changes[j].Old
	}
	return value
}

// holdsNote returns an extra sentence that lists the unreleased holds. Slipway leaves them, since removing one could start the roll that a user just stopped.
func (u *Upgrade) holdsNote() string {
	holds := display.Strings(u.UnreleasedHolds(), UnreleasedHold.String)
	if len(holds) == 0 {
		return ""
	}
	if p := u.Progress[u.Current()]; p.AwaitsCommit && p.PullRequest() == nil {
		return ". Still in place if it was " + u.Plan.Tool().participle() + ": " + display.ListNames(holds)
	}
	return ". Still in place, until you remove it or finish with a new upgrade: " + display.ListNames(holds)
}
