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
	Key     string `json:"key"`     // the same for as long as it is the same trouble
	Message string `json:"message"` // a clause that names the object, as in "Node w-2 is not ready"
	// Machine is the one behind the Node, if there is one. On bare metal its successor gets a Node of the same name.
	Machine string `json:"machine,omitempty"`
}

// NodeIssue returns an issue of a Node. It has one key, whether the Node reports it or its Machine.
func NodeIssue(node, what string) HealthIssue {
	return HealthIssue{Key: NodeKey(node), Message: "Node " + display.Sanitize(node) + " " + what}
}

// NodeKey is the key of a Node's own issue.
func NodeKey(node string) string { return "Node " + node }

// CNIKey is the key of an issue of the CNI's agent on a Node.
func CNIKey(node string) string { return "CNI on Node " + node }

// Waiver is an approver's word that some health issues shall not hold an upgrade.
type Waiver struct {
	By     string        `json:"by"`
	Reason string        `json:"reason"`
	At     time.Time     `json:"at"`
	Issues []HealthIssue `json:"issues"`
}

// Unhealthy returns the observation of a step that only health issues hold, so that an approver may waive them.
func Unhealthy(awaited string, issues []HealthIssue) Observation {
	seen := Waiting.Because("Waiting for %s: %s", awaited, describeIssues(issues))
	seen.Issues = issues
	return seen
}

func describeIssues(issues []HealthIssue) string {
	messages := make([]string, len(issues))
	for i, issue := range issues {
		messages[i] = issue.Message
	}
	return display.ListNames(messages)
}

// DescribeTolerated completes the sentence of a step that is done, with the issues that did not hold it.
func DescribeTolerated(issues []HealthIssue) string {
	if len(issues) == 0 {
		return ""
	}
	return ". Still so, as before the upgrade or as waived: " + describeIssues(distinct(issues))
}

// IgnoresNode reports whether a Node comes or goes beside the step, as under an autoscaler. To wait for those could be to wait for ever.
func (s Step) IgnoresNode(n Node) bool {
	return n.Leaving || !s.NewestNode.IsZero() && n.Created.After(s.NewestNode)
}

// Untolerated returns the issues that hold the step: those that were neither there before the first write, nor waived.
func (s Step) Untolerated(issues []HealthIssue) []HealthIssue {
	return slices.DeleteFunc(distinct(issues), func(issue HealthIssue) bool { return s.ToleratedKeys[issue.Key] })
}

// distinct keeps the first issue of each key, since a Node and its Machine report the same trouble.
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

// Tolerating returns the step with the issues that do not hold it. The machines are those behind the keys now:
// an issue that was recorded of another is not the same trouble.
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

// IssuesHash identifies the issues that hold the step, so that a waiver covers only those that were read.
func (p Progress) IssuesHash() string {
	keys := make([]string, len(p.Issues))
	for i, issue := range p.Issues {
		keys[i] = issue.Key
	}
	slices.Sort(keys)
	return keyOf("", strings.Join(keys, "\n"))
}

func (u *Upgrade) waivable() bool {
	return u.NeedsReconcile() && u.UnobservedSince.IsZero() && len(u.Progress[u.Current()].Issues) > 0
}

// checkWaiver holds a waiver to the rules of an approval.
func (u *Upgrade) checkWaiver(d Decision) error {
	switch {
	case u.ownRequest(d.By):
		return fault.Errorf(fault.Forbidden, "you requested this upgrade, so someone else must waive its health issues")
	case d.Reason == "":
		return fault.Errorf(fault.Invalid, "a waiver needs a reason")
	case d.IssuesHash != "" && input.Keyword(d.IssuesHash) != u.Progress[u.Current()].IssuesHash():
		return fault.Errorf(fault.Conflict, "the health issues have changed since you read them: read them again")
	}
	return nil
}

// waive returns what the audit trail should say.
func (u *Upgrade) waive(d Decision, now time.Time) string {
	p := &u.Progress[u.Current()]
	message := fmt.Sprintf("Waived %s [%s]", display.Count(len(p.Issues), "health issue"), describeIssues(p.Issues))
	if d.By.ID == u.Requester.ID {
		message += " of their own request"
	}
	u.Preflight.Waivers = append(u.Preflight.Waivers, Waiver{By: d.By.Name, Reason: d.Reason, At: now, Issues: p.Issues})
	if p.Issues, p.Diagnoses = nil, nil; u.State != Paused {
		u.run(now)
	}
	return message
}
