package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// Skip takes one cluster out of a rollout.
const Skip Action = "skip"

// RolloutActions lists every action on a rollout.
var RolloutActions = []Action{Approve, Reject, Pause, Resume, Retry, Cancel, Skip, OverrideWindow, Waive}

// RolloutApprovalLifetime is how long a rollout's approval is valid by default.
const RolloutApprovalLifetime = 14 * 24 * time.Hour

// Allows reports whether the action makes sense in the rollout's present state.
func (r *Rollout) Allows(a Action) bool {
	switch a {
	case Approve, Reject:
		return r.State == AwaitingApproval
	case Pause:
		return !r.StartedAt.IsZero() && !r.State.Final() && r.State != Paused
	case Resume:
		return r.State == Paused || r.State == NeedsAttention
	case Retry:
		return r.State == NeedsAttention || r.State == Running && CountMembers(r.Members)[MemberTroubled] > 0
	case Skip, OverrideWindow:
		return !r.State.Final() && r.State != Previewing
	case Cancel:
		return !r.State.Final()
	case Waive:
		return len(r.HeldByChecks()) > 0
	}
	return false
}

// MemberAction is what a decision on a rollout means for the upgrade of one member.
type MemberAction struct {
	*Member
	Do func(*Upgrade) error
}

// Decide applies a user's action. On an error, the rollout is unchanged. The caller must run the returned actions in the same transaction.
func (r *Rollout) Decide(d Decision, now time.Time) (actions []MemberAction, err error) {
	if d, err = d.clean("a rollout"); err != nil {
		return nil, err
	}
	if err := r.checkDecision(d, now); err != nil {
		return nil, err
	}
	applyTo := func(members []*Member, action Action) {
		for _, m := range members {
			if m.UpgradeID != "" && !m.Upgrade.State.Final() {
				actions = append(actions, MemberAction{m, func(u *Upgrade) error { return u.Decide(Decision{Action: action, By: d.By, Reason: d.Reason}, now) }})
			}
		}
	}

	action, message := "rollout."+string(d.Action), ""
	switch d.Action {
	case Approve:
		actions, message = r.approve(d, now)
		if d.By.ID == r.Requester.ID {
			action, message = "rollout.self-approve", message+", their own request"
		}
	case Reject, Cancel:
		state := map[Action]UpgradeState{Reject: Rejected, Cancel: Cancelled}[d.Action]
		message = display.Capitalize(string(state))
		r.end(state, sentences(fmt.Sprintf("%s by %s, with %s upgraded; no roll is stopped or undone, and nothing further is written",
			message, d.By.Name, display.Count(CountMembers(r.Members)[MemberDone], "cluster")), r.unfinishedNote()), now)
		applyTo(r.Members, Cancel)
		for _, m := range r.Members {
			m.Cancelled = m.Pending() && m.State() != MemberTroubled
		}
	case Pause:
		r.State, r.Status, message = Paused, "Paused: no roll is stopped, and no further step starts", "Paused"
	case Resume:
		r.State, message = Running, "Resumed"
	case Retry:
		r.State, message = Running, "Retried"
		applyTo(r.retry(), Retry)
	case Skip:
		m := r.Member(d.ClusterID)
		m.Skipped, message = "Skipped by "+d.By.Name+": "+d.Reason, "Skipped "+m.ClusterName
		applyTo([]*Member{m}, Cancel)
		r.afterSkip(now)
	case Waive:
		var upgrading []*Member
		upgrading, message = r.waive(d)
		applyTo(upgrading, Waive)
	case OverrideWindow:
		r.WindowOverride, message = newWindowOverride(d, now)
	}
	r.log(now, d.By.Name, action, d.withReason(message))
	return actions, nil
}

// afterSkip updates the state if the skipped cluster was the only reason for a halt or for a pending approval.
func (r *Rollout) afterSkip(now time.Time) {
	switch {
	case r.State == NeedsAttention && CountMembers(r.Members)[MemberTroubled] == 0:
		r.Status = "Halted, but no cluster is in trouble any more: resume to continue"
	case r.State == AwaitingApproval && !r.StartedAt.IsZero() && r.Stage(now) == "" && !slices.ContainsFunc(r.InWave(r.CurrentWave()), (*Member).Pending):
		r.State = Running
	}
}

func (r *Rollout) checkDecision(d Decision, now time.Time) error {
	stage := cmp.Or(r.Stage(now), StagePlan)
	switch member := r.Member(d.ClusterID); {
	case d.Action == Waive && !r.Allows(Waive):
		return fault.Errorf(fault.Conflict, "no check holds this rollout, so there is nothing to waive")
	case !r.Allows(d.Action):
		return fault.Errorf(fault.Conflict, "cannot %s this rollout: its state is %s", d.Action, r.State)
	case d.Action == Approve && d.PlanHash == "":
		return errNoHash
	case d.PlanHash != "" && d.PlanHash != r.PlanHash:
		return fault.Errorf(fault.Conflict, "the plan hash %s is stale or wrong: read this rollout's preview again, and send its hash", display.Sanitize(d.PlanHash))
	case d.Stage != "" && d.Stage != stage:
		return fault.Errorf(fault.Conflict, "this was meant for the %s stage, but the rollout is at the %s stage", display.Sanitize(string(d.Stage)), stage)
	case d.Action == Skip && member == nil:
		return fault.Errorf(fault.Invalid, "the rollout has no cluster with the ID %q", display.Sanitize(d.ClusterID))
	case d.Action == Skip && !member.Pending():
		return fault.Errorf(fault.Conflict, "%s is %s, so there is nothing to skip", member.ClusterName, member.State())
	case d.Action == Waive:
		return cmp.Or(r.CheckRoleAtRequest(d.By), r.checkWaiver(d))
	case d.Action == Approve:
		return cmp.Or(r.CheckRoleAtRequest(d.By), r.Policy.checkApprover(d, r.Requester, "rollout", r.Policy.ValidApprovals(r.Approvals, r.Stage(now), r.PlanHash, now)))
	}
	return nil
}

func (r *Rollout) approve(d Decision, now time.Time) (actions []MemberAction, message string) {
	stage := cmp.Or(r.Stage(now), StagePlan) // a skip may have removed the need for an approval
	r.Approvals = append(r.Approvals, Approval{
		By: d.By.Name, ByID: d.By.ID, Stage: stage, PlanHash: r.PlanHash, Reason: d.Reason, Self: d.By.ID == r.Requester.ID,
		At: now, ExpiresAt: r.Policy.expiry(now, now.Add(RolloutApprovalLifetime)),
	})
	if message = fmt.Sprintf("Approved plan %.12s", r.PlanHash); stage != StagePlan {
		message = fmt.Sprintf("Approved %s of plan %.12s", r.Waves[r.CurrentWave()].Name, r.PlanHash)
	}
	if r.Stage(now) == stage {
		r.Status = r.approvalStatus(now)
		return nil, message
	}
	r.State, r.StartedAt = Running, cmp.Or(r.StartedAt, now)
	for _, m := range r.where(func(m *Member) bool {
		return m.Upgrade.State == AwaitingApproval || m.Upgrade.Started && !m.Upgrade.State.Final()
	}) {
		actions = append(actions, MemberAction{m, func(u *Upgrade) error { r.renew(m, u, now); return nil }})
	}
	return actions, message
}

// renew passes a new approval of the rollout to an upgrade that is waiting for it, or running on an older one.
func (r *Rollout) renew(m *Member, u *Upgrade, now time.Time) {
	if len(u.Approvals) == 0 || !m.Covers(m.Hop, u.Plan) {
		u.Queue(now)
		return
	}
	if r.copyApprovals(u, now); u.State == AwaitingApproval && u.approved(now) {
		u.Scheduling.CoveredByRollout = true
		u.run(now)
	}
}

// retry resets each failed member, and returns the members whose upgrade must be retried too.
func (r *Rollout) retry() (own []*Member) {
	for _, m := range r.where(func(m *Member) bool { return m.State() == MemberTroubled }) {
		switch state := m.Upgrade.State; {
		case m.soakFailed():
			r.Waves[m.Wave].SoakFrom = time.Time{}
		case state == NeedsAttention:
			own = append(own, m)
		case state.Final() && state != Succeeded:
			m.detachUpgrade()
		}
		m.Unhealthy, m.FirstSeen, m.PlanFailure, m.ProbedAt = PendingFailure{}, nil, PendingFailure{}, time.Time{}
		m.Checks.restart(time.Time{})
	}
	return own
}

// Exclude takes a member out of an active rollout, because of something done outside it. Its wave then no longer counts it as proof.
func (r *Rollout) Exclude(m *Member, why string, now time.Time) {
	m.Skipped = why
	r.afterSkip(now)
	r.log(now, System, "rollout.skip", "Skipped "+m.ClusterName+". "+why)
}

// HaltForRevert stops a rollout that has more to patch, since a member is going back. A paused one stays as it is.
func (r *Rollout) HaltForRevert(m *Member, now time.Time) {
	if r.State != Paused && slices.ContainsFunc(r.Members, (*Member).Pending) {
		r.halt(m, 1, now)
	}
}

// Soaks reports whether the rollout has upgraded the member, and still relies on seeing it healthy.
func (r *Rollout) Soaks(m *Member) bool {
	return m.State() != MemberSkipped && m.upgraded() && m.NextHop() == len(m.Hops) && r.Waves[m.Wave].EndedAt.IsZero()
}
