package fleet

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// HeldByChecks returns the members that a team's check has something against.
func (r *Rollout) HeldByChecks() []*Member {
	if r.State.Final() {
		return nil
	}
	return r.where(func(m *Member) bool { return len(m.CheckIssues()) > 0 })
}

// IssuesHash identifies what the team's checks have against the rollout, so that a waiver covers only what the approver saw.
func (r *Rollout) IssuesHash() string {
	var keys []string
	for _, m := range r.HeldByChecks() {
		keys = append(keys, m.ClusterID+" "+Progress{Issues: m.CheckIssues()}.IssuesHash())
	}
	return keyOf("", strings.Join(keys, "\n"))
}

// MayWaive reports whether a person may waive the rollout's checks.
func (r *Rollout) MayWaive(by account.User) bool {
	return by.Role.Includes(account.Approver) && r.CheckRoleAtRequest(by) == nil && r.Policy.MayApprove(by, r.Requester, nil)
}

// waived returns the members that a waiver is for: the one that it names, or else all that are held.
func (r *Rollout) waived(d Decision) []*Member {
	return slices.DeleteFunc(r.HeldByChecks(), func(m *Member) bool { return d.ClusterID != "" && m.ClusterID != d.ClusterID })
}

func (r *Rollout) checkWaiver(d Decision) error {
	switch {
	case !r.Policy.MayApprove(d.By, r.Requester, nil):
		return fault.Errorf(fault.Forbidden, "you requested this rollout, so someone else must waive its checks")
	case d.Reason == "":
		return fault.Errorf(fault.Invalid, "a waiver needs a reason")
	case d.IssuesHash != "" && input.Keyword(d.IssuesHash) != r.IssuesHash():
		return fault.Errorf(fault.Conflict, "the checks' results have changed since you read them: read them again")
	case len(r.waived(d)) == 0:
		return fault.Errorf(fault.Conflict, "no check holds a cluster with the ID %q in this rollout", display.Sanitize(d.ClusterID))
	}
	return nil
}

// waive lets the members past what their checks have against them. It returns those whose upgrades must be waived too, and the audit message.
func (r *Rollout) waive(d Decision) (upgrading []*Member, message string) {
	members := r.waived(d)
	var issues []HealthIssue
	for _, m := range members {
		if issues = append(issues, m.CheckIssues()...); m.upgraded() {
			m.Checks.waive(m.Checks.Issues)
		} else {
			upgrading = append(upgrading, m)
		}
	}
	if r.State == NeedsAttention {
		r.State = Running
	}
	return upgrading, fmt.Sprintf("Waived for %s [%s]", listClusters(members), describeIssues(distinct(issues)))
}
