package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// nodesUnread is the key of Nodes that could not be listed. No baseline excuses that, or a soak could pass without having seen one.
const nodesUnread = "nodes cannot be read"

const unanswered = "unreachable"

// UnreachableIssues is all that a soak finds of a cluster that does not answer.
func UnreachableIssues(cause error) []HealthIssue {
	return []HealthIssue{{Key: unanswered, Message: "it does not answer: " + fault.MessageOf(cause)}}
}

// SoakIssues returns what a soak looks for in a cluster that has just answered. Each object counts by itself, so one that was down excuses no other.
func SoakIssues(report Report, nodes []Node, cni Observation) (found []HealthIssue) {
	add := func(key, message string) { found = append(found, HealthIssue{Key: key, Message: message}) }
	if report.NodesProblem != "" {
		add(nodesUnread, "the Nodes cannot be read: "+report.NodesProblem)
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

// issues has one for each Deployment that lacks a pod, and a second for one that has none.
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

// SetBaseline keeps what ails the cluster before its first hop, so that the soak does not blame the upgrade for it.
func (m *Member) SetBaseline(ailments []HealthIssue) {
	m.Baseline = []string{}
	for _, a := range ailments {
		if a.Key != nodesUnread {
			m.Baseline = append(m.Baseline, a.Key)
		}
	}
}

// RecordProbe records a look that began at a time. Each new ailment gets patience of its own, since a Node that has just been added is not ready either.
func (m *Member) RecordProbe(ailments []HealthIssue, patience time.Duration, at time.Time) {
	firstSeen := map[string]time.Time{}
	if slices.ContainsFunc(ailments, func(a HealthIssue) bool { return a.Key == nodesUnread || a.Key == unanswered }) {
		maps.Copy(firstSeen, m.FirstSeen) // what could not be seen has not recovered
	}
	var oldest PendingFailure
	for _, a := range ailments {
		if slices.Contains(m.Baseline, a.Key) {
			continue
		}
		own := PendingFailure{Since: m.FirstSeen[a.Key]}
		own.note(a.Message, patience, at)
		if firstSeen[a.Key] = own.Since; oldest.Message == "" || own.Since.Before(oldest.Since) {
			oldest = own
		}
	}
	if m.ProbedAt, m.Unhealthy, m.FirstSeen = at, oldest, firstSeen; oldest.Message == "" {
		m.SetBaseline(ailments) // what has recovered has no excuse if it fails again
	}
}
