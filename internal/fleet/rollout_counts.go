package fleet

import (
	"fmt"
	"strings"
)

// Counts is how many members have each standing. Pages, the API and the rollout's own sentences all count with it.
type Counts map[Standing]int

// Tally counts members by their standing.
func Tally(members []*Member) Counts {
	counts := Counts{}
	for _, m := range members {
		counts[m.Standing()]++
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
	return c[StandingAlreadyThere] + c[StandingCannotGo] + c[StandingLeftOut]
}

// TakingPart counts those that are neither left out nor skipped.
func (c Counts) TakingPart() int { return c.Total() - c.LeftOut() - c[StandingSkipped] }

// with completes a sentence with those that take no part, as in ", with 1 skipped and 2 already there".
func (c Counts) with() string {
	var parts []string
	for _, each := range []struct {
		standing Standing
		words    string
	}{{StandingSkipped, "skipped"}, {StandingCannotGo, "that cannot go"}, {StandingLeftOut, "left out"}, {StandingAlreadyThere, "already there"}} {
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
	changed := r.where(func(m *Member) bool { return m.Standing() != StandingDone && m.Changed() })
	if len(changed) == 0 {
		return ""
	}
	return "Changed, but not seen through: " + Enumerate(clusterNames(changed))
}

func clusterNames(members []*Member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.ClusterName
	}
	return names
}
