package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// nodesUnreadKey marks a failure to list Nodes. It never enters a baseline, or a soak could pass without reading any Node.
const nodesUnreadKey = "nodes cannot be read"

const unreachableKey = "unreachable"

// UnreachableIssues returns the single health issue of a cluster that cannot be reached.
func UnreachableIssues(cause error) []HealthIssue {
	return []HealthIssue{{Key: unreachableKey, Message: "its API server cannot be reached: " + fault.MessageOf(cause)}}
}

// SoakIssues returns the health issues that a soak checks for. Each object has its own key, so an old failure cannot hide a new one.
func SoakIssues(report Report, nodes []Node, cni Observation) (found []HealthIssue) {
	add := func(key, message string) { found = append(found, HealthIssue{Key: key, Message: message}) }
	if report.NodesProblem != "" {
		add(nodesUnreadKey, "the Nodes cannot be read: "+report.NodesProblem)
	}
	down := map[string]bool{}
	for _, n := range nodes {
		if !n.Ready && !n.Leaving {
			add("nodes "+n.Name, "a Node is not ready: "+display.Sanitize(n.Name))
			down[NodeKey(n.Name)] = true
		}
	}
	for _, u := range report.Utilities {
		found = append(found, u.issues()...)
	}
	if cni.Verdict == Waiting && len(cni.Issues) == 0 {
		add("cni", "the CNI cannot be read: "+cni.Summary)
	}
	for _, issue := range cni.Issues {
		if !down[issue.Key] {
			add("cni "+issue.Key, "the CNI is not healthy: "+issue.Message)
		}
	}
	return found
}

// issues returns one issue for each Deployment that lacks a pod, and a second if it has no pod at all.
func (u Utility) issues() (found []HealthIssue) {
	add := func(key, format string, args ...any) {
		found = append(found, HealthIssue{Key: "utility " + u.Namespace + key, Message: fmt.Sprintf(format, args...)})
	}
	switch {
	case u.Problem != "":
		add(" cannot be read", "the Deployments in namespace %s cannot be read: %s", u.Namespace, u.Problem)
	case u.Deployments == 0:
		add("", "there is no Deployment in namespace %s", u.Namespace)
	}
	for _, deployment := range u.NotReady {
		name, pods, _ := strings.Cut(deployment, " (")
		add("/"+name, "a Deployment is not ready in namespace %s: %s", u.Namespace, deployment)
		if strings.HasPrefix(pods, "0 ") {
			add("/"+name+" down", "a Deployment is down in namespace %s: %s", u.Namespace, deployment)
		}
	}
	return found
}

// SetBaseline records the cluster's health issues before its first hop, so that the soak does not blame the upgrade for them.
func (m *Member) SetBaseline(issues []HealthIssue) {
	m.Baseline = []string{}
	for _, a := range issues {
		if a.Key != nodesUnreadKey {
			m.Baseline = append(m.Baseline, a.Key)
		}
	}
}

// RecordProbe records a health probe that began at the given time.
// Each new issue gets its own grace period, since a newly added Node is briefly not ready.
func (m *Member) RecordProbe(issues []HealthIssue, grace time.Duration, at time.Time) {
	firstSeen := map[string]time.Time{}
	if slices.ContainsFunc(issues, func(a HealthIssue) bool { return a.Key == nodesUnreadKey || a.Key == unreachableKey }) {
		maps.Copy(firstSeen, m.FirstSeen) // a failed read does not show that earlier issues have cleared
	}
	var oldest PendingFailure
	for _, a := range issues {
		if slices.Contains(m.Baseline, a.Key) {
			continue
		}
		failure := PendingFailure{Since: m.FirstSeen[a.Key]}
		failure.record(a.Message, grace, at)
		if firstSeen[a.Key] = failure.Since; oldest.Message == "" || failure.Since.Before(oldest.Since) {
			oldest = failure
		}
	}
	if m.ProbedAt, m.Unhealthy, m.FirstSeen = at, oldest, firstSeen; oldest.Message == "" {
		m.SetBaseline(issues) // an issue that has cleared leaves the baseline, so it counts if it returns
	}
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
