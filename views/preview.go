package views

import (
	"cmp"
	"slices"

	"slipway/internal/fleet"
)

// blocks reports whether preflight still blocks a member's first hop.
func (r Rollout) blocks(m *fleet.Member) bool {
	u := r.Upgrades[m.PreviewedID()]
	return u != nil && u.Allows(fleet.Override)
}

// flagged reports whether a member would be held if it started now.
func (r Rollout) flagged(m *fleet.Member) bool {
	return r.blocks(m) || m.State() == fleet.MemberTroubled
}

// previewRows returns a wave's visible clusters: flagged ones first, and last those that are left out.
func (r Rollout) previewRows(wave int) []*fleet.Member {
	rank := func(m *fleet.Member) int {
		switch {
		case r.flagged(m):
			return 0
		case m.TakesPart():
			return 1
		}
		return 2 + slices.Index(fleet.MemberStates, m.State())
	}
	rows := r.picked(r.Show, r.InWave(wave))
	slices.SortStableFunc(rows, func(a, b *fleet.Member) int { return cmp.Compare(rank(a), rank(b)) })
	return rows
}

// notableGroups leaves out the clusters that will upgrade as planned, which the preview shows as one count.
func notableGroups(members []*fleet.Member) []group {
	return groupsOf(slices.DeleteFunc(slices.Clone(members), func(m *fleet.Member) bool {
		return m.TakesPart() && m.State() != fleet.MemberTroubled
	}))
}

// findingState is how a group's outcome is shown.
func findingState(g fleet.FindingGroup) string {
	if g.Overridden {
		return overridden
	}
	return string(g.Outcome)
}

func findingID(cause fleet.Cause, state string) string { return "found-" + state + "-" + string(cause) }

func writes(p fleet.Plan) (n int) {
	for _, step := range p.Steps {
		if len(step.Changes) > 0 {
			n++
		}
	}
	return n
}
