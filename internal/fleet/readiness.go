package fleet

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// ReadinessVerdict says whether a cluster could go to a minor.
type ReadinessVerdict string

// The verdicts.
const (
	VerdictBlocked ReadinessVerdict = "blocked"
	VerdictUnknown ReadinessVerdict = "unknown" // nothing is known to block it, but a check that can block was not made
	VerdictReady   ReadinessVerdict = "ready"
	VerdictThere   ReadinessVerdict = "already-there"
)

// ReadinessVerdicts lists every verdict, the one that needs most work first.
var ReadinessVerdicts = []ReadinessVerdict{VerdictBlocked, VerdictUnknown, VerdictReady, VerdictThere}

// NextMinor stands for each cluster's own next minor, wherever a minor is asked for.
const NextMinor = 0

// ParseReadinessMinor reads the minor that a person asks about. A patch is ignored, and no text or "next" is NextMinor.
func ParseReadinessMinor(typed string) (int, error) {
	if text := input.Keyword(typed); text == "" || text == "next" {
		return NextMinor, nil
	}
	v, _, err := ParseTarget(typed)
	// An unquoted 1.30 in a pipeline's YAML arrives as 1.3, which every cluster would be past.
	if err != nil || v.Major != 1 || v.Minor < 10 || v.Minor > 99 {
		return 0, fault.Errorf(fault.Invalid, "%q is not a minor of Kubernetes: give one such as 1.35, in quotes if it ends in a zero, or none for each cluster's next", display.Sanitize(typed))
	}
	return v.Minor, nil
}

// Outlook is an upgrade that nobody has requested yet, as a driver needs it to run preflight without a plan.
type Outlook struct {
	// From is the control plane's minor, and To the target. Their patches are zero.
	// To may be several minors ahead, or equal From while kubelets lag.
	From, To Version
	Removed  []Removal
	// Nodes are those that the latest probe has stored, so they lack labels. They are nil if it could not list them.
	Nodes []Node
}

// Assessment is what preflight last said about one cluster and one minor.
type Assessment struct {
	Minor    int              `json:"minor"`
	Verdict  ReadinessVerdict `json:"verdict"`
	At       time.Time        `json:"at,omitzero"`        // of the verdict; zero if preflight has never run
	Findings []Result         `json:"findings,omitempty"` // all but the passes, most severe first
	Passed   int              `json:"passed,omitempty"`

	AskedAt  time.Time `json:"askedAt,omitzero"` // when a person last asked for it
	Asked    bool      `json:"asked,omitempty"`  // no attempt has begun and ended since then
	TriedAt  time.Time `json:"triedAt,omitzero"`
	Basis    string    `json:"basis,omitempty"`    // the cluster's basis at that attempt
	Problem  string    `json:"problem,omitempty"`  // why that attempt gave no verdict
	Failures int       `json:"failures,omitempty"` // attempts in a row that gave none
}

// VerdictChange is a cluster's verdict from one moment on.
type VerdictChange struct {
	Minor   int              `json:"minor"` // may be NextMinor
	At      time.Time        `json:"at"`
	Verdict ReadinessVerdict `json:"verdict"`
}

// ReadinessRecord is all that is stored of a cluster's readiness.
type ReadinessRecord struct {
	Assessments []Assessment    `json:"assessments,omitempty"`
	History     []VerdictChange `json:"history,omitempty"` // oldest first
	Support     time.Time       `json:"support,omitzero"`  // when the support of the cluster's minor ends; zero if that is unknown
}

// ClusterReadiness is as much of a cluster as the views of the whole fleet need. Readers share these values, so they must not change them.
type ClusterReadiness struct {
	ID, Name   string
	Labels     map[string]string
	Kind       Kind
	Version    string
	Minor      int    // of Version; zero if that is not known
	Problem    string // why it is unreachable or missing
	Refusal    string // why Slipway cannot upgrade it
	Upgrading  bool
	PicksPatch bool // its service chooses the patch, so a minor is enough to upgrade it
	Addons     AddonScan
	ReadinessRecord

	sortName    string
	labels      []label
	nodesUnread bool // its kubelets may be older than they were
	reached     int  // the oldest minor among its control plane and its kubelets
	// basis changes with what a probe can see of the verdict's grounds, so that the verdict is then renewed.
	basis string
}

// NewClusterReadiness joins a cluster with what is stored about it.
func NewClusterReadiness(c Cluster, addons AddonScan, record ReadinessRecord) *ClusterReadiness {
	version, _, _ := ParseTarget(c.Version)
	r := &ClusterReadiness{
		ID: c.ID, Name: c.Name, Labels: c.Labels, Kind: c.Kind, Version: c.Version, Minor: version.Minor, Problem: c.Problem, Refusal: c.WhyNotUpgradable(),
		Upgrading: c.State == Upgrading, PicksPatch: c.PicksPatch(), Addons: addons, ReadinessRecord: record,
		sortName: strings.ToLower(c.Name) + " " + c.ID, labels: labelsOf(c.Labels), nodesUnread: c.Report.NodesProblem != "", reached: version.Minor,
	}
	for _, running := range []string{c.Report.Version, c.Report.OldestKubelet} {
		if v, err := ParseVersion(running); err == nil {
			r.reached = min(r.reached, v.Minor)
		}
	}
	basis := fmt.Sprintln(c.Kind, c.Version, r.reached, c.Problem == "", r.Upgrading, c.Source.Paused, c.Source.Rolling == "", addons.Catalog, len(addons.Gaps))
	for _, a := range addons.Addons {
		basis += fmt.Sprintln(a.Name, a.Version)
	}
	r.basis = keyOf("", basis)
	return r
}

// CompareName orders clusters by name, in any letter case.
func (c *ClusterReadiness) CompareName(other *ClusterReadiness) int {
	return strings.Compare(c.sortName, other.sortName)
}

// Next returns the cluster's next minor, or zero while its version is unknown.
func (c *ClusterReadiness) Next() int {
	if c.Minor == 0 {
		return 0
	}
	return c.Minor + 1
}

// target resolves NextMinor.
func (c *ClusterReadiness) target(minor int) int {
	if minor == NextMinor {
		return c.Next()
	}
	return minor
}

// has reports whether the cluster is at a minor, or past it. A control plane whose kubelets lag is not there yet.
func (c *ClusterReadiness) has(minor int) bool {
	return c.Minor > 0 && (c.reached >= minor || c.Minor > minor)
}

func (r ReadinessRecord) index(minor int) int {
	return slices.IndexFunc(r.Assessments, func(a Assessment) bool { return a.Minor == minor })
}

// assessment returns the stored assessment for a minor, or a new one.
func (r ReadinessRecord) assessment(minor int) *Assessment {
	if i := r.index(minor); i >= 0 {
		return &r.Assessments[i]
	}
	return &Assessment{Minor: minor, Verdict: VerdictUnknown}
}

func (r *ReadinessRecord) set(a Assessment) {
	if i := r.index(a.Minor); i >= 0 {
		r.Assessments[i] = a
	} else {
		r.Assessments = append(r.Assessments, a)
	}
}

const (
	// ReadinessInterval is the time between two scheduled runs of preflight on a cluster.
	ReadinessInterval = 24 * time.Hour
	// ReadinessHistory is how far back verdicts are kept, and how long a minor that was asked about stays in the daily pass.
	ReadinessHistory = 90 * 24 * time.Hour
	// MaxAskedMinors is how many minors besides its next one a cluster is checked for.
	MaxAskedMinors = 5

	// The wait after a run that failed doubles from the first of these to the second.
	firstRetry, lastRetry = 15 * time.Second, time.Hour
)

// Ask has the cluster checked for a minor now, and daily from then on. It reports whether there is anything to check.
func (c *ClusterReadiness) Ask(minor int, now time.Time) bool {
	if minor = c.target(minor); c.Minor == 0 || c.has(minor) {
		return false
	}
	a := *c.assessment(minor)
	a.AskedAt, a.Asked = now, true
	c.set(a)
	c.prune(now)
	return true
}

// Due returns a minor to check the cluster for, or zero. One that a person waits for comes first.
func (c *ClusterReadiness) Due(now time.Time) (minor int, asked bool) {
	for _, a := range c.Assessments {
		if a.Asked && !c.has(a.Minor) {
			return a.Minor, true
		}
	}
	if c.Minor == 0 || c.Problem != "" {
		return 0, false
	}
	if next := *c.assessment(c.Next()); c.needsRun(next, now) {
		return next.Minor, false
	}
	for _, a := range c.Assessments {
		if !c.has(a.Minor) && c.needsRun(a, now) {
			return a.Minor, false
		}
	}
	return 0, false
}

func (c *ClusterReadiness) needsRun(a Assessment, now time.Time) bool {
	// Each cluster has its own time of day, which spreads the pass evenly.
	offset := time.Duration(crc32.ChecksumIEEE([]byte(c.ID))) * time.Second % ReadinessInterval
	slot := now.Add(-offset).Truncate(ReadinessInterval).Add(offset)
	since := now.Sub(a.TriedAt)
	retry := a.Failures > 0 && !c.Upgrading && since >= min(firstRetry<<min(a.Failures-1, 10), lastRetry)
	clockSetBack := since < -time.Hour
	return a.Basis != c.basis || a.TriedAt.Before(slot) || retry || clockSetBack
}

// ReadinessRun is the outcome of one run of preflight without a plan.
type ReadinessRun struct {
	Minor   int
	Before  *ClusterReadiness // the cluster as the run found it
	Results []Result
	Problem string // why there are no results
	Support Support
}

// Record stores a run. One that failed leaves the last verdict in place, and so does a check whose read failed.
func (c *ClusterReadiness) Record(run ReadinessRun, now time.Time) {
	a, before := *c.assessment(run.Minor), *run.Before.assessment(run.Minor)
	if !a.TriedAt.Equal(before.TriedAt) { // another run has overtaken this one
		return
	}
	if before.Asked && a.AskedAt.Equal(before.AskedAt) { // a run answers only those who asked before it began
		a.Asked = false
	}
	a.TriedAt, a.Basis, a.Problem = now, run.Before.basis, run.Problem
	if a.Failures++; run.Problem == "" {
		p := Preflight{At: a.At, Results: a.Findings}
		p.storeResults(run.Results, now)
		a.At, a.Verdict, a.Failures = now, verdictOf(p.Results), 0
		a.Findings = slices.DeleteFunc(slices.Clone(p.Results), func(r Result) bool { return r.Outcome == Pass })
		a.Passed = len(p.Results) - len(a.Findings)
		for i := range a.Findings {
			a.Findings[i].Keys = nil // only an override needs them
		}
	}
	c.set(a)
	c.Support = run.Support.End
	c.note(a.Minor, a.Verdict, now)
	if a.Minor == c.Minor+1 {
		c.note(NextMinor, a.Verdict, now)
	}
	c.prune(now)
}

func verdictOf(results []Result) ReadinessVerdict {
	switch {
	case slices.ContainsFunc(results, func(r Result) bool { return r.Outcome == Blocker }):
		return VerdictBlocked
	case len(results) == 0, slices.ContainsFunc(results, Result.InTheWay):
		return VerdictUnknown
	}
	return VerdictReady
}

// note adds a verdict to the history if it is new. A day keeps only its last one.
func (r *ReadinessRecord) note(minor int, verdict ReadinessVerdict, now time.Time) {
	for i, last := range slices.Backward(r.History) {
		if last.Minor != minor {
			continue
		}
		if last.Verdict == verdict {
			return
		}
		if !last.At.Before(now.Truncate(day)) {
			r.History = slices.Delete(r.History, i, i+1)
		}
		break
	}
	r.History = append(r.History, VerdictChange{minor, now, verdict})
}

// prune drops the minors that the cluster has reached or that nobody asks about, and the history that no chart shows.
func (c *ClusterReadiness) prune(now time.Time) {
	slices.SortStableFunc(c.Assessments, func(a, b Assessment) int { return cmp.Or(b.AskedAt.Compare(a.AskedAt), a.Minor-b.Minor) })
	others := 0
	c.Assessments = slices.DeleteFunc(c.Assessments, func(a Assessment) bool {
		switch {
		case c.has(a.Minor):
			c.note(a.Minor, VerdictThere, now)
			return true
		case a.Minor <= c.Minor+1:
			return false
		}
		if others++; others <= MaxAskedMinors && now.Sub(a.AskedAt) < ReadinessHistory {
			return false
		}
		c.note(a.Minor, VerdictUnknown, now)
		return true
	})

	// The last change before the chart begins is its first point, unless that minor is no longer checked.
	var kept []VerdictChange
	settled := map[int]bool{}
	for _, change := range slices.Backward(c.History) {
		recent := now.Sub(change.At) < ReadinessHistory
		if recent || !settled[change.Minor] && (change.Verdict == VerdictReady || change.Verdict == VerdictBlocked) {
			kept = append(kept, change)
		}
		settled[change.Minor] = settled[change.Minor] || !recent
	}
	slices.Reverse(kept)
	c.History = kept
}
