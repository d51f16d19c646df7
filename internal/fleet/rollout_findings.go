package fleet

import (
	"cmp"
	"slices"
)

// FindingGroup is what preflight found in a rollout's clusters for one cause, with one outcome.
type FindingGroup struct {
	Cause      Cause
	Outcome    Outcome
	Overridden bool // they are blockers that no longer block
	Clusters   []MemberFindings
}

// MemberFindings is one cluster's part in a FindingGroup.
type MemberFindings struct {
	*Member
	Results []Result
}

// Findings groups the preview's preflight results, except passes, by severity and then frequency. The upgrades are keyed by ID.
func (r *Rollout) Findings(upgrades map[string]*Upgrade) (groups []FindingGroup) {
	for _, m := range r.Members {
		u := upgrades[m.PreviewedID()]
		if u == nil || !m.TakesPart() {
			continue
		}
		for _, result := range u.Preflight.Results {
			if result.Outcome == Pass {
				continue
			}
			overridden := result.Outcome == Blocker && !u.Preflight.Blocks(result)
			i := slices.IndexFunc(groups, func(g FindingGroup) bool {
				return g.Cause == result.Cause && g.Outcome == result.Outcome && g.Overridden == overridden
			})
			if i < 0 {
				i, groups = len(groups), append(groups, FindingGroup{Cause: result.Cause, Outcome: result.Outcome, Overridden: overridden})
			}
			groups[i].add(m, result)
		}
	}
	slices.SortStableFunc(groups, func(a, b FindingGroup) int {
		return cmp.Or(a.Outcome.Compare(b.Outcome), len(b.Clusters)-len(a.Clusters))
	})
	return groups
}

func (g *FindingGroup) add(m *Member, result Result) {
	if n := len(g.Clusters); n == 0 || g.Clusters[n-1].Member != m {
		g.Clusters = append(g.Clusters, MemberFindings{Member: m})
	}
	last := &g.Clusters[len(g.Clusters)-1]
	last.Results = append(last.Results, result)
}
