package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
)

// RolloutRecords are the stored facts that a rollout's report is made from.
type RolloutRecords struct {
	Upgrades []Upgrade // all that the rollout has made
	Timeline []Event   // its own events, oldest first
	Checks   []CheckSummary
	Reverts  []Upgrade // those that were drafted to undo any of Upgrades, oldest first
}

// RolloutReport says what a rollout has done, and what it has not.
type RolloutReport struct {
	*Rollout
	Decisions []Event // what people did, and each halt
	Clusters  []ClusterReport
}

// ClusterReport is one member's part of a rollout's report.
type ClusterReport struct {
	*Member
	WaveName           string
	UpgradeIDs         []string // of those that wrote to the cluster
	StartedAt, EndedAt time.Time
	Moves              []Move
	PullRequests       []PullRequest  // those that were opened
	Approvals          []Approval     // those of the rollout that cover it, and then its own
	Exceptions         []Event        // its own approvals, and the overrides and waivers that it had
	CheckTotals        []CheckSummary // one for each check, over all its upgrades and soaks
	Revert             *Upgrade       // the one that got furthest, or nil
	Left               string         // what is not done, and why; empty if nothing is left
}

// Report builds the rollout's report.
func (r *Rollout) Report(records RolloutRecords) RolloutReport {
	report := RolloutReport{Rollout: r}
	var exceptions []Event
	for _, e := range records.Timeline {
		if e.Actor != System || slices.Contains([]string{"rollout.request", "rollout.halt", "rollout.skip"}, e.Action) {
			report.Decisions = append(report.Decisions, e)
		}
		if e.Action == rolloutWaiver || e.Action == rolloutOverride {
			exceptions = append(exceptions, e)
		}
	}
	upgrades := indexBy(records.Upgrades, func(u *Upgrade) string { return u.ID })
	checks := indexBy(records.Checks, func(s *CheckSummary) string { return s.UpgradeID })
	reverts := indexBy(records.Reverts, func(u *Upgrade) string { return u.Plan.Reverts })

	for _, m := range r.Members {
		c := ClusterReport{Member: m, WaveName: r.Waves[m.Wave].Name}
		for _, a := range r.Approvals {
			if (m.TakesPart() || m.Changed()) && (a.Stage == StagePlan || a.Stage == waveStage(m.Wave)) {
				c.Approvals = append(c.Approvals, a)
			}
		}
		var last *Upgrade
		for _, id := range append(slices.Clone(m.EarlierIDs), m.UpgradeID) {
			for _, last = range upgrades[id] {
				c.addUpgrade(last)
				c.addDecisions(last, r.Approvals)
			}
			c.addChecks(checks[id])
			c.addReverts(reverts[id])
		}
		c.addRolloutExceptions(exceptions, r.Waves[m.Wave])
		slices.SortStableFunc(c.Exceptions, func(a, b Event) int { return a.At.Compare(b.At) })
		if c.Left = r.left(m, last); c.Revert != nil && c.Revert.State == Succeeded {
			c.Left = "It was reverted, so it does not have this patch"
		}
		report.Clusters = append(report.Clusters, c)
	}
	return report
}

const (
	rolloutWaiver   = "rollout." + string(Waive)
	rolloutOverride = "rollout." + string(OverrideWindow)
)

func indexBy[T any](items []T, key func(*T) string) map[string][]*T {
	index := make(map[string][]*T, len(items))
	for i := range items {
		k := key(&items[i])
		index[k] = append(index[k], &items[i])
	}
	return index
}

func (c *ClusterReport) addUpgrade(u *Upgrade) {
	if u.Written() {
		c.UpgradeIDs, c.StartedAt, c.EndedAt = append(c.UpgradeIDs, u.ID), cmp.Or(c.StartedAt, u.StartedAt), u.EndedAt
		c.Moves = append(c.Moves, slices.DeleteFunc(u.moves(), func(m Move) bool { return m.State == MoveNotStarted })...)
	}
	for _, p := range u.Progress {
		c.PullRequests = append(c.PullRequests, slices.DeleteFunc(slices.Clone(p.PullRequests), func(pr PullRequest) bool { return pr.Number == 0 })...)
	}
}

// addDecisions reads them from the upgrade, and not from its events, so that a report needs no query for each member.
func (c *ClusterReport) addDecisions(u *Upgrade, ofRollout []Approval) {
	add := func(at time.Time, by, what, reason string) {
		c.Exceptions = append(c.Exceptions, Event{At: at, Actor: by, Message: Decision{Reason: reason}.withReason(what)})
	}
	for _, a := range u.Approvals {
		if !slices.ContainsFunc(ofRollout, func(b Approval) bool { return b.GivenBy(a.Approver()) && b.At.Equal(a.At) }) {
			c.Approvals = append(c.Approvals, a)
			add(a.At, a.By, fmt.Sprintf("Approved the %s of its own upgrade", a.Stage), a.Reason)
		}
	}
	for _, o := range u.Preflight.Overrides {
		add(o.At, o.By, "Overrode the blockers of preflight", o.Reason)
	}
	for _, w := range u.Preflight.Waivers {
		add(w.At, w.By, "Waived ["+describeIssues(w.Issues)+"]", w.Reason)
	}
	if o := u.Scheduling.WindowOverride; o.By != "" {
		add(o.Until.Add(-windowOverrideLifetime), o.By, "Overrode its windows and freezes", o.Reason)
	}
}

// addRolloutExceptions adds the rollout's overrides that were in force while the cluster was written to, and the waivers of its soak.
func (c *ClusterReport) addRolloutExceptions(events []Event, wave Wave) {
	if c.StartedAt.IsZero() {
		return
	}
	waivedInSoak := len(c.Checks.Waived) > 0
	for _, e := range events {
		switch e.Action {
		case rolloutOverride:
			if c.StartedAt.Before(e.At.Add(windowOverrideLifetime)) && (c.EndedAt.IsZero() || !e.At.After(c.EndedAt)) {
				c.Exceptions = append(c.Exceptions, e)
			}
		case rolloutWaiver:
			listed := slices.ContainsFunc(c.Exceptions, func(own Event) bool { return own.Actor == e.Actor && own.At.Sub(e.At).Abs() < time.Millisecond })
			if waivedInSoak && !listed && !e.At.Before(c.StartedAt) && (wave.EndedAt.IsZero() || !e.At.After(wave.EndedAt)) {
				c.Exceptions = append(c.Exceptions, e)
			}
		}
	}
}

func (c *ClusterReport) addChecks(summaries []*CheckSummary) {
	for _, s := range summaries {
		i := slices.IndexFunc(c.CheckTotals, func(total CheckSummary) bool { return total.Last.Check == s.Last.Check })
		if i < 0 {
			c.CheckTotals = append(c.CheckTotals, *s)
			continue
		}
		was := c.CheckTotals[i]
		c.CheckTotals[i] = CheckSummary{s.UpgradeID, was.Passed + s.Passed, was.Failed + s.Failed, was.Unknown + s.Unknown, s.Last}
	}
}

func (c *ClusterReport) addReverts(reverts []*Upgrade) {
	rank := func(u *Upgrade) int { return 2*oneIf(u.State == Succeeded) + oneIf(u.Written()) }
	for _, u := range reverts {
		if c.Revert == nil || rank(u) >= rank(c.Revert) {
			c.Revert = u
		}
	}
}

// left says what the rollout has not done for a member. The upgrade is the member's last, or nil.
func (r *Rollout) left(m *Member, last *Upgrade) string {
	var notStarted, excluded, soak string
	if last != nil && last.Written() {
		if moves := slices.DeleteFunc(last.moves(), func(m Move) bool { return m.State != MoveNotStarted }); len(moves) > 0 {
			notStarted = "Not started: " + strings.Join(display.Strings(moves, func(m Move) string { return m.Group }), ", ")
		}
		if groups := last.Plan.Steps[len(last.Plan.Steps)-1].Excludes; len(groups) > 0 {
			excluded = "Its plan leaves out " + strings.Join(groups, ", ")
		}
	}
	switch wave := r.Waves[m.Wave]; {
	case m.State() == MemberAlreadyThere:
		return ""
	case m.State() != MemberDone:
		return sentences(cmp.Or(m.Detail(), "It has yet to be planned"), notStarted, excluded)
	case wave.Soak == 0 || !wave.EndedAt.IsZero():
	case r.State.Final():
		soak = "The rollout ended before its wave's soak did"
	default:
		soak = "Its wave's soak has not ended"
	}
	return sentences(soak, excluded)
}

// CheckVerdict sums up the team's checks in a few words. Only a check that ran can pass.
func (c ClusterReport) CheckVerdict() string {
	has := func(test func(CheckSummary) bool) bool { return slices.ContainsFunc(c.CheckTotals, test) }
	switch {
	case len(c.CheckTotals) == 0:
		return "none ran"
	case has(func(s CheckSummary) bool { return s.Last.Outcome == CheckFailed }):
		return "failed"
	case has(func(s CheckSummary) bool { return s.Last.Outcome != CheckPassed }):
		return "no result"
	case has(func(s CheckSummary) bool { return s.Failed > 0 }):
		return "failed, then passed"
	}
	return "passed"
}

// Reverted says whether the cluster was taken back, in a few words.
func (c ClusterReport) Reverted() string {
	switch u := c.Revert; {
	case u == nil, u.State.Final() && !u.Written():
		return "no"
	case u.State == Succeeded:
		return "yes, by the upgrade " + u.ID
	case u.Written():
		return fmt.Sprintf("partly, by the upgrade %s (%s)", u.ID, u.State)
	default:
		return fmt.Sprintf("not yet: the upgrade %s is drafted (%s)", u.ID, u.State)
	}
}
