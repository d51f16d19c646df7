package fleet

import (
	"slices"

	"slipway/internal/display"
)

// UnreleasedHold is a pause, a hold or a pin that one step set, and that a later step has yet to remove.
type UnreleasedHold struct {
	Object Ref
	Field
}

func (l UnreleasedHold) String() string {
	return l.Path + " of " + l.Object.String() + " is " + l.Value
}

// UnreleasedHolds lists what stays in place if the upgrade goes no further. A write whose outcome is unknown counts against it.
func (u *Upgrade) UnreleasedHolds() (left []UnreleasedHold) {
	for i, step := range u.Plan.Steps {
		p := u.Progress[i]
		if p.State == StepDone || p.Write == WriteAccepted || step.Copies() {
			continue
		}
		for _, c := range step.Changes {
			if value := u.lastSet(step.Object, c, i); c.New == "" && value != "" {
				left = append(left, UnreleasedHold{step.Object, Field{c.Field, value}})
			}
		}
	}
	return left
}

// lastSet returns the value that a change's field has by the time of a step, as far as the upgrade has come.
func (u *Upgrade) lastSet(object Ref, c Change, before int) string {
	value := c.Old
	for i := before - 1; i >= 0; i-- {
		step, p := u.Plan.Steps[i], u.Progress[i]
		j := slices.IndexFunc(step.Changes, func(earlier Change) bool { return earlier.Field == c.Field })
		if step.Object != object || j < 0 {
			continue
		}
		if p.Write != "" || p.State == StepDone {
			break
		}
		value = step.Changes[j].Old
	}
	return value
}

// stillInPlace completes a sentence with the leftovers. Removing them could start the very roll that someone has just stopped.
func (u *Upgrade) stillInPlace() string {
	var left []string
	for _, l := range u.UnreleasedHolds() {
		left = append(left, l.String())
	}
	if len(left) == 0 {
		return ""
	}
	if u.Progress[u.Current()].AwaitsCommit {
		return ". Still in place if it was " + u.Plan.Tool().participle() + ": " + display.ListNames(left)
	}
	return ". Still in place, until you remove it or finish with a new upgrade: " + display.ListNames(left)
}
