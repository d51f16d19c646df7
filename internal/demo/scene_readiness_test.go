package demo

import (
	"fmt"
	"testing"
	"time"

	"slipway/internal/fleet"
)

func TestThePastQuarterGoesFromMostlyBlockedToReady(t *testing.T) {
	t.Parallel()
	now := time.Date(2027, time.March, 1, 12, 0, 0, 0, time.UTC)
	var all []*fleet.ClusterReadiness
	for i := range 40 {
		record := fleet.ReadinessRecord{Assessments: []fleet.Assessment{{Minor: 34, Verdict: fleet.VerdictReady, At: now}}}
		c := fleet.NewClusterReadiness(fleet.Cluster{Name: fmt.Sprint("prod-", i), Version: sceneVersion}, fleet.AddonScan{}, record)
		c.History = pastOf(c, now)
		all = append(all, c)
	}
	for _, minor := range []int{fleet.NextMinor, 34} {
		days := fleet.NewReadiness(all, minor, now).Days()
		if len(days) != 90 || days[0].Blocked < 25 || days[45].Ready <= days[0].Ready || days[88].Ready != 40 {
			t.Errorf("for minor %d, the days are %v", minor, days)
		}
	}
}
