package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAKindThatCannotBeListedKeepsWhatWasLastSeen(t *testing.T) {
	seen := time.Date(2026, time.May, 4, 0, 0, 0, 0, time.UTC)
	first := scanWith("istio 1.18.2", "istio 1.18.2", "cilium 1.19.3")
	first.At, first.Addons[1].Workload, first.Addons[2].Kind = seen, "ops/canary", "DaemonSet"
	denied := fleet.AddonScan{At: seen.AddDate(0, 0, 1), Gaps: []fleet.ScanGap{{Kind: "Deployment"}}}

	kept := denied.After(denied.After(first))
	results := checkAddons(kept, 34, 35)
	testkit.WantEqual(t, outcomesOf(results), []fleet.Outcome{fleet.Blocker, fleet.Unchecked})
	if len(kept.Addons) != 2 || !kept.Addons[0].KeptFrom.Equal(seen) {
		t.Errorf("it kept %+v", kept.Addons)
	}
	testkit.WantEqual(t, len(fleet.AddonScan{}.After(kept).Addons), 0)

	cutOff := scanWith("keda 2.20.0")
	cutOff.Gaps = denied.Gaps
	testkit.WantEqual(t, cutOff.After(first).Addons, cutOff.Addons)
}

func TestTheFleetsAddonsCountEachClusterOnceAndPutTheNewestFirst(t *testing.T) {
	cluster := func(name string, all ...string) *fleet.ClusterReadiness {
		return &fleet.ClusterReadiness{Name: name, Addons: scanWith(all...).After(fleet.AddonScan{})}
	}
	var got []string
	for _, use := range (fleet.AddonCatalog{}).Uses([]*fleet.ClusterReadiness{
		cluster("a", "istio 1.9.0", "istio 1.18.2", "istio 1.9.0"), cluster("b", "istio", "istio 1.9.0", "flux 2.4"), cluster("c"),
	}) {
		for _, v := range use.Versions {
			got = append(got, fmt.Sprintf("%s %s in %d of %d", use.Name, v.Version, len(v.Clusters), use.Clusters))
		}
	}
	testkit.WantEqual(t, got, []string{"flux 2.4 in 1 of 1", "istio 1.18.2 in 1 of 2", "istio 1.9.0 in 2 of 2", "istio  in 1 of 2"})
}
