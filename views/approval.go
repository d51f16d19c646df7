package views

import (
	"time"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// approvalForm is the data of the form that approves or rejects an upgrade or a rollout.
type approvalForm struct {
	path      string // the path of the upgrade's or rollout's page
	hash      string
	stage     fleet.Stage
	requester account.User
	policy    fleet.Policy
	given     []fleet.Approval
	covers    string // a sentence on what an approval allows
	button    string
	refusal   error          // why the user's role did not cover the clusters when the request was made; nil if it did
	begun     *fleet.Upgrade // set if rejecting would leave the upgrade half done
}

// approvers names the people whose approvals are still valid.
func (b approvalForm) approvers(now time.Time) []string {
	return display.Strings(b.policy.ValidApprovals(b.given, b.stage, b.hash, now), func(a fleet.Approval) string { return a.By })
}

// last reports whether one more approval is enough.
func (b approvalForm) last(now time.Time) bool {
	return len(b.approvers(now))+1 >= b.policy.RequiredApprovals()
}

// advice reports whether the user may approve, and explains why not or what the approval means.
func (v View) advice(b approvalForm) (may bool, text string) {
	counted := b.policy.ValidApprovals(b.given, b.stage, b.hash, v.Now)
	may = b.refusal == nil && b.policy.MayApprove(v.User, b.requester, counted)
	switch {
	case may && b.requester.ID == v.User.ID:
		text = "This is your own request. To approve it you must give a reason, and the audit trail marks it."
	case may:
		text = "Optional. " + b.covers
	case fleet.HasApproved(counted, v.User):
		text = "You have approved this. The rest must come from other people."
	case b.refusal != nil:
		text = display.Capitalize(fault.MessageOf(b.refusal)) + "."
	case b.policy.NoSelf:
		text = "This is your own request, and its approval policy lets nobody approve their own."
	default:
		text = "This is your own request, so someone else must approve it."
	}
	return may, text
}

func lifetimeOf(p fleet.Policy, byDefault string) string {
	switch {
	case p.Lifetime > 0 && p.CappedByDefault:
		return display.Duration(p.Lifetime) + " or " + byDefault + ", whichever is less"
	case p.Lifetime > 0:
		return display.Duration(p.Lifetime)
	}
	return byDefault
}

func (v View) upgradeApproval(u *fleet.Upgrade) approvalForm {
	b := approvalForm{
		path: UpgradePath(u.ID), hash: u.Plan.Hash(), stage: u.Stage(), requester: u.Requester, policy: u.Scheduling.Policy, given: u.Approvals, refusal: u.CheckRoleAtRequest(v.User),
		covers: "An approval covers exactly this plan, and lets its steps begin for " + lifetimeOf(u.Scheduling.Policy, "a day") + ".", button: "Approve and start",
	}
	if u.Begun() {
		b.begun = u
	}
	if b.stage == fleet.StageWorkers {
		b.button = "Approve the workers"
	} else if u.Allows(fleet.Override) || u.Delay(v.Now).Why != "" || !b.last(v.Now) {
		b.button = "Approve the plan"
	}
	return b
}

func (v View) rolloutApproval(r *fleet.Rollout) approvalForm {
	b := approvalForm{
		path: RolloutPath(r.ID), hash: r.PlanHash, stage: fleet.StagePlan, requester: r.Requester, policy: r.Policy, given: r.Approvals, refusal: r.CheckRoleAtRequest(v.User),
		covers: "An approval covers exactly this preview, for " + lifetimeOf(r.Policy, display.Duration(fleet.RolloutApprovalLifetime)) +
			". A cluster whose plan has changed by its turn waits for a new one.",
		button: "Approve the rollout",
	}
	if stage := r.Stage(v.Now); stage != "" && stage != fleet.StagePlan {
		name := r.Waves[r.CurrentWave()].Name
		b.stage, b.button, b.covers = stage, "Approve "+name, "This lets "+name+" begin. To reject it ends the whole rollout."
	}
	return b
}
