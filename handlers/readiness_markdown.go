package handlers

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// readinessHeadline names every filter, so that a part of the fleet is not taken for the whole once it is in a ticket.
func (m *markdown) readinessHeadline(r fleet.Readiness, q ReadinessQuery) {
	if r.Minor == fleet.NextMinor {
		m.line("# Readiness for each cluster's next minor\n")
	} else {
		m.line("# Readiness for %s\n", fleet.SeriesOf(r.Minor))
	}
	n := r.Counts()
	m.line("- **%s**: %s ready, %s blocked, %s unknown, %s already there", display.Count(n.Total(), "cluster"), n.Ready, n.Blocked, n.Unknown, n.There)
	if n.Old > 0 {
		m.line("- The verdict is old in %s", display.Count(n.Old, "cluster"))
	}
	if withoutHelm := r.HelmLeftOut(); withoutHelm > 0 {
		m.line("- Helm was not checked in %s", display.Count(withoutHelm, "cluster"))
	}
	for _, filter := range [][2]string{{"selector", q.Selector}, {"search", q.Search}, {"cluster", q.ClusterID}, {"verdict", q.Verdict}, {"finding", q.Finding}, {"old", q.Old}} {
		if strings.TrimSpace(filter[1]) != "" {
			m.line("- Filtered by %s: %s", filter[0], filter[1])
		}
	}
	m.line("- Reported at %s", stamp(r.Now))
}

func (m *markdown) readinessWork(work []fleet.WorkItem) {
	var items, remedies []row
	var explained []fleet.Cause
	for _, w := range work {
		items = append(items, row{w.Outcome, w.Sentence(), w.Unblocks, formatUTC(w.Support, time.DateOnly)})
		if w.Outcome == fleet.Blocker && !slices.Contains(explained, w.Cause) {
			explained = append(explained, w.Cause)
			remedies = append(remedies, row{w.Cause.Advice().Title, w.Cause.Advice().Remedy})
		}
	}
	m.table("Work by cause", row{"Outcome", "Finding", "Unblocks", "First end of support"}, items, "No findings.")
	if len(remedies) > 0 {
		m.table("What to do about the blockers", row{"Cause", "Remedy"}, remedies, "")
	}
}

func (m *markdown) readinessByLabel(r fleet.Readiness, key string) {
	if key == "" {
		if key = "team"; !slices.Contains(r.LabelKeys(), key) {
			return
		}
	}
	var groups []row
	for _, g := range r.ByLabel(key) {
		value := cmp.Or(g.Value, "(empty)")
		if g.Missing {
			value = "(no label)"
		}
		groups = append(groups, row{value, g.Blocked, g.Unknown, g.Ready, g.There, g.Old, formatUTC(g.Support, time.DateOnly)})
	}
	m.table("By "+key, row{key, "Blocked", "Unknown", "Ready", "Already there", "Old", "First end of support"}, groups, "No cluster matches.")
}

func (m *markdown) readinessRows(rows []fleet.ReadinessRow) {
	var clusters []row
	for _, r := range rows {
		verdict := string(r.Verdict)
		if r.Old {
			verdict += " (old)"
		}
		var open []string
		for _, f := range r.Findings {
			if f.InTheWay() {
				open = append(open, describeFinding(f))
			}
		}
		c := r.Cluster
		clusters = append(clusters, row{c.Name, c.Version, r.Target(), verdict, stamp(r.At), formatUTC(c.Support, time.DateOnly), strings.Join(open, ". "), readinessNote(r)})
	}
	m.table("Clusters", row{"Cluster", "Version", "Target", "Verdict", "Checked", "End of support", "In the way", "Note"}, clusters, "No cluster matches.")
}
