package fleet_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func oldAddon(subject, fix string) fleet.Result {
	r := fleet.NewResult(fleet.CauseAddon, fleet.Blocker, subject+" is too old")
	r.Subject, r.Fix = subject, fix
	return r
}

// quarter is a fleet in which cert-manager blocks most, Istio alone blocks more, and a PDB blocks the cluster whose support ends first.
func quarter() fleet.Readiness {
	certs, istio := oldAddon("cert-manager 1.12", "move to 1.19"), oldAddon("istio 1.18", "move to 1.28")
	var clusters []*fleet.ClusterReadiness
	add := func(name, team string, supportDays int, results ...fleet.Result) {
		c := clusterAt(name, "v1.34.1", func(c *fleet.Cluster) {
			if team != "" {
				c.Labels = map[string]string{"team": team}
			}
		})
		c.Support = newYear.Add(time.Duration(supportDays) * oneDay)
		clusters = append(clusters, assessed(c, 35, newYear, results...))
	}
	add("a", "shop", 200, istio)
	add("b", "shop", 200, istio, istio)
	add("c", "data", 100, certs, oldAddon("keda 2.9", ""))
	add("d", "", 100, certs, oldAddon("keda 2.9", ""))
	add("e", "", 10, certs, blockingPDB)
	add("f", "data", 5, passedCheck, fleet.NewResult(fleet.CauseBarePod, fleet.Warn, "bare"))
	return fleet.NewReadiness(append(clusters, clusterAt("g", "v1.35.0")), 35, newYear)
}

func TestTheWorkIsOrderedByWhatUnblocksMostOrByTheEndOfSupport(t *testing.T) {
	testkit.WantEqual(t, display.Strings(quarter().Work(fleet.ByUnblocked), fleet.WorkItem.Sentence), []string{
		"istio 1.18 blocks 2 clusters: move to 1.28",
		"cert-manager 1.12 blocks 3 clusters: move to 1.19",
		"keda 2.9 blocks 2 clusters",
		"A PodDisruptionBudget can never allow an eviction in 1 cluster",
		"A pod has no controller in 1 cluster",
	})
	testkit.WantEqual(t, display.Strings(quarter().Work(fleet.BySupport), fleet.WorkItem.String), []string{
		"blocker/addon-support/cert-manager 1.12", "blocker/blocking-budget", "blocker/addon-support/keda 2.9", "blocker/addon-support/istio 1.18", "warning/bare-pod",
	})
}

func TestEachCountIsOfTheRowsThatItsFilterGives(t *testing.T) {
	r := quarter()
	testkit.WantEqual(t, r.Counts(), fleet.VerdictCounts{Ready: 1, Blocked: 5, There: 1})
	for _, verdict := range fleet.ReadinessVerdicts {
		testkit.WantEqual(t, len(testkit.Must(r.Where(fleet.ReadinessFilter{Verdict: string(verdict)})).Rows), r.Counts().Of(verdict))
	}
	for _, item := range r.Work(fleet.ByUnblocked) {
		testkit.WantEqual(t, len(testkit.Must(r.Where(fleet.ReadinessFilter{Finding: item.String()})).Rows), item.Clusters)
	}
	_, err := r.Where(fleet.ReadinessFilter{Finding: "cert-manager"})
	testkit.WantError(t, err, fault.Invalid, "outcome and its cause")

	testkit.WantEqual(t, display.Strings(r.ByLabel("team"), func(g fleet.LabelGroup) string { return fmt.Sprint(g.Value, " ", g.Missing, g.Blocked, g.Total()) }),
		[]string{"shop false 2 2", "data false 1 2", " true 2 3"})
}

func TestTheChartFollowsEachClusterFromBlockedToReadyToThere(t *testing.T) {
	on := func(day int) time.Time { return newYear.Add(time.Duration(day) * oneDay) }
	a, b := clusterAt("a", "v1.34.1"), clusterAt("b", "v1.34.1")
	assessed(a, 35, on(0), blockingPDB)
	assessed(b, 35, on(1), blockingPDB)
	assessed(a, 35, on(2), passedCheck)
	a = assessed(withRecord(a.ReadinessRecord, "a", "v1.35.0"), 36, on(3), blockingPDB)
	days := func(minor, today int) []string {
		r := fleet.NewReadiness([]*fleet.ClusterReadiness{a, b}, minor, on(today))
		return display.Strings(r.Days(), func(d fleet.ReadinessDay) string { return fmt.Sprint(d.Day.Day(), d.Ready, d.Blocked) })
	}
	testkit.WantEqual(t, days(35, 4), []string{"1 0 1", "2 0 2", "3 1 1", "4 0 1", "5 0 1"})
	testkit.WantEqual(t, days(fleet.NextMinor, 4), []string{"1 0 1", "2 0 2", "3 1 1", "4 0 2", "5 0 2"})

	assessed(b, 35, on(200), blockingPDB) // its one change is now older than the chart
	if long := days(35, 200); len(long) != 90 || long[0] != "22 0 1" {
		t.Errorf("after 200 days the chart has %d points, from %q", len(long), long[0])
	}
}

func TestPagesOfAnySizeGiveEachRowOnceAndInOrder(t *testing.T) {
	testkit.Seed(t, 100)
	rapid.Check(t, func(t *rapid.T) {
		var clusters []*fleet.ClusterReadiness
		for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(0, 99), 0, 40, rapid.ID).Draw(t, "clusters") {
			c := clusterAt(fmt.Sprintf("c \"%02d", i), fmt.Sprintf("v1.3%d.0", i%7))
			clusters = append(clusters, assessed(c, 35, newYear.Add(time.Duration(i%5)*time.Hour), []fleet.Result{passedCheck, blockingPDB}[i%2]))
		}
		r := fleet.NewReadiness(clusters, 35, newYear)
		q := fleet.Query{Sort: rapid.SampledFrom([]string{"", "-"}).Draw(t, "direction") + rapid.SampledFrom(fleet.ReadinessSorts).Draw(t, "sort")}
		q.Limit = rapid.IntRange(1, 9).Draw(t, "limit")
		name := func(row fleet.ReadinessRow) string { return row.Cluster.Name }
		var paged []string
		for more := true; more; more = q.Cursor != "" {
			page := testkit.Must(r.Page(q))
			paged, q.Cursor = append(paged, display.Strings(page.Items, name)...), page.Next
		}
		whole := display.Strings(testkit.Must(r.Sorted(q.Sort)), name)
		if !slices.Equal(paged, whole) || len(whole) != len(clusters) || q.Sort == "name" && !slices.IsSorted(paged) {
			t.Fatalf("the pages have %q, and the whole list %q", paged, whole)
		}
	})
	_, err := quarter().Page(fleet.Query{Sort: "name", Cursor: testkit.Must(quarter().Page(fleet.Query{Limit: 1})).Next})
	testkit.WantError(t, err, fault.Invalid, "cursor")
}

func TestLabelKeysAreThoseOfEveryCluster(t *testing.T) {
	var clusters []*fleet.ClusterReadiness
	for i, labels := range []map[string]string{
		{"team": "shop", "env": "prod"}, {"team": "data", "env": "dev"}, nil, {"team": "shop", "region": "eu"}, {"env": "prod"},
	} {
		clusters = append(clusters, clusterAt(fmt.Sprint(i), "v1.34.1", func(c *fleet.Cluster) { c.Labels = labels }))
	}
	testkit.WantEqual(t, fleet.NewReadiness(clusters, fleet.NextMinor, newYear).LabelKeys(), []string{"env", "region", "team"})
}
