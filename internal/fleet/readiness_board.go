package fleet

import (
	"math"
	"slices"
	"time"
)

// ReadinessRow is one cluster's verdict for one minor.
type ReadinessRow struct {
	Cluster     *ClusterReadiness
	*Assessment // shared, like the cluster
	// Old is set if the verdict could not be renewed, or is more than two days old. Why says which.
	Old bool
}

// Row returns the cluster's verdict for a minor, which may be NextMinor.
func (c *ClusterReadiness) Row(minor int, now time.Time) ReadinessRow {
	if minor = c.target(minor); c.has(minor) {
		return ReadinessRow{c, &Assessment{Minor: minor, Verdict: VerdictThere}, c.Problem != "" || c.nodesUnread && c.Minor == minor}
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
	case r.Old && r.Verdict == VerdictThere:
		return "Its Nodes cannot be listed, so some kubelets may be behind"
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
		if i := c.index(c.Next()); i >= 0 && c.Assessments[i].Verdict == VerdictBlocked {
			n++
		}
	}
	return n
}

// With returns the row's findings of one outcome.
func (r ReadinessRow) With(outcome Outcome) []Result {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Result) bool { return f.Outcome != outcome })
}

// HelmLeftOut is the finding of a cluster in which Slipway may not read Helm's records.
var HelmLeftOut = FindingKey{Unchecked, CauseHelm, "Helm"}

// HelmLeftOut reports whether the verdict was reached without Helm's records, which take an optional right.
func (r ReadinessRow) HelmLeftOut() bool {
	return slices.ContainsFunc(r.Findings, func(f Result) bool { return f.Cause == CauseHelm && f.Outcome == Unchecked && f.Optional })
}

// HelmLeftOut counts the rows whose verdict was reached without Helm's records.
func (r Readiness) HelmLeftOut() int { return r.countWhere(ReadinessRow.HelmLeftOut) }

// Clear counts the rows that a pipeline may count on.
func (r Readiness) Clear() int { return r.countWhere(ReadinessRow.Clear) }

func (r Readiness) countWhere(holds func(ReadinessRow) bool) (n int) {
	for _, row := range r.Rows {
		if holds(row) {
			n++
		}
	}
	return n
}

// deadline sorts an unknown end of support last.
func deadline(end time.Time) int64 {
	if end.IsZero() {
		return math.MaxInt64
	}
	return end.Unix()
}
