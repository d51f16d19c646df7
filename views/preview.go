package views

import (
	"cmp"
	"slices"

	"slipway/internal/fleet"
)

// previewRow is a cluster as its rollout's approver sees it.
type previewRow struct {
	*fleet.Member
	first    *fleet.Upgrade // of its first hop; nil if it is left out
	blockers int            // that still stand in its way
}

// rank puts what an approver must not miss first in its wave, and what takes no part last.
func (p previewRow) rank() int {
	switch {
	case p.blockers > 0:
		return 0
	case p.first != nil && p.Skipped == "":
		return 1
	}
	return 2
}

// previewSummary is what the rows of a preview add up to.
type previewSummary struct {
	blocked []previewRow
	hopping int // clusters with more than one hop
}

func (r Rollout) previewRows() (waves [][]previewRow, sum previewSummary) {
	waves = make([][]previewRow, len(r.Waves))
	for _, m := range r.Members {
		row := previewRow{Member: m, first: r.Upgrades[m.UpgradeID]}
		if len(m.EarlierIDs) > 0 {
			row.first = r.Upgrades[m.EarlierIDs[0]]
		}
		if row.first != nil && row.first.Allows(fleet.Override) {
			row.blockers = len(row.first.Preflight.Blockers())
			sum.blocked = append(sum.blocked, row)
		}
		if len(m.Hops) > 1 && m.Skipped == "" {
			sum.hopping++
		}
		waves[m.Wave] = append(waves[m.Wave], row)
	}
	for _, rows := range waves {
		slices.SortStableFunc(rows, func(a, b previewRow) int { return cmp.Compare(a.rank(), b.rank()) })
	}
	return waves, sum
}

func writes(p fleet.Plan) (n int) {
	for _, step := range p.Steps {
		if len(step.Changes) > 0 {
			n++
		}
	}
	return n
}
