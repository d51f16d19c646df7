package upgrades

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/jobs"
)

// counter counts the calls that would reach a team's servers.
type counter struct{ calls atomic.Int64 }

func (c *counter) Evaluate(context.Context, fleet.TeamCheck, map[string]string) fleet.CheckResult {
	c.calls.Add(1)
	return fleet.CheckResult{Outcome: fleet.CheckPassed}
}

// upToDate is a fleet in which each step is done at once.
type upToDate struct{ healthyFleet }

func (upToDate) Observe(context.Context, fleet.Target, fleet.Step) (fleet.Observation, error) {
	return fleet.Observation{Verdict: fleet.Done}, nil
}

func (upToDate) Peek(context.Context, fleet.Target, fleet.Step) (fleet.Observation, bool) {
	return fleet.Observation{}, false
}

// callsInASoak returns how many calls one check makes in ten minutes of a soak, at an interval of a minute. The rest of the fleet waits in a second wave.
func callsInASoak(t testing.TB, query string, clusters, underWay int) int {
	ctx, cancel := context.WithCancel(t.Context())
	now, team := time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC), new(counter)
	rules := fleet.Rules{Checks: []fleet.TeamCheck{{Name: "errors", Query: query, Interval: time.Minute}}}
	env := jobs.Env{
		DB: testkit.Must(db.Open(ctx, filepath.Join(t.TempDir(), "db"))), Log: slog.New(slog.DiscardHandler),
		Now: func() time.Time { return now }, Rules: func() fleet.Rules { return rules },
	}
	upgrades, rollouts := New(env, Options{Clusters: upToDate{}, Checker: team, Drivers: map[fleet.Kind]Driver{fleet.CAPI: upToDate{}}})
	defer func() {
		cancel()
		_, _ = upgrades.Run(ctx), rollouts.Run(ctx) // ctx has ended, so they only shut down
		testkit.Check(env.DB.Close())
	}()
	var ids []string
	testkit.Check(env.DB.Update(ctx, func(tx db.Tx) error {
		for i := range clusters {
			ids = append(ids, fmt.Sprint("c", i))
			testkit.Check(tx.AddCluster(ctx, fleet.Cluster{ID: ids[i], Name: ids[i], Kind: fleet.CAPI, Version: "v1.33.5", Report: fleet.Report{Identity: ids[i]}}))
		}
		return nil
	}))
	waves := []fleet.WaveSpec{{ClusterIDs: ids[:underWay], Concurrency: underWay, Soak: time.Hour}, {Selector: "*"}}
	id := testkit.Must(rollouts.Request(ctx, operator, fleet.RolloutRequest{Version: "v1.34.1", Waves: waves})).ID
	testkit.Check(rollouts.Reconcile(ctx, id))
	testkit.Must(rollouts.Decide(ctx, id, fleet.Decision{Action: fleet.Approve, By: approver, PlanHash: testkit.Must(env.DB.RolloutState(ctx, id)).PlanHash}))
	for testkit.Must(env.DB.RolloutWithoutMembers(ctx, id)).Waves[0].SoakFrom.IsZero() {
		testkit.Check(rollouts.Reconcile(ctx, id))
		for _, u := range testkit.Must(env.DB.ActiveUpgrades(ctx)) {
			testkit.Check(upgrades.Reconcile(ctx, u.ID))
		}
		now = now.Add(time.Second) // so that the clusters' turns do not coincide
	}

	team.calls.Store(0)
	for range 120 {
		now = now.Add(5 * time.Second)
		testkit.Check(rollouts.Reconcile(ctx, id))
	}
	return int(team.calls.Load())
}

const sharedQuery, ownQuery = `max(errors)`, `errors{cluster="{{cluster}}"}`

func TestCallsGrowWithTheClustersUnderWayAndASharedCheckNotEvenWithThose(t *testing.T) {
	testkit.WantEqual(t, callsInASoak(t, ownQuery, 30, 2), 20)
	testkit.WantEqual(t, callsInASoak(t, sharedQuery, 30, 12), 10)
}

func BenchmarkCallsOfACheckInASoak(b *testing.B) {
	for _, query := range [][2]string{{"own", ownQuery}, {"shared", sharedQuery}} {
		for _, size := range [][2]int{{100, 5}, {1000, 5}, {1000, 50}} {
			b.Run(fmt.Sprintf("%s/fleet=%d/under-way=%d", query[0], size[0], size[1]), func(b *testing.B) {
				for b.Loop() {
					b.ReportMetric(float64(callsInASoak(b, query[1], size[0], size[1]))/10, "calls/min")
				}
			})
		}
	}
}

func TestAnEvaluationUnderWayServesAllButThoseWhoNeedALaterOne(t *testing.T) {
	var all evaluations
	var calls atomic.Int64
	var waiting sync.WaitGroup
	now, release := time.Now(), make(chan struct{})
	evaluate := func() fleet.CheckResult {
		calls.Add(1)
		<-release
		return fleet.CheckResult{Outcome: fleet.CheckPassed}
	}
	call := fleet.CheckCall{TeamCheck: fleet.TeamCheck{Interval: time.Minute}, NotBefore: now}
	clock := func() time.Time { return call.NotBefore }
	for range 20 {
		waiting.Go(func() { all.share("key", call, clock, evaluate) })
	}
	close(release)
	waiting.Wait()
	testkit.WantEqual(t, calls.Load(), 1)

	call.NotBefore = now.Add(time.Second)
	testkit.WantEqual(t, all.share("key", call, clock, evaluate).At, call.NotBefore)
	call.NotBefore = now.Add(-time.Hour) // the clock has been set back
	testkit.WantEqual(t, all.share("key", call, clock, evaluate).At, call.NotBefore)
	testkit.WantEqual(t, calls.Load(), 3)
}
