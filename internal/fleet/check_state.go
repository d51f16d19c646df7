package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// unknownGrace is how long a check may give no answer before that needs a person. It holds every write meanwhile.
	unknownGrace = time.Minute
	// unknownRetry is the longest wait before such a check is asked again.
	unknownRetry = 15 * time.Second
)

// ChecksFor returns the checks that match any of a cluster's sets of labels, so that relabeling cannot get it past one.
func (r Rules) ChecksFor(labels ...map[string]string) []TeamCheck {
	return slices.DeleteFunc(slices.Clone(r.Checks), func(c TeamCheck) bool { return !slices.ContainsFunc(labels, c.Selector.Matches) })
}

// CheckCall asks for a result of a check. Any evaluation with the same values that began since NotBefore will do.
type CheckCall struct {
	TeamCheck
	Cluster   string
	Labels    map[string]string
	NotBefore time.Time
}

// CheckState is how the team's checks stand before one write, or in one soak.
type CheckState struct {
	Since  time.Time     `json:"since,omitzero"` // an evaluation that began earlier proves nothing
	Latest []CheckResult `json:"latest,omitempty"`
	Issues []HealthIssue `json:"issues,omitempty"` // what Latest has against going on, less what is waived
	// Failure sums up Issues. A check that fails is past its grace period at once.
	Failure PendingFailure `json:"failure,omitzero"`
	Waived  []HealthIssue  `json:"waived,omitempty"`
}

// issues returns what the result has against going on. No answer has a key of its own, so that waiving it hides no later failure.
func (r CheckResult) issues() (issues []HealthIssue) {
	switch r.Outcome {
	case CheckPassed:
		return nil
	case CheckFailed:
		for _, f := range r.Failures {
			issues = append(issues, HealthIssue{Key: "check " + r.Check + " fails for " + f.Key, Message: "the check " + r.Check + " fails: " + f.Message})
		}
		if issues == nil {
			return []HealthIssue{{Key: "check " + r.Check + " fails", Message: "the check " + r.Check + " fails: " + r.Message}}
		}
		return issues
	}
	return []HealthIssue{{Key: "check " + r.Check + " is unknown", Message: "the check " + r.Check + " has no result: " + r.Message}}
}

// restart forgets every result, and keeps the waivers.
func (s *CheckState) restart(now time.Time) { *s = CheckState{Since: now, Waived: s.Waived} }

func (s *CheckState) latest(check string) (CheckResult, bool) {
	if i := slices.IndexFunc(s.Latest, func(r CheckResult) bool { return r.Check == check }); i >= 0 {
		return s.Latest[i], true
	}
	return CheckResult{}, false
}

// keep stores new results, and drops those of checks that no longer apply.
func (s *CheckState) keep(checks []TeamCheck, results []CheckResult) {
	fresh := CheckState{Latest: slices.Concat(results, s.Latest)}
	s.Latest = nil
	for _, c := range checks {
		if r, found := fresh.latest(c.Name); found {
			s.Latest = append(s.Latest, r)
		}
	}
}

// judge works out the issues from the latest results.
func (s *CheckState) judge() {
	var at time.Time
	grace := unknownGrace
	s.Issues = nil
	for _, r := range s.Latest {
		issues := slices.DeleteFunc(r.issues(), func(issue HealthIssue) bool {
			return slices.ContainsFunc(s.Waived, func(waived HealthIssue) bool { return waived.Key == issue.Key })
		})
		if len(issues) == 0 {
			continue
		}
		if s.Issues, at = append(s.Issues, issues...), latest(at, r.At); r.Outcome == CheckFailed {
			grace = 0
		}
	}
	if len(s.Issues) == 0 {
		s.Failure = PendingFailure{}
		return
	}
	s.Failure.record(describeIssues(s.Issues), grace, at)
}

func (s *CheckState) waive(issues []HealthIssue) {
	s.Waived = distinct(slices.Concat(s.Waived, issues))
	s.judge()
}

// due returns a call for each check whose result is missing, from before since, or older than its lifetime.
func (s *CheckState) due(checks []TeamCheck, lifetime func(TeamCheck) time.Duration, since, now time.Time) (calls []CheckCall) {
	if since.After(now) { // the clock was set back
		since = now
	}
	for _, c := range checks {
		last, found := s.latest(c.Name)
		stands := lifetime(c)
		if found && last.Outcome == CheckUnknown {
			stands = min(stands, unknownRetry)
		}
		if !found || last.At.Before(since) || now.Sub(last.At).Abs() >= stands {
			calls = append(calls, CheckCall{TeamCheck: c, NotBefore: latest(since, now.Add(time.Millisecond-min(stands, c.Interval)))})
		}
	}
	return calls
}

// about names the cluster in each call. A label that has been removed since the request keeps its old value.
func about(calls []CheckCall, cluster string, requested, current map[string]string) []CheckCall {
	labels := map[string]string{}
	maps.Copy(labels, requested)
	maps.Copy(labels, current)
	for i := range calls {
		calls[i].Cluster, calls[i].Labels = cluster, labels
	}
	return calls
}

// CheckSummary counts the kept results of one check, for one upgrade and its soak.
type CheckSummary struct {
	UpgradeID               string
	Passed, Failed, Unknown int
	Last                    CheckResult
}

// CheckRecord is a stored result.
type CheckRecord struct {
	CheckResult
	Soak bool // it is from the soak after the upgrade
}

// CheckHistory is what a chart of one check shows.
type CheckHistory struct {
	CheckSummary
	// Points are in order. If there are more results than MaxCheckPoints, each point is the worst of several.
	Points []CheckRecord
}

// MaxCheckPoints is the most points that a CheckHistory has.
const MaxCheckPoints = 120

// passLifetime is how long a pass can release a write. It leaves time for the slowest check, and for reading the cluster again.
const passLifetime = 90 * time.Second

// HeldByCheck reports whether a team's check holds the upgrade's next write.
func (u *Upgrade) HeldByCheck() bool { return len(u.Checks.Issues) > 0 && !u.State.Final() }

// DueChecks returns the checks that must run before the next write is judged again.
func (u *Upgrade) DueChecks(now time.Time) []CheckCall {
	lifetime := func(TeamCheck) time.Duration { return passLifetime }
	if u.HeldByCheck() {
		lifetime = func(c TeamCheck) time.Duration { return min(c.Interval, passLifetime) }
	}
	calls := u.Checks.due(u.Constraints.Checks, lifetime, u.Checks.Since, now)
	for i := range calls { // a shared result must not be about to expire
		calls[i].NotBefore = latest(calls[i].NotBefore, now.Add(-unknownRetry))
	}
	return about(calls, u.ClusterName, u.Scheduling.Labels, u.Constraints.Labels)
}

// RecordChecks records the results that DueChecks asked for. The next Advance judges them, so that a hold and its status come together.
func (u *Upgrade) RecordChecks(results []CheckResult) {
	if u.NeedsReconcile() {
		u.Checks.keep(u.Constraints.Checks, results)
	}
}

// atChecks reports whether the team's checks decide the step now. They come after preflight, which can be slow, so that a pass is fresh.
// Once they hold a write, they go on until they pass, whatever else has come to delay it.
func (u *Upgrade) atChecks(seen Observation, now time.Time) bool {
	write := u.Progress[u.Current()].Write
	if seen.Verdict != NotStarted || u.State == Paused || write == WriteAccepted || write == WriteAsked || u.InEtcdHandOff() {
		return false
	}
	return u.HeldByCheck() || u.approved(now) && u.Delay(now).Why == "" && u.preflightPassed(now)
}

// holdForChecks turns an observation of a step that is ready into one that waits for the team's checks.
// An upgrade that has written nothing gives up its slot, or a dead Prometheus would hold up the clusters that it does not check.
func (u *Upgrade) holdForChecks(seen Observation) Observation {
	if !u.Written() {
		u.StartedAt = time.Time{}
	}
	seen.Verdict, seen.Issues, seen.Failing = Waiting, u.Checks.Issues, u.Checks.Failure.PastGrace
	seen.Summary = "Waiting to write to " + u.Plan.Steps[u.Current()].Object.String() + ", since " + u.Checks.Failure.Message
	return seen
}

// SoakChecks returns the checks that are due for an upgraded member: after its upgrade, at each one's interval, and at the end of the soak.
func (r *Rollout) SoakChecks(m *Member, checks []TeamCheck, labels map[string]string, now time.Time) []CheckCall {
	since := cmp.Or(m.Checks.Since, now)
	if wave := r.Waves[m.Wave]; !wave.SoakFrom.IsZero() && !now.Before(wave.SoakEnd()) {
		since = latest(since, wave.SoakEnd())
	}
	return about(m.Checks.due(checks, func(c TeamCheck) time.Duration { return c.Interval }, since, now), m.ClusterName, m.Labels, labels)
}

// RecordChecks records the results that SoakChecks asked for at the given time. What was waived for the upgrade stays waived.
func (m *Member) RecordChecks(checks []TeamCheck, results []CheckResult, at time.Time) {
	m.Checks.Since, m.Checks.Waived = cmp.Or(m.Checks.Since, at), distinct(slices.Concat(m.Checks.Waived, m.Upgrade.Checks.Waived))
	m.Checks.keep(checks, results)
	m.Checks.judge()
}

// CheckIssues returns what the team's checks have against the member, in its soak or before a write.
func (m *Member) CheckIssues() []HealthIssue {
	switch {
	case !m.TakesPart():
		return nil
	case m.upgraded():
		return m.Checks.Issues
	case m.Upgrade.State.Final():
		return nil
	}
	return m.Upgrade.Checks.Issues
}
