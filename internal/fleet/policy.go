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

// Policy is what it takes to approve. The zero Policy is the default.
type Policy struct {
	Approvals int           `json:"approvals,omitempty"` // by how many people; zero means one
	NoSelf    bool          `json:"noSelf,omitempty"`    // not even an admin may approve their own request
	Lifetime  time.Duration `json:"lifetime,omitempty"`  // from the approval on; zero means the default
	Usual     bool          `json:"usual,omitempty"`     // the default lifetime holds too, whichever ends first
}

// And returns the stricter of two policies, point by point.
func (p Policy) And(q Policy) Policy {
	both := p.with(q)
	both.Usual = both.Lifetime > 0 && (p.Usual || q.Usual || p.Lifetime == 0 || q.Lifetime == 0)
	return both
}

// with is And for two rules on one cluster, where a rule that names no lifetime says nothing of it.
func (p Policy) with(q Policy) Policy {
	return Policy{Approvals: max(p.Approvals, q.Approvals), NoSelf: p.NoSelf || q.NoSelf, Lifetime: min(cmp.Or(p.Lifetime, q.Lifetime), cmp.Or(q.Lifetime, p.Lifetime))}
}

// Needs returns how many people must approve.
func (p Policy) Needs() int { return max(p.Approvals, 1) }

// Counted returns the approvals that cover a stage of a plan right now. The policy may have grown stricter since they were given.
func (p Policy) Counted(approvals []Approval, stage Stage, hash string, now time.Time) (valid []Approval) {
	for _, a := range approvals {
		fresh := now.Before(a.ExpiresAt) && (p.Lifetime == 0 || now.Sub(a.At) < p.Lifetime)
		if a.Stage == stage && a.PlanHash == hash && fresh && (!a.Self || !p.NoSelf) && !HasApproved(valid, a.Approver()) {
			valid = append(valid, a)
		}
	}
	return valid
}

// expiry takes the policy's lifetime if it has one, and otherwise the time that is given.
func (p Policy) expiry(now, byDefault time.Time) time.Time {
	if own := now.Add(p.Lifetime); p.Lifetime > 0 && (!p.Usual || own.Before(byDefault)) {
		return own
	}
	return byDefault
}

// checkApprover refuses a person whose approval would not count beside those given.
func (p Policy) checkApprover(d Decision, requester account.User, noun string, given []Approval) error {
	switch own := d.By.ID == requester.ID; {
	case own && p.NoSelf:
		return fault.Errorf(fault.Forbidden, "you requested this %s, and its approval policy lets nobody approve their own", noun)
	case own && d.By.Role != account.Admin:
		return fault.Errorf(fault.Forbidden, "you requested this %s, so someone else must approve it", noun)
	case own && d.Reason == "":
		return fault.Errorf(fault.Forbidden, "you requested this %s: have someone else approve it, or give a reason to approve it yourself", noun)
	case len(given) >= p.Needs(): // they had expired, and the clock was then set back. Someone must be able to end the wait
	case HasApproved(given, d.By):
		return fault.Errorf(fault.Conflict, "you have already approved this %s: it takes %d different people", noun, p.Needs())
	}
	return nil
}

// awaited is the status of a request that has that many approvals, and needs more.
func (p Policy) awaited(given int, requester account.User, what string) string {
	if p.Needs() == 1 {
		return fmt.Sprintf("Waiting for someone other than %s to approve %s", requester.Name, what)
	}
	return fmt.Sprintf("Waiting for %d people other than %s to approve %s, with %s so far", p.Needs(), requester.Name, what, display.Count(given, "approval"))
}

// PolicyRule is a policy for the clusters that a selector picks.
type PolicyRule struct {
	Selector selector.Selector
	Policy
}

// DefaultMaxRunning is how many upgrades may be under way at once.
const DefaultMaxRunning = 50

// Rules are what the config file says about upgrades. The zero Rules hold nothing back.
type Rules struct {
	Catalog    Catalog
	Calendar   Calendar
	Policies   []PolicyRule
	ManagedBy  ManagedBy
	MaxRunning int // zero means no limit
}

// PolicyFor returns the strictest of the policies that match.
func (r Rules) PolicyFor(labels map[string]string) (p Policy) {
	for _, rule := range r.Policies {
		if rule.Selector.Matches(labels) {
			p = p.with(rule.Policy)
		}
	}
	return p
}
