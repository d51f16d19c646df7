package fleet

import (
	"slices"
	"strings"
	"time"
)

// Ailments returns what a soak looks for in a cluster that has just answered.
func Ailments(report Report, nodes []Node, cni Observation) (found []HealthIssue) {
	var f findings
	f.nodes(report, nodes)
	f.utilities(report.Utilities)
	for _, each := range f.list {
		found = append(found, HealthIssue{string(each.Check) + " " + each.Subject, strings.TrimPrefix(each.Message, healthCheck)})
	}
	if cni.Verdict == Waiting {
		found = append(found, HealthIssue{"cni", "the CNI is not healthy: " + strings.TrimPrefix(cni.Summary, "Waiting for ")})
	}
	return found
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
	if i := slices.IndexFunc(ailments, func(a HealthIssue) bool { return !slices.Contains(m.Baseline, a.Key) }); i >= 0 {
		m.Ailing.note(ailments[i].Message, patience, at)
	} else {
		m.Ailing = Setback{}
	}
}
