package jobs_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
	"slipway/jobs/upgrades"
)

// fixedCache is a driver whose cache always says the same.
type fixedCache struct {
	upgrades.Driver
	says fleet.Observation
}

func (d fixedCache) Peek(context.Context, fleet.Target, fleet.Step) (fleet.Observation, bool) {
	return d.says, true
}

// rollingInLockstep returns an upgrade whose control plane has been written, and moves only when the test says so.
func rollingInLockstep(t *testing.T, traits ...func(*capisim.ClusterSpec)) upgradeFixture {
	t.Helper()
	v := newFixture(t, inLockstep).request("v1beta2", prod(traits...), fleet.Request{})
	v.cluster.SetTick(time.Hour)
	v.decide(fleet.Approve)
	v.reconcileUntil("the first write", func(u fleet.Upgrade) bool { return u.Progress[0].Write == fleet.WriteAccepted })
	return v
}

func (v upgradeFixture) reconcile() fleet.Upgrade {
	testkit.Check(v.upgrades.Reconcile(v.ctx(), v.id))
	return v.upgrade()
}

// reconcileUntil lets the runner and the controllers take turns.
func (v upgradeFixture) reconcileUntil(what string, done func(fleet.Upgrade) bool) {
	v.t.Helper()
	for range 100 {
		if done(v.reconcile()) {
			return
		}
		v.cluster.Step()
	}
	v.t.Fatalf("gave up on %s: %s", what, v.upgrade().Status)
}

func TestACacheReleasesNothing(t *testing.T) {
	t.Parallel()
	for name, says := range map[string]fleet.Observation{
		"done": {Verdict: fleet.Done}, "skipped": {Verdict: fleet.Skipped}, "not started": {Verdict: fleet.NotStarted},
		"drifted": {Verdict: fleet.Drifted}, "failing": {Verdict: fleet.Waiting, Failing: true},
	} {
		t.Run(name, func(t *testing.T) {
			v := rollingInLockstep(t)
			v.drivers[fleet.CAPI] = fixedCache{v.drivers[fleet.CAPI], says}
			if u := v.reconcile(); u.State != fleet.Running || u.Current() != 0 || !strings.HasPrefix(u.Status, "Waiting for 1 of 1 control plane") {
				t.Errorf("the upgrade is %s at step %d: %s", u.State, u.Current(), u.Status)
			}
			v.decide(fleet.Pause)
			if u := v.reconcile(); u.Current() != 0 || u.Progress[0].Drifted {
				t.Errorf("while paused, it is at step %d: %s", u.Current(), u.Status)
			}
			v.requireWrites(controlPlaneOnly)
		})
	}
}

func TestACacheNeitherLoosensAGateNorCountsAsARead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		says fleet.Observation
		kept bool
	}{
		"a smaller group":    {says: fleet.Observation{Want: 1}},
		"an old newest Node": {says: fleet.Observation{NewestNode: time.Unix(1, 0)}},
		"nothing new":        {kept: true},
	} {
		t.Run(name, func(t *testing.T) {
			v := rollingInLockstep(t, func(s *capisim.ClusterSpec) { s.Workers[0].Replicas = 2 })
			v.reconcileUntil("the workers", func(u fleet.Upgrade) bool { return u.Progress[2].Write == fleet.WriteAccepted })
			before := v.reconcile()
			c.says.Verdict, c.says.Summary = fleet.Waiting, "Not yet"
			v.drivers[fleet.CAPI] = fixedCache{v.drivers[fleet.CAPI], c.says}
			v.skew.Add(int64(time.Second))
			u := v.reconcile()
			requireEqual(t, "the step", u.Step(2), before.Step(2))
			requireEqual(t, "whether the cache was believed", u.Status == "Not yet", c.kept)
			requireEqual(t, "whether the last read is as old as before", u.ObservedAt.Equal(before.ObservedAt), c.kept)
		})
	}
}

func TestAPeekListsNoNodes(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.startFrozen()
	target, step := testkit.Must(v.clusters.Target(v.ctx(), v.named("prod"))), v.upgrade().Plan.Steps
	if !testkit.Eventually(waitTimeout, func() bool { _, ok := v.drivers[fleet.CAPI].Peek(v.ctx(), target, step[0]); return ok }) {
		t.Fatal("the control plane's step has no caches")
	}
	_, ok := v.drivers[fleet.CAPI].Peek(v.ctx(), target, step[1])
	requireEqual(t, "a peek at the CNI, whose Nodes are not watched yet", ok, false)
}

func TestACacheThatMissedTheEndHoldsAStepOnlyUntilAFreshReadIsDue(t *testing.T) {
	v := rollingInLockstep(t)
	v.drivers[fleet.CAPI] = fixedCache{v.drivers[fleet.CAPI], fleet.Waiting.Because("Not yet")}
	for range 30 {
		v.cluster.Step()
	}
	v.skew.Add(int64(5 * v.options.Upgrades.Resync))
	requireEqual(t, "the status", v.reconcile().Status, "Not yet")
	v.skew.Add(int64(v.options.Upgrades.Resync))
	requireEqual(t, "the control plane's step", v.reconcile().Progress[0].State, fleet.StepDone)
}

func TestAWaitingRollIsFollowedWithoutListingAnything(t *testing.T) {
	v := newFixture(t).requestSmall()
	var lists atomic.Int32
	v.sandbox.Intercept(func(w http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
		if strings.Contains(r.URL.Path, "cluster.x-k8s.io") && !r.URL.Query().Has("watch") {
			lists.Add(1)
		}
		serve(w)
	})
	v.startFrozen()
	pause := func(value, status string) {
		v.management.Edit("Cluster", "default", "prod", `{"spec": {"paused": `+value+`}}`)
		v.awaitUpgrade(status, func(u fleet.Upgrade) bool { return strings.Contains(u.Status, "paused") == (value == "true") })
	}
	// The first rounds may come before the caches have synced.
	if !testkit.Eventually(waitTimeout, func() bool {
		before := lists.Load()
		pause("true", "the pause")
		pause("false", "the end of the pause")
		return lists.Load() == before
	}) {
		t.Error("each event has the cluster's objects listed again")
	}
}

// countedPreflight counts the runs, and adds a finding to each of the first few. Its cache is always right.
type countedPreflight struct {
	upgrades.Driver
	runs  *int
	finds []fleet.Result
}

func (d countedPreflight) Peek(ctx context.Context, t fleet.Target, step fleet.Step) (fleet.Observation, bool) {
	seen, err := d.Observe(ctx, t, step)
	return seen, err == nil
}

func (d countedPreflight) Preflight(ctx context.Context, t fleet.Target, plan fleet.Plan, removed []fleet.Removal) ([]fleet.Result, error) {
	results, err := d.Driver.Preflight(ctx, t, plan, removed)
	if *d.runs++; *d.runs <= len(d.finds) {
		results = append(results, d.finds[*d.runs-1])
	}
	return results, err
}

func TestPreflightForTheWorkersRunsWhileTheControlPlanesStatusLags(t *testing.T) {
	t.Parallel()
	blocker := fleet.NewResult(fleet.CauseWebhook, fleet.Blocker, "A webhook is down", fleet.Offender{Name: "policy"})
	unread, leftOut := fleet.FailedRead(fleet.CauseWebhook, "The read timed out"), fleet.FailedRead(fleet.CauseHelm, "Slipway may not read Secrets")
	leftOut.Optional = true
	stuck := fleet.NewResult(fleet.CauseUnsettled, fleet.Blocker, "A worker's deletion does not end", fleet.Offender{Name: "Machine a"})
	for name, c := range map[string]struct {
		finds    []fleet.Result
		wait     time.Duration
		runs     int
		state    fleet.UpgradeState
		warnings []string
	}{
		"and is not repeated":                       {runs: 1, state: fleet.Running},
		"and is not repeated for an optional right": {finds: []fleet.Result{leftOut}, runs: 1, state: fleet.Running},
		"and keeps a warning about the workers":     {finds: []fleet.Result{stuck}, runs: 1, warnings: []string{stuck.Message}, state: fleet.Running},
		"and again if the wait was long":            {wait: 16 * time.Second, runs: 2, state: fleet.Running},
		"and again if a read failed":                {finds: []fleet.Result{unread}, runs: 2, state: fleet.Running},
		"and again if it found a passing blocker":   {finds: []fleet.Result{blocker}, runs: 2, state: fleet.Running},
		"and again to stop at a blocker that lasts": {finds: []fleet.Result{blocker, blocker}, runs: 2, state: fleet.NeedsAttention},
	} {
		t.Run(name, func(t *testing.T) {
			v, runs := rollingInLockstep(t), 0
			v.drivers[fleet.CAPI] = countedPreflight{v.drivers[fleet.CAPI], &runs, c.finds}
			v.reconcile()
			requireEqual(t, "the runs before the machines are new", runs, 0)
			for range 30 {
				v.cluster.Step()
			}
			setReady := func(count string) {
				v.management.Edit(kindControlPlane, "default", "prod-cp", `{"status": {"readyReplicas": `+count+`}}`)
			}
			setReady("0")
			v.reconcile()
			if u := v.reconcile(); runs != 1 || len(u.Preflight.Blockers()) > 0 || u.Current() != 0 || u.State != fleet.Running {
				t.Fatalf("after %d runs, the upgrade is %s at step %d: %s", runs, u.State, u.Current(), u.Status)
			}
			v.skew.Add(int64(c.wait))
			setReady("1")
			v.reconcileUntil("the workers", func(u fleet.Upgrade) bool { return u.Progress[2].Write != "" || u.State != fleet.Running })
			u := v.upgrade()
			requireEqual(t, "the runs", runs, c.runs)
			requireEqual(t, "the state", u.State, c.state)
			var warnings []string
			for _, r := range u.Preflight.Results {
				if r.Cause == fleet.CauseUnsettled && r.Outcome != fleet.Pass {
					warnings = append(warnings, r.Message)
				}
			}
			requireEqual(t, "the warnings about health, which the lag is not among", warnings, c.warnings)
		})
	}
}

func TestAStepThatTheCacheCallsDoneLeadsToTheNextWriteInOneReconcile(t *testing.T) {
	v := rollingInLockstep(t)
	v.reconcileUntil("the first workers", func(u fleet.Upgrade) bool { return u.Progress[2].Write == fleet.WriteAccepted })
	for range 30 {
		v.cluster.Step()
	}
	var requests atomic.Int32
	v.driver.onApply(func(_ fleet.Step, apply func() error) error {
		v.sandbox.Intercept(func(w http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
			if strings.Contains(r.Name, "machinedeployments") && !r.URL.Query().Has("watch") {
				requests.Add(1)
			}
			serve(w)
		})
		return apply()
	})
	v.drivers[fleet.CAPI] = fixedCache{v.drivers[fleet.CAPI], fleet.Observation{Verdict: fleet.Done}}
	u := v.reconcile()
	requireEqual(t, "the first group's step", u.Progress[2].State, fleet.StepDone)
	requireEqual(t, "the second group's write", u.Progress[3].Write, fleet.WriteAccepted)
	requireEqual(t, "the requests of that write", requests.Load(), 1)
}

func TestAWaitForACommitUsesTheCache(t *testing.T) {
	v := newFixture(t, inLockstep).request("v1beta2", prod(inGit), fleet.Request{})
	v.cluster.SetTick(time.Hour)
	v.decide(fleet.Approve)
	v.reconcileUntil("the request for a commit", func(u fleet.Upgrade) bool { return u.Progress[0].AwaitsCommit })
	v.drivers[fleet.CAPI] = fixedCache{v.drivers[fleet.CAPI], fleet.Observation{Verdict: fleet.NotStarted}}
	reads := 0
	v.driver.onObserve(func(_ fleet.Step, observe func() error) error { reads++; return observe() })
	v.reconcile()
	requireEqual(t, "the fresh reads", reads, 0)
}

func TestACacheDoesNotEndAnOutage(t *testing.T) {
	v := rollingInLockstep(t)
	v.reconcile()
	v.driver.onObserve(func(fleet.Step, func() error) error { return fault.Errorf(fault.Unavailable, "no answer") })
	driver := v.drivers[fleet.CAPI]
	v.drivers[fleet.CAPI] = fixedCache{driver, fleet.Observation{Verdict: fleet.Done}} // which leads to a fresh read
	requireError(t, v.upgrades.Reconcile(v.ctx(), v.id), fault.Unavailable, "no answer")
	v.drivers[fleet.CAPI] = fixedCache{driver, fleet.Waiting.Because("Not yet")}
	requireError(t, v.upgrades.Reconcile(v.ctx(), v.id), fault.Unavailable, "no answer")
}

func TestBadNewsOfALaterStepCountsOnlyInAReadOfItsOwn(t *testing.T) {
	v := rollingInLockstep(t)
	for range 30 {
		v.cluster.Step()
	}
	v.drivers[fleet.CAPI] = driftedCNI{fixedCache{v.drivers[fleet.CAPI], fleet.Observation{Verdict: fleet.Done}}}
	if u := v.reconcile(); u.Current() != 1 || u.State != fleet.Running {
		t.Errorf("the upgrade is %s at step %d: %s", u.State, u.Current(), u.Status)
	}
	requireEqual(t, "the state after that read", v.reconcile().State, fleet.NeedsAttention)
}

type driftedCNI struct{ upgrades.Driver }

func (d driftedCNI) Observe(ctx context.Context, t fleet.Target, step fleet.Step) (fleet.Observation, error) {
	if step.Phase == fleet.PhaseCNI {
		return fleet.Drifted.Because("Someone changed it"), nil
	}
	return d.Driver.Observe(ctx, t, step)
}

func TestAnEditJustBeforeTheWriteIsNotOverwritten(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.cluster.Freeze(true)
	v.driver.onApply(func(_ fleet.Step, apply func() error) error {
		v.set(kindControlPlane, "prod-cp", "spec.version", "v1.33.9")
		return apply()
	})
	v.decide(fleet.Approve)
	v.requireAttention("v1.33.9")
	requireEqual(t, "the version", v.field(kindControlPlane, "prod-cp", "spec.version"), "v1.33.9")
}
