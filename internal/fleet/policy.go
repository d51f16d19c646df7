package fleet

import (
	"cmp"
	"fmt"
	"time"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/selector"
)

// Policy is an approval policy. The zero value is the default.
type Policy struct {
	Approvals       int           `json:"approvals,omitempty"` // the number of distinct approvers; zero means one
	NoSelf          bool          `json:"noSelf,omitempty"`    // not even an admin may approve their own request
	Lifetime        time.Duration `json:"lifetime,omitempty"`  // how long an approval is valid; zero means the default
	CappedByDefault bool          `json:"usual,omitempty"`     // an approval expires after Lifetime or the default lifetime, whichever is shorter
}

// And combines two policies, taking the stricter value of each field.
func (p Policy) And(q Policy) Policy {
	both := p.combine(q)
	both.CappedByDefault = both.Lifetime > 0 && (p.CappedByDefault || q.CappedByDefault || p.Lifetime == 0 || q.Lifetime == 0)
	return both
}

// combine merges two config rules that match one cluster. Unlike And, it ignores an unset lifetime instead of treating it as the default.
func (p Policy) combine(q Policy) Policy {
	return Policy{Approvals: max(p.Approvals, q.Approvals), NoSelf: p.NoSelf || q.NoSelf, Lifetime: min(cmp.Or(p.Lifetime, q.Lifetime), cmp.Or(q.Lifetime, p.Lifetime))}
}

// RequiredApprovals returns how many people must approve.
func (p Policy) RequiredApprovals() int { return max(p.Approvals, 1) }

// ValidApprovals returns the approvals that are valid now for a stage of a plan. The policy may have become stricter since they were given.
func (p Policy) ValidApprovals(approvals []Approval, stage Stage, hash string, now time.Time) (valid []Approval) {
	for _, a := range approvals {
		fresh := now.Before(a.ExpiresAt) && (p.Lifetime == 0 || now.Sub(a.At) < p.Lifetime)
		if a.Stage == stage && a.PlanHash == hash && fresh && (!a.Self || !p.NoSelf) && !HasApproved(valid, a.Approver()) {
			valid = append(valid, a)
		}
	}
	return valid
}

// expiry returns when an approval given now expires.
func (p Policy) expiry(now, byDefault time.Time) time.Time {
	if own := now.Add(p.Lifetime); p.Lifetime > 0 && (!p.CappedByDefault || own.Before(byDefault)) {
		return own
	}
	return byDefault
}

// checkApprover refuses a user whose approval would not count.
func (p Policy) checkApprover(d Decision, requester account.User, noun string, given []Approval) error {
	switch own := d.By.ID == requester.ID; {
	case own && p.NoSelf:
		return fault.Errorf(fault.Forbidden, "you requested this %s, and its approval policy lets nobody approve their own", noun)
	case own && d.By.Role != account.Admin:
		return fault.Errorf(fault.Forbidden, "you requested this %s, so someone else must approve it", noun)
	case own && d.Reason == "":
		return fault.Errorf(fault.Forbidden, "you requested this %s: have someone else approve it, or give a reason to approve it yourself", noun)
	case len(given) >= p.RequiredApprovals(): // approvals expired and the clock was then set back; allow a repeat, or the wait could never end
	case HasApproved(given, d.By):
		return fault.Errorf(fault.Conflict, "you have already approved this %s: it takes %d different people", noun, p.RequiredApprovals())
	}
	return nil
}

// waitingStatus returns the status of a request that needs more approvals.
func (p Policy) waitingStatus(given int, requester account.User, what string) string {
	if p.RequiredApprovals() == 1 {
		return fmt.Sprintf("Waiting for someone other than %s to approve %s", requester.Name, what)
	}
	return fmt.Sprintf("Waiting for %d people other than %s to approve %s, with %s so far", p.RequiredApprovals(), requester.Name, what, display.Count(given, "approval"))
}

// PolicyRule is a policy for the clusters that a selector picks.
type PolicyRule struct {
	Selector selector.Selector
	Policy
}

// DefaultMaxRunning is how many upgrades may be under way at once.
const DefaultMaxRunning = 50

// Rules are the config file's settings for upgrades. The zero value restricts nothing.
type Rules struct {
	Catalog      Catalog
	Calendar     Calendar
	Policies     []PolicyRule
	ManagedBy    ManagedBy
	Checks       []TeamCheck
	Repositories Repositories
	Addons       AddonCatalog
	MaxRunning   int // zero means no limit
}

// PolicyFor returns the strictest of the policies that match.
func (r Rules) PolicyFor(labels map[string]string) (p Policy) {
	for _, rule := range r.Policies {
		if rule.Selector.Matches(labels) {
			p = p.combine(rule.Policy)
		}
	}
	return p
}

// checkRoleAtRequest refuses an approver whose role did not cover the cluster's labels at request time. Older requests have nil labels, and pass.
func checkRoleAtRequest(by account.User, cluster string, requested map[string]string) error {
	if requested == nil || by.Clusters(account.Approver).Matches(requested) {
		return nil
	}
	return fault.Errorf(fault.Forbidden, "your role did not cover %s when this was requested, and its labels at that time still apply: ask an approver whose role covers those, or have it requested again", cluster)
}

// CheckRoleAtRequest refuses an approver whose role did not cover the cluster when the upgrade was requested.
func (u *Upgrade) CheckRoleAtRequest(by account.User) error {
	return checkRoleAtRequest(by, u.ClusterName, u.Scheduling.Labels)
}

// CheckRoleAtRequest refuses an approver whose role did not cover every cluster when the rollout was requested.
func (r *Rollout) CheckRoleAtRequest(by account.User) error {
	for _, m := range r.Members {
		if err := checkRoleAtRequest(by, m.ClusterName, m.Labels); err != nil {
			return err
		}
	}
	return nil
}

// TightenPolicy adds the policy for a member's current labels to the rollout's. The first call also records those labels.
func (r *Rollout) TightenPolicy(m *Member, labels map[string]string, rules Rules) {
	r.Policy, m.Labels = r.Policy.And(rules.PolicyFor(labels)), requestLabels(m.Labels, labels)
}

// requestLabels returns the recorded labels, or else the present ones. It never returns nil, which means "not recorded".
func requestLabels(recorded, present map[string]string) map[string]string {
	switch {
	case recorded != nil:
		return recorded
	case present != nil:
		return present
	}
	return map[string]string{}
}
