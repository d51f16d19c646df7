package handlers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// reportAsMarkdown describes a rollout for a change ticket.
func reportAsMarkdown(r fleet.RolloutReport, now time.Time) []byte {
	var decisions, clusters, moves, pulls, exceptions, checks, left []row
	for _, e := range r.Decisions {
		decisions = append(decisions, row{stamp(e.At), e.Actor, e.Message})
	}
	for _, c := range r.Clusters {
		name := c.ClusterName
		clusters = append(clusters, row{name, c.WaveName, c.State(), versionsOf(c), stamp(c.StartedAt), stamp(c.EndedAt), approversOf(c), c.CheckVerdict(), c.Reverted()})
		for _, move := range c.Moves {
			moves = append(moves, row{name, move.Group, describeImage(move.From), describeImage(move.To), move.State, stamp(move.StartedAt), stamp(move.EndedAt)})
		}
		for _, pr := range c.PullRequests {
			pulls = append(pulls, row{name, pr.URL, pr.State, pr.MergedBy, pr.MergeCommit})
		}
		for _, e := range c.Exceptions {
			exceptions = append(exceptions, row{name, stamp(e.At), e.Actor, e.Message})
		}
		for _, s := range c.CheckTotals {
			checks = append(checks, row{name, s.Last.Check, countResults(s), s.Last.Outcome, stamp(s.Last.At), s.Last.Message})
		}
		if c.Left != "" {
			left = append(left, row{name, c.WaveName, c.State(), c.Left})
		}
	}

	var m markdown
	m.summary(r, now)
	m.table("Decisions", row{"At", "By", "Decision and reason"}, decisions, "None.")
	m.table("Clusters", row{"Cluster", "Wave", "State", "Version", "Began", "Ended", "Approved by", "Checks", "Reverted"}, clusters, "None.")
	m.table("What moved", row{"Cluster", "Group", "From", "To", "State", "Began", "Ended"}, moves, "No group has moved.")
	if len(pulls) > 0 {
		m.table("Pull requests", row{"Cluster", "Pull request", "State", "Merged by", "Merge commit"}, pulls, "")
	}
	m.table("Own approvals, overrides and waivers", row{"Cluster", "At", "By", "Decision and reason"}, exceptions, "None.")
	m.table("Checks", row{"Cluster", "Check", "Results kept", "Last", "At", "Seen"}, checks, "None of the team's checks ran.")
	m.table("What is left", row{"Cluster", "Wave", "State", "Why"}, left, "Nothing.")
	return m
}

func (m *markdown) summary(r fleet.RolloutReport, now time.Time) {
	m.line("# %s\n", r.Title())
	m.line("- **%s**: %s", display.Capitalize(strings.ReplaceAll(string(r.State), "-", " ")), r.Status)
	m.line("- Rollout %s, plan %s", r.ID, cmp.Or(r.PlanHash, "not complete"))
	if r.Reverts != "" {
		m.line("- Reverts the rollout %s", r.Reverts)
	}
	m.line("- Requested by %s at %s", r.Requester.Name, stamp(r.CreatedAt))
	for _, a := range r.Approvals {
		m.line("- Approved by %s at %s, for the stage %s: %s", approver(a), stamp(a.At), a.Stage, cmp.Or(a.Reason, "no reason given"))
	}
	if !r.StartedAt.IsZero() {
		m.line("- Began at %s", stamp(r.StartedAt))
	}
	if !r.EndedAt.IsZero() {
		m.line("- Ended at %s", stamp(r.EndedAt))
	}
	var counts []string
	for _, state := range fleet.MemberStates {
		if n := r.Counts[state]; n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", state))
		}
	}
	m.line("- %s: %s", display.Count(len(r.Clusters), "cluster"), strings.Join(counts, ", "))
	m.line("- Reported at %s", stamp(now))
}

// versionsOf says where the cluster began, and the last version that it reached.
func versionsOf(c fleet.ClusterReport) string {
	text := c.From
	if reached := c.Reached(); reached != "" && !fleet.MatchesTarget(c.From, reached) {
		text += " → " + reached
	}
	if partway := c.PartwayTo(); partway != "" && !fleet.MatchesTarget(c.From, partway) {
		text += ", partway to " + partway
	}
	return text
}

func describeImage(i fleet.GroupImage) string {
	if name := i.String(); i.Version != "" && name != i.Version {
		return i.Version + ", " + name
	}
	return cmp.Or(i.String(), "not recorded")
}

func approver(a fleet.Approval) string {
	if a.Self {
		return a.By + " (own request)"
	}
	return a.By
}

func approversOf(c fleet.ClusterReport) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(display.Strings(c.Approvals, approver)))), ", ")
}

// countResults leaves out each outcome that never came, so that a check which only failed has no "passed" beside it.
func countResults(s fleet.CheckSummary) string {
	var counts []string
	for i, n := range []int{s.Passed, s.Failed, s.Unknown} {
		if n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", []string{"passed", "failed", "without a result"}[i]))
		}
	}
	return strings.Join(counts, ", ")
}

func stamp(t time.Time) string { return formatUTC(t, "2006-01-02 15:04:05 UTC") }

func formatUTC(t time.Time, layout string) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(layout)
}

// markdown is a document that escapes every value. Only a format string can hold markup.
type markdown []byte

func (m *markdown) line(format string, values ...any) {
	*m = display.AppendMarkdown(*m, format, values...)
}

type row []any

// table writes a section, which has a sentence in place of an empty table.
func (m *markdown) table(title string, columns row, rows []row, ifEmpty string) {
	if m.line("\n## %s\n", title); len(rows) == 0 {
		m.line("%s", ifEmpty)
		return
	}
	format := strings.Repeat("| %s ", len(columns)) + "|"
	m.line(format, columns...)
	m.line(strings.Repeat("|---", len(columns)) + "|")
	for _, cells := range rows {
		m.line(format, cells...)
	}
}
