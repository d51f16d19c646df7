package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// HealthIssue is something that is wrong with one object of a cluster right now.
type HealthIssue struct {
	Key     string `json:"key"`     // stable for as long as the same problem lasts
	Message string `json:"message"` // a clause that names the object, as in "Node w-2 is not ready"
	// Machine is the Node's Machine, if any. On bare metal, a replacement Machine gets a Node with the same name.
	Machine string `json:"machine,omitempty"`
}

// NodeIssue returns a Node's health issue. The key is the same whether the Node or its Machine reports it.
func NodeIssue(node, what string) HealthIssue {
	return HealthIssue{Key: NodeKey(node), Message: "Node " + display.Sanitize(node) + " " + what}
}

// NodeKey is the key of a Node's own issue.
func NodeKey(node string) string { return "Node " + node }

// CNIKey is the key of an issue of the CNI's agent on a Node.
func CNIKey(node string) string { return "CNI on Node " + node }

// Waiver is an approver's decision that some health issues must not block an upgrade.
type Waiver struct {
	By     string        `json:"by"`
	Reason string        `json:"reason"`
	At     time.Time     `json:"at"`
	Issues []HealthIssue `json:"issues"`
}

// Unhealthy returns the observation for a step that only health issues block. An approver may waive them.
func Unhealthy(awaited string, issues []HealthIssue) Observation {
	seen := Waiting.Because("Waiting for %s: %s", awaited, describeIssues(issues))
	seen.Issues = issues
	return seen
}

func describeIssues(issues []HealthIssue) string {
	return display.ListNames(display.Strings(issues, func(issue HealthIssue) string { return issue.Message }))
}

// DescribeTolerated returns an extra sentence for a finished step's summary, which lists the tolerated issues.
func DescribeTolerated(issues []HealthIssue) string {
	if len(issues) == 0 {
		return ""
	}
	return ". Still unhealthy, as before the upgrade or as waived: " + describeIssues(distinct(issues))
}

// IgnoresNode reports whether a Node is being added or removed independently of the step, as by an autoscaler. Waiting for such Nodes might never end.
func (s Step) IgnoresNode(n Node) bool {
	return n.Leaving || !s.NewestNode.IsZero() && n.Created.After(s.NewestNode)
}

// Untolerated returns the issues that block the step: those that are neither in the baseline nor waived.
func (s Step) Untolerated(issues []HealthIssue) []HealthIssue {
	return slices.DeleteFunc(distinct(issues), func(issue HealthIssue) bool { return s.ToleratedKeys[issue.Key] })
}

// distinct keeps the first issue for each key, since a Node and its Machine report the same problem.
func distinct(issues []HealthIssue) (kept []HealthIssue) {
	seen := make(map[string]bool, len(issues))
	for _, issue := range issues {
		if !seen[issue.Key] {
			kept, seen[issue.Key] = append(kept, issue), true
		}
	}
	return kept
}

// tolerated returns the issues of the baseline and of every waiver.
func (p Preflight) tolerated() []HealthIssue {
	issues := slices.Clone(p.Baseline)
	for _, w := range p.Waivers {
		issues = append(issues, w.Issues...)
	}
	return issues
}

// Tolerating returns the step with the given issues tolerated. Machines maps issue keys to their current Machine:
// an issue that was recorded for a different Machine is no longer tolerated.
func (s Step) Tolerating(issues []HealthIssue, machines map[string]string) Step {
	s.ToleratedIssues, s.ToleratedKeys = issues, nil
	if len(issues) > 0 {
		s.ToleratedKeys = make(map[string]bool, len(issues))
	}
	for _, issue := range issues {
		if now := machines[issue.Key]; now == "" || issue.Machine == "" || issue.Machine == now {
			s.ToleratedKeys[issue.Key] = true
		}
	}
	return s
}

// IssuesHash identifies the blocking issues, so that a waiver covers only those that the approver saw.
func (p Progress) IssuesHash() string {
	keys := display.Strings(p.Issues, func(issue HealthIssue) string { return issue.Key })
	slices.Sort(keys)
	return keyOf("", strings.Join(keys, "\n"))
}

func (u *Upgrade) waivable() bool {
	return u.NeedsReconcile() && u.UnobservedSince.IsZero() && len(u.Progress[u.Current()].Issues) > 0
}

// checkWaiver applies the rules for approvers to a waiver.
func (u *Upgrade) checkWaiver(d Decision) error {
	switch {
	case u.forbiddenSelfApproval(d.By):
		return fault.Errorf(fault.Forbidden, "you requested this upgrade, so someone else must waive its health issues")
	case d.Reason == "":
		return fault.Errorf(fault.Invalid, "a waiver needs a reason")
	case d.IssuesHash != "" && input.Keyword(d.IssuesHash) != u.Progress[u.Current()].IssuesHash():
		return fault.Errorf(fault.Conflict, "the health issues have changed since you read them: read them again")
	}
	return nil
}

// waive records a waiver of the current step's issues, and returns the audit message.
func (u *Upgrade) waive(d Decision, now time.Time) string {
	p := &u.Progress[u.Current()]
	message := fmt.Sprintf("Waived %s [%s]", display.Count(len(p.Issues), "health issue"), describeIssues(p.Issues))
	if d.By.ID == u.Requester.ID {
		message += " of their own request"
	}
	u.Preflight.Waivers = append(u.Preflight.Waivers, Waiver{By: d.By.Name, Reason: d.Reason, At: now, Issues: p.Issues})
	if u.HeldByCheck() {
		u.Checks.waive(p.Issues)
	}
	if p.Issues, p.Diagnoses = nil, nil; u.State != Paused {
		u.run(now)
	}
	return message
}
