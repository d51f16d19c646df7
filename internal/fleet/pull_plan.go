package fleet

import (
	"fmt"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// WithPullRequests returns the plan with a pull request for each roll whose values locate can find, and a warning for each other.
// Locate is called in the order of the steps, and must see the repository as its earlier successes have left it.
//
// A template copy goes into the pull request of the step that uses it, and has no step of its own. Only that step's gate says when a roll is safe.
func (p Plan) WithPullRequests(repository RepositoryRef, locate func([]Edit) ([]FileChange, error)) Plan {
	var steps []Step
	var byHand []Ref
	proposed := false
	p.Warnings = slices.Clone(p.Warnings)
	for _, step := range p.Steps {
		if step.Tool == "" || step.Copies() {
			steps = append(steps, step)
			continue
		}
		copies, others := step.splitCopies(steps)
		pull, err := planPullRequest(append(copies, step), byHand, locate)
		if err == nil {
			step.PullRequest, proposed = pull, true
			steps = slices.Concat(others, []Step{step})
			continue
		}
		steps, byHand = append(steps, step), append(byHand, step.Object)
		warning := fmt.Sprintf("“%s” gets no pull request in %s, and shows its change instead: %s", step.Title, repository.Name, fault.MessageOf(err))
		// One variable often feeds every group, so these workers may roll with an earlier step.
		if proposed && step.Phase == PhaseWorkers {
			warning += ". Make sure that no line of an earlier pull request reaches " + step.Subject().String() + " too"
			if repository.Merge {
				repository.Merge, warning = false, warning+". Since Slipway cannot, it merges none of them"
			}
		}
		p.Warnings = append(p.Warnings, warning)
	}
	if p.Steps = steps; proposed {
		p.Repository = repository
	}
	return p
}

// planPullRequest locates the edits of a roll's steps. An object that a person is to edit first cannot be planned on.
func planPullRequest(steps []Step, byHand []Ref, locate func([]Edit) ([]FileChange, error)) (_ *PullRequestPlan, err error) {
	var pull PullRequestPlan
	for _, step := range steps {
		switch {
		case slices.Contains(byHand, step.Object):
			return nil, fault.Errorf(fault.NotFound, "it builds on an earlier change to %s, which has none either", step.Object)
		case len(step.Edit.Values) == 0:
			return nil, fault.Errorf(fault.NotFound, "Slipway cannot write the change to %s as an edit of a file", step.Object)
		}
		pull.Edits = append(pull.Edits, step.Edit)
	}
	pull.Files, err = locate(pull.Edits)
	return &pull, err
}

// splitCopies picks the step's own copies from the steps before it. A group that shares its template, and has no pull request, keeps its own.
func (s Step) splitCopies(before []Step) (copies, others []Step) {
	for i, made := range before {
		if s.switchesTo(made) && !slices.ContainsFunc(before[i:], func(earlier Step) bool { return earlier.switchesTo(made) }) {
			copies = append(copies, made)
		} else {
			others = append(others, made)
		}
	}
	return copies, others
}

// switchesTo reports whether the step points its object at the template that made creates.
func (s Step) switchesTo(made Step) bool {
	return made.Copies() && slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Old == made.CopyOf.Name && c.New == made.Object.Name })
}

// TemplateCopies returns the steps that copy a template, and one like them for each copy that a pull request carries.
func (p Plan) TemplateCopies() (copies []Step) {
	for _, step := range p.Steps {
		if step.Copies() {
			copies = append(copies, step)
		}
		copies = append(copies, step.CarriedCopies()...)
	}
	return copies
}

// CarriedCopies returns the template copies in the step's pull request, each as the step that it would otherwise be.
func (s Step) CarriedCopies() (copies []Step) {
	if s.PullRequest == nil {
		return nil
	}
	for _, e := range s.PullRequest.Edits {
		made := Step{Phase: s.Phase, Object: e.Object, CopyOf: e.CopyOf, Tool: s.Tool}
		for _, v := range e.Values {
			made.Changes = append(made.Changes, v.Change)
		}
		if made.Copies() {
			copies = append(copies, made)
		}
	}
	return copies
}

// CheckCovers refuses a fresh edit that changes a file or a value that the approver did not see. It may do less, if someone has done the rest.
func (p PullRequestPlan) CheckCovers(fresh []FileChange) error {
	for _, file := range fresh {
		i := slices.IndexFunc(p.Files, func(planned FileChange) bool { return planned.Path == file.Path })
		if i < 0 {
			return fault.Errorf(fault.Conflict, "the change now belongs in %s, which the plan does not edit", display.Sanitize(file.Path))
		}
		for _, value := range file.Values {
			if !slices.Contains(p.Files[i].Values, value) {
				return fault.Errorf(fault.Conflict, "%s now needs the change %s, which is not in the plan", display.Sanitize(file.Path), display.Sanitize(value.String()))
			}
		}
	}
	return nil
}

// withoutDiffs returns a copy of the steps as their hash covers them.
func withoutDiffs(steps []Step) []Step {
	steps = slices.Clone(steps)
	for i, step := range steps {
		if step.PullRequest == nil {
			continue
		}
		files := slices.Clone(step.PullRequest.Files)
		for j := range files {
			files[j].Diff = ""
		}
		steps[i].PullRequest = &PullRequestPlan{step.PullRequest.Edits, files}
	}
	return steps
}
