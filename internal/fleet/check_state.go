package fleet

import (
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
