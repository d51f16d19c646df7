package fleet_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

var newYear = time.Date(2027, time.January, 1, 12, 0, 0, 0, time.UTC)

const oneDay = 24 * time.Hour

func clusterAt(name, version string, changes ...func(*fleet.Cluster)) *fleet.ClusterReadiness {
	return withRecord(fleet.ReadinessRecord{}, name, version, changes...)
}

func withRecord(record fleet.ReadinessRecord, name, version string, changes ...func(*fleet.Cluster)) *fleet.ClusterReadiness {
	c := fleet.Cluster{ID: name + "-id", Name: name, Kind: fleet.CAPI, Version: version, Report: fleet.Report{Version: version}}
	for _, change := range changes {
		change(&c)
	}
	record.Assessments, record.History = slices.Clone(record.Assessments), slices.Clone(record.History)
	return fleet.NewClusterReadiness(c, fleet.AddonScan{}, record)
}

// beginRun returns a run that has read the cluster as it is now.
func beginRun(c *fleet.ClusterReadiness, minor int, results ...fleet.Result) fleet.ReadinessRun {
	before := *c
	before.Assessments = slices.Clone(c.Assessments)
	return fleet.ReadinessRun{Minor: minor, Before: &before, Results: results, Support: fleet.Support{End: c.Support}}
}

func assessed(c *fleet.ClusterReadiness, minor int, at time.Time, results ...fleet.Result) *fleet.ClusterReadiness {
	c.Record(beginRun(c, minor, results...), at)
	return c
}

func failed(c *fleet.ClusterReadiness, minor int, at time.Time) {
	run := beginRun(c, minor)
	run.Problem = "it timed out"
	c.Record(run, at)
}

var (
	passedCheck = fleet.NewResult(fleet.CausePDB, fleet.Pass, "fine")
	blockingPDB = fleet.NewResult(fleet.CausePDB, fleet.Blocker, "stuck", fleet.Offender{Name: "PodDisruptionBudget shop/web"})
)

func TestOnlyACompleteCleanRunIsReady(t *testing.T) {
	gap := fleet.NewResult(fleet.CauseAddon, fleet.Unchecked, "unknown version")
	optional := gap
	optional.Optional = true
	for name, test := range map[string]struct {
		results []fleet.Result
		want    fleet.ReadinessVerdict
	}{
		"passes":                  {[]fleet.Result{passedCheck}, fleet.VerdictReady},
		"a warning":               {[]fleet.Result{fleet.NewResult(fleet.CauseBarePod, fleet.Warn, "bare")}, fleet.VerdictReady},
		"an optional check":       {[]fleet.Result{passedCheck, optional}, fleet.VerdictReady},
		"a check that can block":  {[]fleet.Result{passedCheck, gap}, fleet.VerdictUnknown},
		"a blocker beside a gap":  {[]fleet.Result{gap, blockingPDB}, fleet.VerdictBlocked},
		"a run that checked none": {nil, fleet.VerdictUnknown},
	} {
		if got := assessed(clusterAt("a", "v1.34.1"), 35, newYear, test.results...).Row(fleet.NextMinor, newYear).Verdict; got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestAClusterIsThereOnlyOnceItsKubeletsAre(t *testing.T) {
	lagging := func(c *fleet.Cluster) { c.Report.OldestKubelet = "v1.33.5" }
	rolling := func(c *fleet.Cluster) { c.Report.Version = "v1.33.5" }
	for name, test := range map[string]struct {
		cluster *fleet.ClusterReadiness
		minor   int
		want    fleet.ReadinessVerdict
	}{
		"at the minor":                  {clusterAt("a", "v1.34.1"), 34, fleet.VerdictThere},
		"past it":                       {clusterAt("a", "v1.34.1", lagging), 33, fleet.VerdictThere},
		"with old kubelets":             {clusterAt("a", "v1.34.1", lagging), 34, fleet.VerdictUnknown},
		"with only its spec at it":      {clusterAt("a", "v1.34.1", rolling), 34, fleet.VerdictUnknown},
		"before it, and never assessed": {clusterAt("a", "v1.34.1"), 35, fleet.VerdictUnknown},
		"with no version yet":           {clusterAt("a", ""), fleet.NextMinor, fleet.VerdictUnknown},
	} {
		if row := test.cluster.Row(test.minor, newYear); row.Verdict != test.want || row.Clear() != (test.want == fleet.VerdictThere) {
			t.Errorf("%s: got %s, clear %t; want %s", name, row.Verdict, row.Clear(), test.want)
		}
	}
	unread := clusterAt("a", "v1.34.1", func(c *fleet.Cluster) { c.Report.NodesProblem = "denied" })
	testkit.WantEqual(t, []bool{unread.Row(33, newYear).Clear(), unread.Row(34, newYear).Clear()}, []bool{true, false})
}

func TestAVerdictThatCannotBeRenewedStaysAndIsOld(t *testing.T) {
	ready := func() *fleet.ClusterReadiness { return assessed(clusterAt("a", "v1.34.1"), 35, newYear, passedCheck) }
	if row := ready().Row(35, newYear.Add(oneDay)); !row.Clear() || !row.CanRollOut() || row.Why() != "" {
		t.Fatalf("a verdict of yesterday does not count: %+v", row)
	}
	timedOut := ready()
	failed(timedOut, 35, newYear.Add(time.Hour))
	unreachable := withRecord(ready().ReadinessRecord, "a", "v1.34.1", func(c *fleet.Cluster) { c.Problem = "connection refused" })
	for why, row := range map[string]fleet.ReadinessRow{
		"The last check could not run: it timed out":        timedOut.Row(35, newYear.Add(time.Hour)),
		"The cluster cannot be reached: connection refused": unreachable.Row(35, newYear),
		"It has not been checked for more than two days":    ready().Row(35, newYear.Add(3*oneDay)),
	} {
		if row.Verdict != fleet.VerdictReady || !row.At.Equal(newYear) || !row.Old || row.Clear() || row.CanRollOut() || row.Why() != why {
			t.Errorf("%s: got %+v, because %q", why, row, row.Why())
		}
	}
}

func TestABlockerStaysWhileItsReadIsDenied(t *testing.T) {
	denied := fleet.NewResult(fleet.CausePDB, fleet.Unchecked, "denied")
	denied.ReadFailed = true
	c := assessed(assessed(clusterAt("a", "v1.34.1"), 35, newYear, blockingPDB), 35, newYear.Add(oneDay), denied)
	row := c.Row(35, newYear.Add(oneDay))
	testkit.WantEqual(t, row.Verdict, fleet.VerdictBlocked)
	testkit.WantEqual(t, row.Findings[0].KeptFrom, newYear)
}

func TestTheDailyPassChecksEachClusterOnceADayAndIsSpreadOverIt(t *testing.T) {
	const clusters = 480
	perHour := make([]int, 48)
	for i := range clusters {
		c := assessed(clusterAt(fmt.Sprint("prod-", i), "v1.34.1"), 35, newYear, passedCheck)
		for hour := range perHour {
			now := newYear.Add(time.Duration(hour+1) * time.Hour)
			if minor, _ := c.Due(now); minor != 0 {
				perHour[hour]++
				assessed(c, minor, now, passedCheck)
			}
		}
	}
	total := 0
	for _, n := range perHour {
		total += n
	}
	if total != 2*clusters || slices.Max(perHour) > 2*clusters/24 {
		t.Errorf("in two days there were %d checks, by the hour %v", total, perHour)
	}
}

func TestWhatMakesACheckDue(t *testing.T) {
	stored := assessed(clusterAt("a", "v1.34.1"), 35, newYear, passedCheck).ReadinessRecord
	due := func(c *fleet.ClusterReadiness, after time.Duration) int {
		minor, _ := c.Due(newYear.Add(after))
		return minor
	}
	testkit.WantEqual(t, due(withRecord(stored, "a", "v1.34.1"), 0), 0)
	testkit.WantEqual(t, due(withRecord(stored, "a", "v1.35.0"), 0), 36)
	testkit.WantEqual(t, due(withRecord(stored, "a", "v1.34.1"), -2*time.Hour), 35) // the clock was set back
	testkit.WantEqual(t, due(withRecord(stored, "a", "v1.34.1", func(c *fleet.Cluster) { c.Problem = "down" }), 2*oneDay), 0)

	c := fleet.Cluster{ID: "a-id", Kind: fleet.CAPI, Version: "v1.34.1"}
	testkit.WantEqual(t, due(fleet.NewClusterReadiness(c, fleet.AddonScan{At: newYear}, stored), 0), 0)
	testkit.WantEqual(t, due(fleet.NewClusterReadiness(c, fleet.AddonScan{Addons: []fleet.InstalledAddon{{Name: "keda"}}}, stored), 0), 35)

	failing := withRecord(stored, "a", "v1.34.1")
	for _, wait := range []time.Duration{15 * time.Second, 30 * time.Second, time.Minute} {
		failed(failing, 35, newYear)
		testkit.WantEqual(t, []int{due(failing, wait-time.Second), due(failing, wait)}, []int{0, 35})
	}
}

func TestOnlyARunThatBeganAfterARequestAnswersIt(t *testing.T) {
	c := clusterAt("a", "v1.34.1")
	scheduled := beginRun(c, 35, blockingPDB)
	c.Ask(fleet.NextMinor, newYear)
	c.Record(scheduled, newYear)
	testkit.WantEqual(t, c.Row(35, newYear).Asked, true)

	first := beginRun(c, 35, blockingPDB)
	c.Ask(35, newYear.Add(time.Second))
	c.Record(first, newYear.Add(2*time.Second))
	testkit.WantEqual(t, c.Row(35, newYear).Asked, true)

	slow := beginRun(c, 35, blockingPDB)
	assessed(c, 35, newYear.Add(3*time.Second), passedCheck)
	c.Record(slow, newYear.Add(4*time.Second))
	if row := c.Row(35, newYear); row.Asked || row.Verdict != fleet.VerdictReady {
		t.Errorf("after the fresh run and then a slower, older one: %+v", row.Assessment)
	}
}

func TestWhatIsStoredStaysBounded(t *testing.T) {
	minors := func(c *fleet.ClusterReadiness) (all []int) {
		for _, a := range c.Assessments {
			all = append(all, a.Minor)
		}
		slices.Sort(all)
		return all
	}
	c := assessed(clusterAt("a", "v1.34.1"), 35, newYear, passedCheck)
	testkit.WantEqual(t, c.Ask(34, newYear), false)
	for minor := 36; minor < 50; minor++ {
		c.Ask(minor, newYear.Add(time.Duration(minor)*time.Second))
	}
	testkit.WantEqual(t, minors(c), []int{35, 45, 46, 47, 48, 49})

	for hour := range 200 * 24 { // its verdict flaps for 200 days
		assessed(c, 35, newYear.Add(time.Duration(hour)*time.Hour), []fleet.Result{passedCheck, blockingPDB}[hour%2])
	}
	testkit.WantEqual(t, minors(c), []int{35})
	if len(c.History) > 2*92 {
		t.Errorf("the history has %d entries", len(c.History))
	}
}

func TestAMinorIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]int{"1.35": 35, " V1.35\t": 35, "v1.35.2": 35, "1.35.2+k3s1": 35, "": fleet.NextMinor, "Next": fleet.NextMinor} { //nolint:gocritic // the spaces are the point
		testkit.WantEqual(t, testkit.Must(fleet.ParseReadinessMinor(typed)), want)
	}
	for _, typed := range []string{"35", "2.1", "1.0", "1.3", "1.350", "latest"} {
		_, err := fleet.ParseReadinessMinor(typed)
		testkit.WantError(t, err, fault.Invalid, "not a minor")
	}
}
