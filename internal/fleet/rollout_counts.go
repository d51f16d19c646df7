package fleet

import (
	"fmt"
	"strings"

	"slipway/internal/display"
)

// Counts is how many members have each standing. Pages, the API and the rollout's own sentences all count with it.
type Counts map[MemberState]int

// CountMembers counts members by their standing.
func CountMembers(members []*Member) Counts {
	counts := Counts{}
	for _, m := range members {
		counts[m.State()]++
	}
	return counts
}

// Total counts all the members.
func (c Counts) Total() (n int) {
	for _, count := range c {
		n += count
	}
	return n
}

// LeftOut counts those that have no plan, for whatever reason.
func (c Counts) LeftOut() int {
	return c[MemberAlreadyThere] + c[MemberCannotGo] + c[MemberLeftOut]
}

// TakingPart counts those that are neither left out nor skipped.
func (c Counts) TakingPart() int { return c.Total() - c.LeftOut() - c[MemberSkipped] }

// with completes a sentence with those that take no part, as in ", with 1 skipped and 2 already there".
func (c Counts) with() string {
	var parts []string
	for _, each := range []struct {
		standing MemberState
		words    string
	}{{MemberSkipped, "skipped"}, {MemberCannotGo, "that cannot go"}, {MemberLeftOut, "left out"}, {MemberAlreadyThere, "already there"}} {
		if n := c[each.standing]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", each.words))
		}
	}
	switch last := len(parts) - 1; last {
	case -1:
		return ""
	case 0:
		return ", with " + parts[0]
	default:
		return ", with " + strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
}

// stoppedShort names, in a sentence, the clusters that the rollout has changed and not seen through. It returns "" if there is none.
func (r *Rollout) stoppedShort() string {
	changed := r.where(func(m *Member) bool { return m.State() != MemberDone && m.Changed() })
	if len(changed) == 0 {
		return ""
	}
	return "Changed, but not seen through: " + display.ListNames(clusterNames(changed))
}

func clusterNames(members []*Member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.ClusterName
	}
	return names
}
