package views

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/internal/selector"
)

// ReadinessPath is the address of the fleet's readiness.
const ReadinessPath = "/readiness"

// Readiness is what the Readiness page shows.
type Readiness struct {
	fleet.Readiness                                // of every cluster that the selector and the search pick
	List            fleet.List[fleet.ReadinessRow] // one page of those that the table's own filters leave
	Finding         fleet.FindingKey               // that the table is narrowed to; may be zero
	Order           fleet.WorkOrder
	Causes          []fleet.WorkItem // in that order
	Trend           []fleet.ReadinessDay
	Keys            []string // of the clusters' labels
	Offers          []fleet.ReadyRollout
	LeftOut         fleet.ReadyLeftOut
	Busy            map[string]bool // the IDs of the clusters in an active upgrade or rollout
}

// Readiness is the fleet's readiness for a minor.
func (v View) Readiness(r Readiness) Page {
	return Page{Title: "Readiness", Section: ReadinessPath, Live: v.URL.RequestURI(), Content: v.readiness(r, summarize(r.Readiness))}
}

// tableFilters narrow only the table of clusters, so that the answer above it stays whole.
var tableFilters = []string{"verdict", "finding", "old"}

const allGroups = "groups"

// CappedLists names the lists that the parameter "all" can show in full.
var CappedLists = []string{string(fleet.Blocker), string(fleet.Unchecked), string(fleet.Warn), allGroups}

// capped returns the first few of a list, unless the URL asks for all of it.
func capped[T any](v View, name string, list []T, most int) []T {
	if len(list) <= most+1 || input.Keyword(v.param("all")) == name { // a link to one more takes as much room as that one
		return list
	}
	return list[:most]
}

// changed returns the page's address with a changedQuery.
func (v View) changed(pairs ...string) string { return address(v.URL.Path, v.changedQuery(pairs...)) }

func address(path string, query url.Values) string {
	return (&url.URL{Path: path, RawQuery: query.Encode()}).RequestURI()
}

// listing links to the table with only these of its filters, so that it has exactly what a count counts.
func (v View) listing(pairs ...string) string {
	return v.changed(append([]string{"verdict", "", "finding", "", "old", ""}, pairs...)...) + "#list"
}

// keeping returns an address with some of the page's parameters.
func (v View) keeping(path string, names ...string) string {
	query := url.Values{}
	for _, name := range names {
		if value := v.param(name); value != "" {
			query.Set(name, value)
		}
	}
	return address(path, query)
}

// readinessAction is the address of one of the page's forms. It has the page's query, which says what is in view.
func (v View) readinessAction(name string) string {
	return address(ReadinessPath+"/"+name, v.URL.Query())
}

func (v View) readinessExport(format string) string {
	query := v.URL.Query()
	if query.Set("format", format); query.Has("by") {
		query.Set("label", query.Get("by"))
	}
	for _, name := range []string{"by", "all", "limit", "cursor"} {
		query.Del(name)
	}
	return address(ReadinessPath+"/export", query)
}

// readinessSummary is what the top of the page says.
type readinessSummary struct {
	fleet.VerdictCounts
	unchecked      int       // the clusters that nobody has tried to check for the minor
	withoutHelm    int       // the ready clusters whose Helm releases were not checked
	oldest         time.Time // of the verdicts
	support        time.Time // the first end of support among the blocked clusters
	lowest, newest int       // of the clusters' minors
}

func summarize(r fleet.Readiness) readinessSummary {
	s := readinessSummary{VerdictCounts: r.Counts()}
	for i := range r.Rows {
		row := &r.Rows[i]
		if minor := row.Cluster.Minor; minor > 0 {
			s.lowest, s.newest = min(cmp.Or(s.lowest, minor), minor), max(s.newest, minor)
		}
		switch s.oldest = earlier(s.oldest, row.At); {
		case row.Verdict == fleet.VerdictUnknown && row.At.IsZero() && row.TriedAt.IsZero():
			s.unchecked++
		case row.Verdict == fleet.VerdictBlocked:
			s.support = earlier(s.support, row.Cluster.Support)
		case row.Verdict == fleet.VerdictReady && row.HelmLeftOut():
			s.withoutHelm++
		}
	}
	return s
}

// earlier ignores a zero time.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// toGo counts the clusters that are not at the minor yet.
func (s readinessSummary) toGo() int { return s.Total() - s.There }

// neverChecked reports whether there are clusters to check, and no verdict for any.
func (s readinessSummary) neverChecked() bool { return s.unchecked > 0 && s.oldest.IsZero() }

// shows reports whether a verdict's count is shown. "0 blocked" would mislead before any check.
func (s readinessSummary) shows(verdict fleet.ReadinessVerdict) bool {
	return s.Of(verdict) > 0 || verdict != fleet.VerdictThere && !s.neverChecked()
}

// answer is the page's headline.
func (s readinessSummary) answer(minor int) (style, string) {
	target := "the next minor"
	if minor != fleet.NextMinor {
		target = fleet.SeriesOf(minor)
	}
	all := "All " + display.Count(s.toGo(), "cluster") + " are"
	if s.toGo() == 1 {
		all = "The one cluster to upgrade is"
	}
	ready := fmt.Sprintf("%d of %s %s ready for %s", s.Ready, display.Count(s.toGo(), "cluster"), verb(s.Ready, "is", "are"), target)
	switch {
	case s.toGo() == 0 && s.Old == 0:
		return good, "Every cluster is already at " + target + ", or past it"
	case s.toGo() == 0:
		return caution, "Every cluster was at " + target + " or past it when last seen"
	case s.neverChecked():
		return styleOf(fleet.VerdictUnknown), "No cluster has been checked for " + target + " yet"
	case s.Blocked > 0 && s.Unknown > 0:
		return styleOf(fleet.VerdictBlocked), fmt.Sprintf("Not yet: %s, %d %s blocked and %d unknown", ready, s.Blocked, verb(s.Blocked, "is", "are"), s.Unknown)
	case s.Blocked > 0:
		return styleOf(fleet.VerdictBlocked), fmt.Sprintf("Not yet: %s, and %d %s blocked", ready, s.Blocked, verb(s.Blocked, "is", "are"))
	case s.Unknown > 0:
		return caution, fmt.Sprintf("%s, and %d %s unknown", ready, s.Unknown, verb(s.Unknown, "is", "are"))
	case s.Old > 0:
		return caution, fmt.Sprintf("%s ready for %s, but %s %s old", all, target, display.Count(s.Old, "verdict"), verb(s.Old, "is", "are"))
	}
	return good, all + " ready for " + target
}

func verb(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// maxMinors bounds the picker. The URL takes any other minor.
const maxMinors = 6

// minors lists what the picker offers: from the first minor that a cluster has yet to reach, to the newest that is known.
func (v View) minors(lowest, newest, chosen int) (minors []int) {
	last := max(newest+1, v.Lifecycle.Releases.NewestMinor())
	for minor := lowest + 1; lowest > 0 && minor <= last && len(minors) < maxMinors; minor++ {
		minors = append(minors, minor)
	}
	if at, offered := slices.BinarySearch(minors, chosen); !offered && chosen != fleet.NextMinor {
		minors = slices.Insert(minors, at, chosen)
	}
	return minors
}

// barOrder is the order of the verdicts in a bar, from done to not known.
var barOrder = []fleet.ReadinessVerdict{fleet.VerdictThere, fleet.VerdictReady, fleet.VerdictBlocked, fleet.VerdictUnknown}

// segment is one verdict's part of a bar, in percent.
type segment struct {
	verdict  fleet.ReadinessVerdict
	x, width string
}

func segments(n fleet.VerdictCounts, whole int) (all []segment) {
	before := 0
	for _, verdict := range barOrder {
		if count := n.Of(verdict); count > 0 {
			all = append(all, segment{verdict, share(before, whole), share(count, whole)})
			before += count
		}
	}
	return all
}

func share(part, whole int) string { return inPercent(100 * float64(part) / float64(max(whole, 1))) }

func largest(offers []fleet.ReadyRollout) fleet.ReadyRollout {
	return slices.MaxFunc(offers, func(a, b fleet.ReadyRollout) int { return len(a.Clusters) - len(b.Clusters) })
}

// leftOut says which ready clusters no button takes, or returns "".
func leftOut(n fleet.ReadyLeftOut) string {
	var reasons []string
	add := func(count int, why string) {
		if count > 0 {
			reasons = append(reasons, fmt.Sprint(count, " ", why))
		}
	}
	add(n.Busy, "in another upgrade or rollout")
	add(n.Refused, "that Slipway cannot upgrade")
	add(n.Old, "with an old verdict")
	add(n.OutsideRole, "outside your operator role")
	if len(reasons) == 0 {
		return ""
	}
	return "Ready, but left out: " + strings.Join(reasons, ", ") + "."
}

// workList is the findings of one outcome.
type workList struct {
	outcome     fleet.Outcome
	title, note string
	most        int
	items       []fleet.WorkItem
}

func workLists(items []fleet.WorkItem) []workList {
	lists := []workList{
		{outcome: fleet.Blocker, title: "Blockers", note: "each stops an upgrade", most: 8},
		{outcome: fleet.Unchecked, title: "Could not be checked", note: "which is never a pass", most: 3},
		{outcome: fleet.Warn, title: "Warnings", note: "they stop nothing", most: 3},
	}
	for i, l := range lists {
		lists[i].items, _ = partition(items, func(w fleet.WorkItem) bool { return w.Outcome == l.outcome })
	}
	return slices.DeleteFunc(lists, func(l workList) bool { return len(l.items) == 0 })
}

// maxBrief bounds a message in a list. The cluster's own page has all of it.
const maxBrief = 140

// example gives one cluster's message. In others the target or the numbers may differ.
func example(w fleet.WorkItem) string {
	text := display.Shorten(strings.TrimSuffix(w.Example, ".")+".", maxBrief)
	if w.Clusters > 1 {
		return "For example: " + text
	}
	return text
}

// groupingLabel returns the label to group by, and the choices. Without a choice in the URL it is team, or else the first.
func (v View) groupingLabel(r Readiness) (key string, keys []string) {
	const most = 100
	keys = r.Keys
	switch key = strings.TrimSpace(v.param("by")); {
	case key == "" && slices.Contains(keys, "team"):
		key = "team"
	case key == "" && len(keys) > 0:
		key = keys[0]
	}
	if keys = keys[:min(len(keys), most)]; key != "" && !slices.Contains(keys, key) {
		keys = append(keys, key)
	}
	return key, keys
}

// selectorOf narrows the page's selector to one group.
func (v View) selectorOf(key string, g fleet.LabelGroup) string {
	condition := key + "=" + g.Value
	if g.Missing {
		condition = "!" + key
	}
	current, _ := selector.Parse(v.param("selector")) // the handler has parsed it
	if current == "" || current == selector.Everything {
		return condition
	} else if slices.Contains(strings.Split(string(current), ","), condition) {
		return string(current)
	}
	return string(current) + "," + condition
}

// supportUntil gives a stored end of support its state. Whether that support is extended is not stored.
func (v View) supportUntil(end time.Time) fleet.Support {
	return fleet.SupportDates{StandardEnd: end}.At(v.Now)
}

// verdictStyle keeps an old verdict from looking healthy.
func verdictStyle(row fleet.ReadinessRow) style {
	if row.Old && row.Verdict != fleet.VerdictBlocked {
		return waiting
	}
	return styleOf(row.Verdict)
}

// briefFindings names what decides a row's verdict, and the finding that the row is listed for, if any. It counts the rest.
func briefFindings(row fleet.ReadinessRow, sought fleet.FindingKey) (named []fleet.Result, rest string) {
	const most = 2
	more := map[fleet.Outcome]int{}
	for _, f := range row.Findings {
		switch {
		case f.Optional && f.Cause == fleet.CauseHelm: // it has a mark of its own
		case f.Key() == sought, len(named) < most && f.InTheWay():
			named = append(named, f)
		default:
			more[f.Outcome]++
		}
	}
	var counts []string
	if row.Verdict == fleet.VerdictReady {
		counts = append(counts, display.Count(row.Passed, "check")+" passed")
	}
	if n := more[fleet.Blocker]; n > 0 {
		counts = append(counts, display.Count(n, "more blocker"))
	}
	if n := more[fleet.Unchecked]; n > 0 {
		counts = append(counts, display.Count(n, "check")+" not made")
	}
	if n := more[fleet.Warn]; n > 0 {
		counts = append(counts, display.Count(n, "warning"))
	}
	return named, strings.Join(counts, ", ")
}

// briefTitle names a finding in a few words.
func briefTitle(f fleet.Result) string {
	if f.Subject != "" && f.Fix != "" {
		return f.Subject + ": " + f.Fix
	}
	return display.Shorten(findingMessage(f), maxBrief)
}
