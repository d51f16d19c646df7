package fleet

import (
	"slices"
	"strings"

	"slipway/internal/display"
)

// rolls reports whether the step has machines replaced, or a job run. A copy of a template, a pause and a mark have neither.
func (s Step) rolls() bool {
	switch {
	case s.Awaits != Ref{}:
		return true
	case s.Copies(), s.Owned && s.From == "": // an owner's own bookkeeping, such as the removal of pins
		return false
	}
	return slices.ContainsFunc(s.Changes, func(c Change) bool { return !strings.HasPrefix(c.Field, "metadata.") || c.New == "" })
}

// stuck reports whether the step's roll will not end as things stand.
func (p Progress) stuck() bool {
	return p.Stalled || slices.ContainsFunc(p.Diagnoses, func(d Diagnosis) bool { return d.Alarm || d.Cause == CausePaused })
}

// inFlight says, as a clause, what becomes of the current step without Slipway. It returns "" if that has set nothing going.
func (u *Upgrade) inFlight() string {
	i := u.Current()
	step, p := u.Plan.Steps[i], u.Progress[i]
	// An earlier write may have started the control plane's roll: an owner's for etcd, or those of a repair.
	handedOn := false
	for j := 0; j < i && step.Phase == PhaseControlPlane && step.Awaits != (Ref{}) && len(step.Changes) == 0; j++ {
		handedOn = handedOn || u.Progress[j].Write != "" && !u.Plan.Steps[j].Copies()
	}
	replacing := slices.ContainsFunc(p.Machines, func(m Machine) bool { return m.State == MachineJoining || m.State == MachineDraining })
	roll := "the roll of " + step.Subject().String()
	switch {
	case p.Write == "" && p.Attempt.Job == "" && !handedOn:
		return ""
	case p.Write == WriteAsked && p.AwaitsCommit:
		return "what is " + step.Tool.participle() + " still takes effect"
	case p.Drifted:
		return "the step “" + step.Title + "” stays unfinished"
	case p.Write == WriteIntended:
		return "the write to " + step.Object.String() + " got no answer, so it may or may not have been made"
	case !step.rolls(), len(p.Issues) > 0: // where only health holds a step, its machines are all in place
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

// EffectOfEnding says, as a clause, how things would stand if the upgrade ended now.
func (u *Upgrade) EffectOfEnding() string {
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

// GroupsLeftBehind returns the workers that the upgrade has yet to start on, once it has moved the control plane or other workers.
func (u *Upgrade) GroupsLeftBehind() (groups []string) {
	moved := false
	for i, step := range u.Plan.Steps {
		switch p := u.Progress[i]; {
		case !step.rolls() || len(step.Changes) == 0 || step.Phase == PhaseEarlyAddons || step.Phase == PhaseEtcd && step.Awaits == Ref{}:
		case p.Write != "" && !p.AwaitsCommit || p.State == StepDone || p.Early:
			moved = true
		case moved && step.Phase == PhaseWorkers:
			groups = append(groups, step.Subject().String())
		}
	}
	return groups
}

// leftBehind completes a sentence with what stopping now does not undo.
func (u *Upgrade) leftBehind() string {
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
	}
	return effect + u.stillPaused()
}

func (u *Upgrade) pausedStatus() string {
	if u.inFlight() != "" || u.Progress[u.Current()].Write != "" {
		return "Paused: " + u.PauseEffect()
	}
	return "Paused before the step “" + u.Plan.Steps[u.Current()].Title + "”, until someone resumes" + u.stillPaused()
}

// stillPaused completes a sentence on a pause that falls within etcd's hand-off.
func (u *Upgrade) stillPaused() string {
	if !slices.ContainsFunc(u.UnreleasedHolds(), func(l UnreleasedHold) bool { return l.Path == PauseField }) {
		return ""
	}
	return ". The control plane stays paused for etcd's hand-off, and replaces no machine, until the upgrade is resumed"
}
