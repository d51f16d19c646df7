package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// MoveState is how far a move has got.
type MoveState string

// The states of a move.
const (
	MoveNotStarted MoveState = "not started"
	MoveAsked      MoveState = "asked for" // a user was asked to make the change, and was not seen to
	MovePartway    MoveState = "partway"   // it was written, and its roll was not seen to end
	MoveDone       MoveState = "done"
)

// Move is what one upgrade does to one group or add-on. What its plan does not record is empty.
type Move struct {
	ImageChange
	State              MoveState
	StartedAt, EndedAt time.Time // EndedAt is zero unless it is done
}

// moves returns each move of the plan, with its progress.
func (u *Upgrade) moves() (moves []Move) {
	changes := u.Plan.ImageChanges
	if len(changes) == 0 {
		changes = u.Plan.changesOfSteps()
	}
	steps := map[string][]int{}
	for i, step := range u.Plan.Steps {
		if step.moves() {
			steps[step.Subject().String()] = append(steps[step.Subject().String()], i)
		}
	}
	for _, change := range changes {
		moves = append(moves, u.move(change, steps[change.Group]))
	}
	return moves
}

// move reads a group's progress from its steps.
func (u *Upgrade) move(change ImageChange, steps []int) Move {
	m := Move{ImageChange: change, State: MoveNotStarted}
	if len(steps) == 0 { // another object's step rolls it, so only the whole upgrade tells
		if m.State, m.StartedAt = MovePartway, u.StartedAt; u.State == Succeeded {
			m.State, m.EndedAt = MoveDone, u.EndedAt
		}
		return m
	}
	first, last := u.Progress[steps[0]], u.Progress[steps[len(steps)-1]]
	switch {
	case last.State == StepDone:
		m.State, m.EndedAt = MoveDone, last.EndedAt
	case first.onlyProposed(), first.Write == WriteAsked && len(first.Machines) == 0 && (first.AwaitsCommit || first.State == StepFailed):
		m.State = MoveAsked
	case first.Write != "" || first.Early || u.releasedEarlier(steps[0]):
		m.State = MovePartway
	default:
		return m
	}
	m.StartedAt = first.StartedAt
	return m
}

// releasedEarlier reports whether a step only waits for a roll that an earlier write to the same owner has started.
func (u *Upgrade) releasedEarlier(step int) bool {
	waits := u.Plan.Steps[step]
	for i, earlier := range u.Plan.Steps[:step] {
		if len(waits.Changes) == 0 && earlier.Object == waits.Object && u.Progress[i].Write != "" {
			return true
		}
	}
	return false
}

// moves reports whether the step replaces a value, or waits for a roll. One that only sets or removes a mark does neither.
func (s Step) moves() bool {
	return !s.Copies() && (s.Awaits != Ref{} || len(s.Replaces) > 0 || slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Old != "" && c.New != "" }))
}

// changesOfSteps works out each group's move for a plan that lists none, as one to a new minor does not.
func (p Plan) changesOfSteps() (changes []ImageChange) {
	seen := map[string]bool{}
	for _, step := range p.Steps {
		c := ImageChange{Group: step.Subject().String()}
		if !step.moves() || seen[c.Group] {
			continue
		}
		seen[c.Group] = true
		c.From.Version, c.To.Version = p.versionsOf(step)
		c.From.Image, c.To.Image = p.imagesOf(step)
		if c.From != c.To || len(step.Changes) > 0 {
			changes = append(changes, c)
		}
	}
	return changes
}

func (p Plan) versionsOf(step Step) (from, to string) {
	for _, c := range step.Changes {
		if MinorOf(c.Old) != UnknownMinor && MinorOf(c.New) != UnknownMinor {
			return c.Old, c.New
		}
	}
	if step.Phase == PhaseControlPlane || step.Phase == PhaseWorkers {
		return cmp.Or(step.From, p.From), p.To
	}
	return "", ""
}

// imagesOf returns the image that a step gives its group. The old one is known only from a change that replaces it:
// in the step or in the copy that it switches to, or else in another write to the same owner.
func (p Plan) imagesOf(step Step) (from, to string) {
	subject := step.Subject()
	if i := slices.IndexFunc(p.Images, func(image Image) bool { return image.Of == subject.Name || image.Of == subject.String() }); i >= 0 {
		to = p.Images[i].Name
	} else if step.Phase == PhaseEtcd {
		to = p.EtcdImage
	}
	if strings.Contains(to, "://") {
		to, _, _ = strings.Cut(to, " ") // a checksum may follow
	}
	own, ofOwner := step.Changes, []Change(nil)
	for _, made := range p.TemplateCopies() {
		if step.switchesTo(made) {
			own = slices.Concat(made.Changes, own)
		}
	}
	for _, other := range p.Steps {
		if other.Object == step.Object {
			ofOwner = append(ofOwner, other.Changes...)
		}
	}
	return cmp.Or(replacedBy(to, own), replacedBy(to, ofOwner)), to
}

// replacedBy returns what the changes replace with a value, or "" if they do not agree on that.
func replacedBy(value string, changes []Change) (old string) {
	for _, c := range changes {
		if value == "" || c.New != value || c.Old == "" {
			continue
		}
		if old != "" && old != c.Old {
			return ""
		}
		old = c.Old
	}
	return old
}
