package views

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// Report describes an upgrade in Markdown, for a change ticket.
func Report(u *fleet.Upgrade, decisions []fleet.Event) []byte {
	var m markdown
	m.line("# Upgrade of %s %s\n", u.ClusterName, versions(u.Plan))
	m.line("- **%s**: %s", label(u.State), u.Status)
	m.line("- Upgrade %s, plan %s", u.ID, u.Plan.Hash())
	if u.Plan.Reverts != "" {
		m.line("- Reverts the upgrade %s", u.Plan.Reverts)
	}
	m.line("- Requested by %s at %s", u.Requester.Name, stamp(u.CreatedAt))
	for _, a := range u.Approvals {
		own := ""
		if a.Self {
			own = " (own request)"
		}
		m.line("- Approved by %s%s at %s, for the %s: %s", a.By, own, stamp(a.At), a.Stage, cmp.Or(a.Reason, "no reason given"))
	}
	if !u.StartedAt.IsZero() && !u.EndedAt.IsZero() {
		m.line("- Ended at %s, after %s", stamp(u.EndedAt), display.Duration(u.EndedAt.Sub(u.StartedAt)))
	}
	for _, l := range u.UnreleasedHolds() {
		m.line("- Left in place on %s: %s is %s", u.ObjectName(l.Object), l.Path, l.Value)
	}
	m.decisions(decisions)
	m.imageChanges(u.Plan.ImageChanges)
	m.plan(u)
	m.pullRequests(u)
	m.valuesToRecord(u)
	m.preflight(u.Preflight)
	m.health(u)
	m.phases(u)
	m.updates(u)
	m.machines(u)
	return m
}

func (m *markdown) decisions(events []fleet.Event) {
	row := m.table("Decisions", "At", "By", "Decision and reason")
	for _, e := range events {
		row(stamp(e.At), e.Actor, e.Message)
	}
}

func (m *markdown) imageChanges(changes []fleet.ImageChange) {
	row := m.table("Images", "Group", "From", "To")
	for _, c := range changes {
		row(c.Group, describeImage(c.From), describeImage(c.To))
	}
}

func (m *markdown) plan(u *fleet.Upgrade) {
	row := m.table("Plan", "Step", "State", "Object", "Field", "From", "To")
	for i, step := range u.Plan.Steps {
		state := StepLabel(u, i)
		if len(step.Changes) == 0 {
			row(step.Title, state, "reads only", "", "", "")
		}
		for _, write := range append(step.CarriedCopies(), step) {
			for _, c := range write.Changes {
				row(step.Title, state, u.ObjectName(write.Object), c.Field, cmp.Or(c.Old, "(unset)"), cmp.Or(c.New, "(unset)"))
			}
		}
	}
	for _, warning := range u.Plan.Warnings {
		m.line("\nWarning: %s.", warning)
	}
}

func (m *markdown) pullRequests(u *fleet.Upgrade) {
	row := m.table("Pull requests", "Step", "Pull request", "State", "Merged by", "Merge commit")
	for i, step := range u.Plan.Steps {
		for _, pr := range PullRequests(u, i) {
			row(step.Title, pr.URL, pr.Label, pr.MergedBy, pr.MergeCommit)
		}
	}
}

func (m *markdown) valuesToRecord(u *fleet.Upgrade) {
	values := u.ValuesToRecord()
	if len(values) == 0 {
		return
	}
	m.line("\n## Values to record in code\n\n%s\n", u.KindInfo().CodeAdvice)
	m.header("Object", "Field", "Value")
	for _, v := range values {
		m.row(u.ObjectName(v.Object), v.Field, v.Value)
	}
}

func (m *markdown) preflight(p fleet.Preflight) {
	m.line("\n## Preflight\n\nLast run at %s.\n", stamp(p.At))
	m.header("Outcome", "Check", "Finding", "Objects")
	for _, r := range p.Results {
		objects := strings.Join(r.Objects, "; ")
		if r.More > 0 {
			objects += fmt.Sprintf("; and %d more", r.More)
		}
		m.row(label(outcomeOf(p, r)), string(r.Cause), r.Message, objects)
	}
	for _, w := range p.Overrides {
		m.line("\nOverridden by %s at %s: %s", w.By, stamp(w.At), w.Reason)
	}
}

func (m *markdown) health(u *fleet.Upgrade) {
	p, open := u.Preflight, u.Progress[u.Current()].Issues
	row := m.table("Health issues", "Issue", "Status")
	for _, issue := range p.Baseline {
		row(issue.Message, "Already wrong before the first write")
	}
	for _, w := range p.Waivers {
		for _, issue := range w.Issues {
			row(issue.Message, fmt.Sprintf("Waived by %s at %s: %s", w.By, stamp(w.At), w.Reason))
		}
	}
	for _, issue := range open {
		row(issue.Message, "Arose during the upgrade, and was not waived")
	}
}

func (m *markdown) phases(u *fleet.Upgrade) {
	row := m.table("Phases", "Phase", "State", "Began", "Ended", "Took")
	for _, phase := range u.Phases() {
		row(withTimes(phase.StartedAt, phaseEnd(u, phase), label(phase.Name), PhaseLabel(u, phase))...)
	}
}

func (m *markdown) updates(u *fleet.Upgrade) {
	row := m.table(u.KindInfo().Name+" updates", "Step", "Object", "Update ID")
	for i, p := range u.Progress {
		if p.Attempt.Job != "" {
			row(u.Plan.Steps[i].Title, u.ObjectName(u.Plan.Steps[i].Object), p.Attempt.Job)
		}
	}
}

func (m *markdown) machines(u *fleet.Upgrade) {
	row := m.table("Machines", "Machine", "Phase", "Move", "Began", "Ended", "Took")
	for i, p := range u.Progress {
		for _, transition := range p.Transitions {
			phase, move := label(u.Plan.Steps[i].Phase), label(transitionState(transition))
			if why := unfinished(transition); why != "" {
				row(transition.Machine, phase, move, stamp(transition.From), why, "")
			} else {
				row(withTimes(transition.From, transition.To, transition.Machine, phase, move)...)
			}
		}
	}
}

// markdown is a document that escapes every value. Only a format string can hold markup.
type markdown []byte

func (m *markdown) line(format string, values ...any) {
	*m = display.AppendMarkdown(*m, format, values...)
}

func (m *markdown) row(cells ...any) { m.line(strings.Repeat("| %s ", len(cells))+"|", cells...) }

func (m *markdown) header(titles ...any) {
	m.row(titles...)
	m.line(strings.Repeat("|---", len(titles)) + "|")
}

// table returns a function that adds a row. The first row starts the section, so an empty table is left out.
func (m *markdown) table(title string, columns ...any) func(cells ...any) {
	start := sync.OnceFunc(func() {
		m.line("\n## %s\n", title)
		m.header(columns...)
	})
	return func(cells ...any) {
		start()
		m.row(cells...)
	}
}

// withTimes appends the start, the end and the duration to a row's cells, as far as they are known.
func withTimes(from, to time.Time, cells ...any) []any {
	switch {
	case from.IsZero():
		return append(cells, "", "", "")
	case to.IsZero():
		return append(cells, stamp(from), "", "")
	}
	return append(cells, stamp(from), stamp(to), display.Duration(to.Sub(from)))
}
