package notice

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

var monday = time.Date(2027, 1, 4, 8, 0, 0, 0, time.UTC)

func TestAWeekStartsOnMondayMorningInUTC(t *testing.T) {
	tokyo := time.FixedZone("JST", 9*60*60)
	for now, want := range map[time.Time]time.Time{
		monday: monday, monday.Add(-time.Second): monday.Add(-Week), monday.Add(Week - time.Second): monday, monday.Add(-time.Hour).In(tokyo): monday.Add(-Week),
	} {
		testkit.WantEqual(t, WeekStart(now), want)
	}
}

// judged returns a cluster of a team, with a verdict from the given time.
func judged(name, team string, at, support time.Time, results ...fleet.Result) *fleet.ClusterReadiness {
	c := fleet.NewClusterReadiness(fleet.Cluster{ID: name, Name: name, Version: "v1.33.5", Labels: map[string]string{"team": team}}, fleet.AddonScan{}, fleet.ReadinessRecord{})
	c.Record(fleet.ReadinessRun{Minor: 34, Before: c, Results: append(results, fleet.Result{Outcome: fleet.Pass}), Support: fleet.Support{End: support}}, at)
	return c
}

func blocker(subject string) fleet.Result {
	return fleet.Result{Cause: fleet.CauseAddon, Outcome: fleet.Blocker, Subject: subject, Fix: "move to 1.19"}
}

func TestASummaryTellsOnlyOfTheReceiversClusters(t *testing.T) {
	sunday, soon := monday.Add(-24*time.Hour), monday.AddDate(0, 1, 0)
	clusters := []*fleet.ClusterReadiness{
		judged("shop-a", "shop", sunday, soon, blocker("cert-manager 1.12")),
		judged("shop-b", "shop", sunday.Add(-Week), soon.AddDate(0, 4, 0), blocker("cert-manager 1.12"), fleet.Result{Cause: fleet.CauseRetiredAddon, Outcome: fleet.Warn}),
		judged("shop-c", "shop", sunday, time.Time{}, fleet.Result{Cause: fleet.CauseHelm, Outcome: fleet.Unchecked, Optional: true}),
		judged("zebra", "zebra", sunday, sunday, blocker("zebra 1.0")),
	}
	previous := Notice{At: monday.Add(-Week), Readiness: &VerdictCounts{Blocked: 3}}
	got, _ := Receiver{Selector: "team=shop"}.ReadinessSummary(clusters, previous, monday)
	testkit.WantEqual(t, got, Notice{
		EventType: OnReadiness, At: monday, Actor: fleet.System, Path: "/readiness?selector=team%3Dshop", Title: "Ready for the next minor: 1 of 3 clusters",
		Message:   "2 blocked, 0 unknown, 1 ready. The verdict is old in 1 cluster. Since 2026-12-28: 1 fewer blocked, 1 more ready",
		Details:   []string{"cert-manager 1.12 blocks 2 clusters: move to 1.19", "Helm was not checked in 1 cluster", "Support ends on 2027-02-04 for shop-a"},
		Readiness: &VerdictCounts{Ready: 1, Blocked: 2, Old: 1},
	})

	all, _ := Receiver{}.ReadinessSummary(clusters, Notice{}, monday)
	testkit.WantEqual(t, []string{all.Path, all.Details[len(all.Details)-1]}, []string{"/readiness", "Support ended on 2027-01-03 for zebra"})
	if _, found := (Receiver{Selector: "team=none"}).ReadinessSummary(clusters, previous, monday); found {
		t.Error("a receiver with no clusters has a summary")
	}
}

func TestTheFirstSummaryNeedsAVerdictFromBeforeTheWeek(t *testing.T) {
	now := monday.Add(time.Hour)
	never := fleet.NewClusterReadiness(fleet.Cluster{Version: "v1.33.5"}, fleet.AddonScan{}, fleet.ReadinessRecord{})
	never.Record(fleet.ReadinessRun{Minor: 34, Before: never, Problem: "it does not answer"}, monday.Add(-time.Hour))
	clusters := []*fleet.ClusterReadiness{never, judged("new", "shop", now, time.Time{})}
	_, first := Receiver{}.ReadinessSummary(clusters, Notice{}, now)
	_, later := Receiver{}.ReadinessSummary(clusters, Notice{Readiness: &VerdictCounts{}}, now)
	_, nextWeek := Receiver{}.ReadinessSummary(clusters, Notice{}, now.Add(Week))
	testkit.WantEqual(t, []bool{first, later, nextWeek}, []bool{false, true, true})
}

func TestASummaryStaysShort(t *testing.T) {
	var results []fleet.Result
	for i := range 8 {
		results = append(results, blocker(fmt.Sprint(i, strings.Repeat("long\n", 1000))))
	}
	got, _ := Receiver{}.ReadinessSummary([]*fleet.ClusterReadiness{judged("a", "shop", monday.Add(-time.Hour), time.Time{}, results...)}, Notice{}, monday)
	testkit.WantEqual(t, got.Details[maxCauses:], []string{"And 3 more causes"})
	if line := got.Details[0]; len([]rune(line)) > maxDetail+1 || strings.Contains(line, "\n") {
		t.Errorf("a line is %q", line)
	}
}
