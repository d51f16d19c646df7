package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

var errRefused = fault.Errorf(fault.Unavailable, "connection refused")

func TestAClusterIsUnreachableOnlyOnceItsChecksHaveFailedForAWhile(t *testing.T) {
	for name, c := range map[string]struct {
		failures []time.Duration
		notices  int
	}{
		"one failure":                       {[]time.Duration{0}, 0},
		"many, within the grace period":     {[]time.Duration{0, time.Second, 2 * time.Second, 59 * time.Second}, 0},
		"two, with Slipway stopped between": {[]time.Duration{0, time.Hour}, 0},
		"three, over the grace period":      {[]time.Duration{0, time.Second, time.Minute}, 1},
		"more after that":                   {[]time.Duration{0, time.Second, time.Minute, time.Hour}, 1},
		"with the clock set back":           {[]time.Duration{time.Hour, 0, time.Minute}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var cluster fleet.Cluster
			cluster.RecordProbe(fleet.Report{}, noon)
			var events []fleet.Event
			for _, after := range c.failures {
				events = append(events, cluster.RecordProbeFailure(errRefused, time.Minute, noon.Add(after))...)
			}
			testkit.WantEqual(t, len(events), c.notices)
			testkit.WantEqual(t, cluster.Problem != "", c.notices > 0)
			testkit.WantEqual(t, cluster.Failing(), c.notices == 0)
			testkit.WantEqual(t, len(cluster.RecordProbe(fleet.Report{}, noon.Add(2*time.Hour))), c.notices)
			testkit.WantEqual(t, cluster.Outage, fleet.Outage{})
		})
	}
}

func TestAFailedFirstCheckDoesNotCountAsACheck(t *testing.T) {
	var c fleet.Cluster
	c.RecordProbeFailure(errRefused, time.Minute, noon)
	testkit.WantEqual(t, c.CheckedAt, time.Time{})
}

func TestRetriesSlowDownAndEndWithTheGracePeriod(t *testing.T) {
	var at []int
	for now := noon; now.Sub(noon) < time.Minute; at = append(at, int(now.Sub(noon).Seconds())) {
		now = now.Add(fleet.Outage{Since: noon}.RetryDelay(time.Minute, now))
	}
	testkit.WantEqual(t, at, []int{5, 10, 20, 40, 60})
}

func TestAClusterThatStaysSilentAfterItsManagementClusterIsBackGetsANoticeOfItsOwn(t *testing.T) {
	var c fleet.Cluster
	for i := range 5 {
		c.RecordManagementOutage(fleet.Cluster{Problem: "down"}, errRefused, noon.Add(time.Duration(i-5)*time.Hour))
	}
	var notices []int
	for _, after := range []time.Duration{0, time.Second, time.Minute, time.Hour} {
		notices = append(notices, len(c.RecordProbeFailure(errRefused, time.Minute, noon.Add(after))))
		testkit.WantEqual(t, c.Problem, "connection refused")
	}
	testkit.WantEqual(t, notices, []int{0, 0, 1, 0})
}
