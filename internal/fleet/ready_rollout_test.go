package fleet_test

import (
	"fmt"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestReadyClustersGetOneRolloutForEachTarget(t *testing.T) {
	row := func(id string, target int, env string, picksPatch bool) fleet.ReadinessRow {
		c := &fleet.ClusterReadiness{ID: id, Labels: map[string]string{"environment": env}, PicksPatch: picksPatch}
		return fleet.ReadinessRow{Cluster: c, Assessment: &fleet.Assessment{Minor: target, Verdict: fleet.VerdictReady}}
	}
	r := fleet.Readiness{Rows: []fleet.ReadinessRow{
		row("a", 35, "Production", true), row("b", 34, "prod", false), row("c", 35, "", true), row("d", 34, "dev", false), row("e", 35, "staging", true),
	}}
	catalog := fleet.Catalog{{Version: fleet.Version{Major: 1, Minor: 34, Patch: 1}, Selector: "environment=dev"}}
	rollouts, _ := r.Rollouts(catalog, nil, func(map[string]string) bool { return true })

	var got []string
	for _, o := range rollouts {
		got = append(got, fmt.Sprintf("%d clusters to %d, %d without a patch", len(o.Clusters), o.Minor, o.NoPatch))
	}
	testkit.WantEqual(t, got, []string{"2 clusters to 34, 1 without a patch", "3 clusters to 35, 0 without a patch"})
	testkit.WantEqual(t, testkit.Must(rollouts[1].Request("")), fleet.RolloutRequest{Name: "Ready for v1.35", Version: "v1.35", Waves: []fleet.WaveSpec{
		{Name: "Canary", ClusterIDs: []string{"e"}, Soak: fleet.CanarySoak},
		{Name: "Others", ClusterIDs: []string{"c"}, Concurrency: fleet.ReadyConcurrency},
		{Name: "Production", ClusterIDs: []string{"a"}, Concurrency: fleet.ReadyConcurrency, Approval: true},
	}})
}
