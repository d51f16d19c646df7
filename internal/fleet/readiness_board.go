package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
)

// ReadinessRow is one cluster's verdict for one minor.
type ReadinessRow struct {
	Cluster *ClusterReadiness
	Assessment
	// Old is set if the verdict could not be renewed, or is more than two days old. Why says which.
	Old bool
}

// Row returns the cluster's verdict for a minor, which may be NextMinor.
func (c *ClusterReadiness) Row(minor int, now time.Time) ReadinessRow {
	if minor = c.target(minor); c.has(minor) {
		return ReadinessRow{c, Assessment{Minor: minor, Verdict: VerdictThere}, c.Problem != ""}
	}
	a := c.assessment(minor)
	return ReadinessRow{c, a, !a.At.IsZero() && (c.Problem != "" || a.Problem != "" || now.Sub(a.At) > 2*ReadinessInterval)}
}

// Target returns the minor that the row is about, as in "v1.35", or "" while the cluster's next is not known.
func (r ReadinessRow) Target() string {
	if r.Minor == 0 {
		return ""
	}
	return SeriesOf(r.Minor)
}

// Why says why the row's verdict is old or missing, as a sentence with no full stop, or returns "".
func (r ReadinessRow) Why() string {
	switch {
	case r.Cluster.Problem != "":
		return "The cluster cannot be reached: " + r.Cluster.Problem
	case r.Cluster.Minor == 0:
		return "The cluster's version has not been read yet"
	case r.Problem != "":
		return "The last check could not run: " + r.Problem
	case r.Old:
		return "It has not been checked for more than two days"
	case r.At.IsZero() && r.Verdict != VerdictThere:
		return "It has not been checked for " + r.Target() + " yet"
	}
	return ""
}

// Clear reports whether a pipeline may count on the row: it is ready or already there, and that is current.
func (r ReadinessRow) Clear() bool {
	return !r.Old && (r.Verdict == VerdictReady || r.Verdict == VerdictThere)
}

// CanRollOut reports whether the row belongs in a rollout of the ready clusters.
func (r ReadinessRow) CanRollOut() bool {
	return r.Verdict == VerdictReady && !r.Old && r.Cluster.Refusal == ""
}

// Readiness is the verdicts of some clusters for one minor, by the clusters' names.
type Readiness struct {
	Minor int // may be NextMinor
	Rows  []ReadinessRow
	Now   time.Time
}

// NewReadiness returns the verdicts of the clusters, which are in the order of their names.
func NewReadiness(clusters []*ClusterReadiness, minor int, now time.Time) Readiness {
	r := Readiness{Minor: minor, Rows: make([]ReadinessRow, len(clusters)), Now: now}
	for i, c := range clusters {
		r.Rows[i] = c.Row(minor, now)
	}
	return r
}

// VerdictCounts counts clusters by verdict. Old and Asked count some of the same clusters again.
type VerdictCounts struct {
	Ready, Blocked, Unknown, There int
	Old                            int
	Asked                          int // a check that someone asked for has yet to end
}

// Total returns the number of clusters.
func (n VerdictCounts) Total() int { return n.Ready + n.Blocked + n.Unknown + n.There }

// Of returns the number of clusters with a verdict.
func (n VerdictCounts) Of(v ReadinessVerdict) int { return *n.field(v) }

func (n *VerdictCounts) field(v ReadinessVerdict) *int {
	switch v {
	case VerdictReady:
		return &n.Ready
	case VerdictBlocked:
		return &n.Blocked
	case VerdictThere:
		return &n.There
	}
	return &n.Unknown
}

func (n *VerdictCounts) add(r *ReadinessRow) {
	*n.field(r.Verdict)++
	if r.Old {
		n.Old++
	}
	if r.Asked {
		n.Asked++
	}
}

// Counts counts the rows.
func (r Readiness) Counts() (n VerdictCounts) {
	for i := range r.Rows {
		n.add(&r.Rows[i])
	}
	return n
}

// CountBlocked counts the clusters that are blocked from their next minor, without the cost of a Readiness.
func CountBlocked(clusters []*ClusterReadiness) (n int) {
	for _, c := range clusters {
		if c.assessment(c.target(NextMinor)).Verdict == VerdictBlocked {
			n++
		}
	}
	return n
}

// FindingKey identifies a finding across clusters.
type FindingKey struct {
	Outcome Outcome
	Cause   Cause
	Subject string
}

// Key returns what the finding has in common with the same one in other clusters.
func (r Result) Key() FindingKey { return FindingKey{r.Outcome, r.Cause, r.Subject} }

// String returns the key as a query takes it, as in "blocker/addon-support/cert-manager 1.12".
func (k FindingKey) String() string {
	return strings.TrimSuffix(string(k.Outcome)+"/"+string(k.Cause)+"/"+k.Subject, "/")
}

// Title names the finding, as in "cert-manager 1.12".
func (k FindingKey) Title() string { return cmp.Or(k.Subject, k.Cause.Advice().Title) }

// WorkItem is one finding, and the clusters that have it.
type WorkItem struct {
	FindingKey
	Clusters int
	// Unblocks counts the clusters in which it is the only blocker.
	Unblocks int
	Support  time.Time // the first end of support among the clusters; zero if none is known
	Fixes    []FixCount
	Optional bool   // it is a check that was left out, and changes no verdict
	Example  string // the message of the first cluster that has it
}

// FixCount is a finding's Fix, and how many clusters need it. Clusters at different minors may need different releases.
type FixCount struct {
	Fix      string
	Clusters int
}

// WorkOrder is an order of the work.
type WorkOrder string

// The orders. Each breaks its ties by the other.
const (
	ByUnblocked WorkOrder = "unblocks"
	BySupport   WorkOrder = "support"
)

// WorkOrders lists every order, the default first.
var WorkOrders = []WorkOrder{ByUnblocked, BySupport}

// Work groups the findings by cause: blockers first, then what could not be checked, then warnings.
func (r Readiness) Work(order WorkOrder) (items []WorkItem) {
	index := map[FindingKey]int{}
	var seen []FindingKey
	for i := range r.Rows {
		row, blockers, blocker := &r.Rows[i], 0, 0
		seen = seen[:0]
		for j := range row.Findings {
			f := &row.Findings[j]
			key := f.Key()
			if slices.Contains(seen, key) {
				continue
			}
			seen = append(seen, key)
			at, known := index[key]
			if !known {
				at, index[key] = len(items), len(items)
				items = append(items, WorkItem{FindingKey: key, Optional: true, Example: f.Message})
			}
			if items[at].add(f, row.Cluster.Support); f.Outcome == Blocker {
				blockers, blocker = blockers+1, at
			}
		}
		if blockers == 1 {
			items[blocker].Unblocks++
		}
	}
	slices.SortFunc(items, func(a, b WorkItem) int {
		first, second := cmp.Or(b.Unblocks-a.Unblocks, b.Clusters-a.Clusters), cmp.Compare(deadline(a.Support), deadline(b.Support))
		if order == BySupport {
			first, second = second, first
		}
		return cmp.Or(slices.Index(Outcomes, a.Outcome)-slices.Index(Outcomes, b.Outcome), first, second, strings.Compare(a.String(), b.String()))
	})
	for _, item := range items {
		slices.SortStableFunc(item.Fixes, func(a, b FixCount) int { return b.Clusters - a.Clusters })
	}
	return items
}

func (w *WorkItem) add(f *Result, support time.Time) {
	w.Clusters, w.Optional = w.Clusters+1, w.Optional && f.Optional
	if deadline(support) < deadline(w.Support) {
		w.Support = support
	}
	if i := slices.IndexFunc(w.Fixes, func(c FixCount) bool { return c.Fix == f.Fix }); i >= 0 {
		w.Fixes[i].Clusters++
	} else if f.Fix != "" {
		w.Fixes = append(w.Fixes, FixCount{f.Fix, 1})
	}
}

// Sentence says what the finding does, as in "cert-manager 1.12 blocks 14 clusters: move to 1.19".
func (w WorkItem) Sentence() string {
	clusters := display.Count(w.Clusters, "cluster")
	var text string
	switch {
	case w.Subject == "" && w.Outcome == Unchecked:
		text = "Not checked in " + clusters + ": whether " + lowerFirst(w.Title())
	case w.Subject == "":
		text = w.Title() + " in " + clusters
	case w.Outcome == Blocker:
		text = w.Subject + " blocks " + clusters
	case w.Outcome == Unchecked:
		text = w.Subject + " could not be checked in " + clusters
	default:
		text = w.Subject + " has a warning in " + clusters
	}
	if len(w.Fixes) == 1 && w.Fixes[0].Clusters == w.Clusters {
		return text + ": " + w.Fixes[0].Fix
	} else if len(w.Fixes) > 0 {
		return text + ": " + strings.Join(display.Strings(w.Fixes, func(f FixCount) string { return fmt.Sprintf("%s (%d)", f.Fix, f.Clusters) }), "; ")
	}
	return text
}

// lowerFirst lets a title go on after a colon. It leaves an initialism alone.
func lowerFirst(title string) string {
	for _, article := range []string{"A ", "An ", "The ", "No "} {
		if strings.HasPrefix(title, article) {
			return strings.ToLower(title[:1]) + title[1:]
		}
	}
	return title
}

// deadline sorts an unknown end of support last.
func deadline(end time.Time) int64 {
	if end.IsZero() {
		return math.MaxInt64
	}
	return end.Unix()
}

// LabelGroup is the clusters that have one value of a label.
type LabelGroup struct {
	Value   string
	Missing bool // they lack the label
	VerdictCounts
	Support time.Time // the first end of support among those that are not there yet
}

// ByLabel groups the rows by a label's value, the group with the most blocked clusters first.
func (r Readiness) ByLabel(key string) []LabelGroup {
	groups, missing := map[string]*LabelGroup{}, LabelGroup{Missing: true}
	for i := range r.Rows {
		row := &r.Rows[i]
		value, has := row.Cluster.Labels[key]
		g := groups[value]
		if !has {
			g = &missing
		} else if g == nil {
			g = &LabelGroup{Value: value}
			groups[value] = g
		}
		if g.add(row); row.Verdict != VerdictThere && deadline(row.Cluster.Support) < deadline(g.Support) {
			g.Support = row.Cluster.Support
		}
	}
	var sorted []LabelGroup
	for _, g := range groups {
		sorted = append(sorted, *g)
	}
	slices.SortFunc(sorted, func(a, b LabelGroup) int {
		return cmp.Or(b.Blocked-a.Blocked, b.Unknown-a.Unknown, strings.Compare(a.Value, b.Value))
	})
	if missing.Total() > 0 {
		sorted = append(sorted, missing)
	}
	return sorted
}

// LabelKeys lists the labels that the clusters have.
func (r Readiness) LabelKeys() []string {
	keys := map[string]bool{}
	var previous []string // most clusters have the same keys, and looking those up is quicker than ranging over a map
	for i := range r.Rows {
		labels := r.Rows[i].Cluster.Labels
		if len(labels) == len(previous) && !slices.ContainsFunc(previous, func(key string) bool { _, has := labels[key]; return !has }) {
			continue
		}
		previous = previous[:0]
		for key := range labels {
			keys[key], previous = true, append(previous, key)
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

// ReadinessDay is how many clusters were ready and blocked at the end of a day, in UTC.
type ReadinessDay struct {
	Day            time.Time
	Ready, Blocked int
}

// Days returns one point for each day from the first verdict, or from the start of the history, until today.
func (r Readiness) Days() []ReadinessDay {
	const length = int(ReadinessHistory / day)
	start := r.Now.UTC().Truncate(day).Add(day - ReadinessHistory)
	var changes [length]VerdictCounts
	first := length
	for i := range r.Rows {
		previous := VerdictUnknown
		for _, change := range r.Rows[i].Cluster.History {
			if change.Minor != r.Minor {
				continue
			}
			at := min(max(int(change.At.Sub(start)/day), 0), length-1)
			*changes[at].field(previous)--
			*changes[at].field(change.Verdict)++
			previous, first = change.Verdict, min(first, at)
		}
		*changes[length-1].field(previous)-- // today always agrees with the rows
		*changes[length-1].field(r.Rows[i].Verdict)++
	}
	var days []ReadinessDay
	var sum ReadinessDay
	for i := first; i < length; i++ {
		sum = ReadinessDay{start.Add(time.Duration(i) * day), sum.Ready + changes[i].Ready, sum.Blocked + changes[i].Blocked}
		days = append(days, sum)
	}
	return days
}
