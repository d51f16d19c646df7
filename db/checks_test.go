package db

import (
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

// withResults stores an upgrade with a thousand results of one check, a minute apart, of which one fails.
func (s store) withResults() {
	ctx := s.t.Context()
	results := make([]fleet.CheckResult, 1000)
	for i := range results {
		results[i] = fleet.CheckResult{Check: "errors", At: epoch.Add(time.Duration(i) * time.Minute), Outcome: fleet.CheckPassed, Value: new(float64(i))}
	}
	results[503].Outcome = fleet.CheckFailed
	testkit.Check(s.Update(ctx, func(tx Tx) error {
		testkit.Check(tx.AddCluster(ctx, fleet.Cluster{ID: "c1", Name: "prod"}))
		testkit.Check(tx.AddUpgrade(ctx, &fleet.Upgrade{ID: "u", ClusterID: "c1", RolloutID: "r", State: fleet.Running}))
		return tx.AddCheckResults(ctx, "u", results, true)
	}))
}

func TestAChartOfManyResultsLosesNoFailure(t *testing.T) {
	s := newStore(t)
	s.withResults()
	h := testkit.Must(s.CheckHistories(t.Context(), "u"))[0]
	expect(t, "passes, failures and points", []int{h.Passed, h.Failed, len(h.Points)}, []int{999, 1, fleet.MaxCheckPoints})
	expect(t, "the last value", *h.Last.Value, 999)
	var failed []float64
	for _, p := range h.Points {
		if p.Outcome == fleet.CheckFailed {
			failed = append(failed, *p.Value)
		}
	}
	expect(t, "the points that fail", failed, []float64{503})
}

func TestPruningKeepsWhatFailedAndTheLastResult(t *testing.T) {
	s := newStore(t)
	s.withResults()
	check(t, s.Update(t.Context(), func(tx Tx) error { return tx.PruneChecks(t.Context(), epoch.AddDate(1, 0, 0)) }))
	kept := testkit.Must(s.RolloutChecks(t.Context(), "r"))[0]
	expect(t, "passes, failures and the last value", []int{kept.Passed, kept.Failed, int(*kept.Last.Value)}, []int{1, 1, 999})
}

func TestALimitedRoleReadsNoResultNodeOrImageOfAnotherTeam(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	s.withResults()
	check(t, s.Update(ctx, func(tx Tx) error {
		testkit.Check(tx.SetNodes(ctx, "c1", []fleet.Node{{Name: "n"}}))
		return tx.ChangeImages(ctx, "c1", func([]fleet.ImageStatus) []fleet.ImageStatus { return []fleet.ImageStatus{{State: fleet.ImageBehind}} })
	}))
	seen := func(r Reader) []int {
		return []int{
			testkit.Must(r.CheckResults(ctx, "u", fleet.Query{State: "fail"})).Total, len(testkit.Must(r.CheckHistories(ctx, "u"))), len(testkit.Must(r.RolloutChecks(ctx, "r"))),
			testkit.Must(r.NodeList(ctx, fleet.Query{ClusterID: "c1"})).Total,
			testkit.Must(r.Images(ctx, fleet.Query{})).Total, len(testkit.Must(r.ClusterImages(ctx, "c1"))), len(testkit.Must(r.ImageCounts(ctx))),
		}
	}
	expect(t, "for the whole fleet", seen(s.Reader), []int{1, 1, 1, 1, 1, 1, 1})
	expect(t, "for another team", seen(s.Within(selector.Union{"team=other"})), make([]int, 7))
}

func TestNodesArePagedSearchedAndFiltered(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	check(t, s.Update(ctx, func(tx Tx) error {
		testkit.Check(tx.AddCluster(ctx, fleet.Cluster{ID: "c1", Name: "prod"}))
		return tx.SetNodes(ctx, "c1", []fleet.Node{
			{Name: "b", Ready: true, NodeInfo: fleet.NodeInfo{Kernel: "6.8.0"}}, {Name: "z", Ready: true, ControlPlane: true}, {Name: "a"},
		})
	}))
	names := func(q fleet.Query) (names string) {
		for q.ClusterID, q.Limit = "c1", 2; ; {
			page := testkit.Must(s.NodeList(ctx, q))
			for _, n := range page.Items {
				names += n.Name
			}
			if q.Cursor = page.Next; q.Cursor == "" {
				return names
			}
		}
	}
	expect(t, "the Nodes", []string{names(fleet.Query{}), names(fleet.Query{Sort: "-name"}), names(fleet.Query{Sort: "state"}), names(fleet.Query{Search: "6.8"}), names(fleet.Query{State: "not-ready"})},
		[]string{"zab", "zba", "abz", "b", "a"})
}
