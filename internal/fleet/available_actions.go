package fleet

import (
	"slices"
	"time"

	"slipway/internal/account"
)

// MayApprove reports whether the policy would count a person's approval, provided that they give any reason that it requires.
func (p Policy) MayApprove(by, requester account.User, counted []Approval) bool {
	return !HasApproved(counted, by) && p.checkApprover(Decision{By: by, Reason: "given"}, requester, "request", counted) == nil
}

// MayWaive reports whether a person may waive the upgrade's health issues.
func (u *Upgrade) MayWaive(by account.User) bool {
	return by.Role.Includes(account.Approver) && u.CheckRoleAtRequest(by) == nil && !u.forbiddenSelfApproval(by)
}

// MayOverride reports whether the upgrade has blockers that a person may override.
func (u *Upgrade) MayOverride(by account.User) bool {
	return u.Allows(Override) && !u.Preflight.BlocksOnSkew() && u.MayWaive(by)
}

// BlocksOnSkew reports whether version skew is a blocker, which nobody can override.
func (p Preflight) BlocksOnSkew() bool {
	return slices.ContainsFunc(p.Blockers(), func(r Result) bool { return r.Cause == CauseSkew })
}

// Offers is Allows, except for a resume after which the rollout would halt again at once.
func (r *Rollout) Offers(a Action) bool {
	halts := func(m *Member) bool { return m.TakesPart() && m.halts() }
	return r.Allows(a) && (a != Resume || r.State == Paused || r.Counts[MemberTroubled] <= r.Tolerance && !slices.ContainsFunc(r.Members, halts))
}

// SuggestedAction returns the action that gets a stopped rollout going again.
func (r *Rollout) SuggestedAction() Action {
	if r.State == NeedsAttention && r.Counts[MemberTroubled] > 0 {
		return Retry
	}
	return Resume
}

// NextFreeze returns the first freeze that has not ended.
func (c Calendar) NextFreeze(now time.Time) (next Freeze, found bool) {
	ahead := slices.DeleteFunc(slices.Clone(c.Freezes), func(f Freeze) bool { return !f.Until.After(now) })
	if len(ahead) == 0 {
		return next, false
	}
	return slices.MinFunc(ahead, func(a, b Freeze) int { return a.From.Compare(b.From) }), true
}

// Removable reports whether an admin may remove the cluster. One that discovery would only find again is not removable.
func (c Cluster) Removable() bool { return c.Imported() || c.Missing() || c.UnmergedDuplicate() }
