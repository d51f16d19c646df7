package fleet

import (
	"slices"
	"strings"
	"time"
)

// In a baseline, these keys stand for all the Nodes and for all of the CNI, of which nothing more is known.
const (
	allNodes = string(CheckNodes) + " "
	allCNI   = "cni"
)

// Ailments returns what a soak looks for in a cluster that has just answered. Each object counts by itself, so one that was down excuses no other.
func Ailments(report Report, nodes []Node, cni Observation) (found []HealthIssue) {
	down := map[string]bool{}
	for _, n := range nodes {
		if !n.Ready && !n.Leaving {
			found, down[NodeKey(n.Name)] = append(found, HealthIssue{Key: allNodes + n.Name, Message: "a Node is not ready: " + Quote(n.Name)}), true
		}
	}
	var f findings
	f.nodes(report, nil) // which only says if they could not be read
	f.utilities(report.Utilities)
	for _, each := range f.list {
		found = append(found, HealthIssue{Key: string(each.Check) + " " + each.Subject, Message: strings.TrimPrefix(each.Message, healthCheck)})
	}
	if cni.Verdict == Waiting && len(cni.Issues) == 0 {
		found = append(found, HealthIssue{Key: allCNI, Message: "the CNI cannot be read: " + cni.Summary})
	}
	for _, issue := range cni.Issues {
		if !down[issue.Key] {
			found = append(found, HealthIssue{Key: allCNI + " " + issue.Key, Message: "the CNI is not healthy: " + issue.Message})
		}
	}
	return found
}

// isNew reports whether the baseline has no excuse for an ailment.
func (m *Member) isNew(a HealthIssue) bool {
	return !slices.ContainsFunc(m.Baseline, func(key string) bool {
		return key == a.Key || (key == allNodes || key == allCNI) && strings.HasPrefix(a.Key, key)
	})
}

// SetBaseline keeps what ails the cluster before its first hop, so that the soak does not blame the upgrade for it.
func (m *Member) SetBaseline(ailments []HealthIssue) {
	m.Baseline = []string{}
	for _, a := range ailments {
		m.Baseline = append(m.Baseline, a.Key)
	}
}

// Probed records a look that began at a time. A new ailment gets patience, since a Node that has just been added is not ready either.
func (m *Member) Probed(ailments []HealthIssue, patience time.Duration, at time.Time) {
	m.ProbedAt = at
	if i := slices.IndexFunc(ailments, m.isNew); i >= 0 {
		m.Ailing.note(ailments[i].Message, patience, at)
	} else {
		m.Ailing = Setback{}
	}
}
