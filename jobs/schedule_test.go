package jobs_test

import (
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

// opensIn gives every cluster a daily window of two hours, which opens after that long.
func opensIn(d time.Duration) func(*fixture) {
	return func(w *fixture) {
		const day = 24 * time.Hour
		start := time.Duration(time.Now().Add(d).UnixNano()) % day
		w.Rules.Calendar.Windows = []fleet.Window{{
			Name: "daily", Zone: time.UTC, Days: []time.Weekday{0, 1, 2, 3, 4, 5, 6}, Start: start, End: (start + 2*time.Hour) % day,
		}}
	}
}

func (c *rolloutFixture) request(name string) upgradeFixture {
	c.t.Helper()
	return upgradeFixture{fixture: c.fixture, management: c.management, cluster: c.simulated[name]}.submit(fleet.Request{})
}

func TestAnUpgradeWaitsForItsWindowAndStartsNoPhaseOutsideIt(t *testing.T) {
	v := newFixture(t, resyncsOften, opensIn(time.Hour)).requestSmall()
	v.cluster.Freeze(true)
	v.decide(fleet.Approve)
	u := v.upgrade()
	requireEqual(t, "state", u.State, fleet.Scheduled)
	requireEqual(t, "the wait", time.Until(u.Scheduling.OpensAt).Round(10*time.Minute), time.Hour)
	requireEqual(t, "the cluster", v.named("prod").State, fleet.Stable)

	v.restart()
	v.skew.Store(int64(3*time.Hour - 10*time.Minute))
	v.awaitStatus("has not yet observed")
	v.skew.Store(int64(3*time.Hour + time.Minute))
	v.cluster.Freeze(false)
	requireWords(t, v.awaitState(fleet.Scheduled).Status, "the window “daily”")
	v.requireWrites(controlPlaneOnly)

	override := fleet.Decision{Action: fleet.OverrideWindow, By: approver, Reason: "a fix"}
	_, err := v.upgrades.Decide(v.ctx(), v.id, override)
	requireError(t, err, fault.Forbidden, "admin")
	override.By = admin
	testkit.Must(v.upgrades.Decide(v.ctx(), v.id, override))
	v.requireSuccess(bothPatches)
}

func TestAnUpgradeIsScheduledForATimeBeyondTheLifeOfAnApproval(t *testing.T) {
	const delay = 5 * fleet.ApprovalLifetime
	v := newFixture(t, resyncsOften).discover("v1beta2", smallCluster("prod"))
	_, err := v.try(fleet.Request{StartAt: time.Now().Add(-time.Hour)})
	requireError(t, err, fault.Invalid, "in the future")
	v = v.submit(fleet.Request{StartAt: time.Now().Add(delay)})
	v.decide(fleet.Approve)
	requireWords(t, v.upgrade().Status, "the time that was asked for")
	v.skew.Store(int64(delay))
	v.requireSuccess(bothPatches)
}

func TestARolloutPassesOverAFrozenClusterUntilAnAdminOverrides(t *testing.T) {
	c := newFixture(t, hasCatalog, func(w *fixture) {
		w.Rules.Calendar.Freezes = []fleet.Freeze{{Name: "sale", Selector: "shop", Until: time.Now().Add(time.Hour)}}
	}).gather(in("1", "free"), func() capisim.ClusterSpec { s := in("1", "cart"); s.Labels["shop"] = "yes"; return s }())
	c.launch(waves(1, "1")).awaitRollout(fleet.Running, "1 of 2 clusters done. cart: Waiting for the end of the freeze “sale”")
	c.requireWritten("free")
	testkit.Check(c.try(fleet.Decision{Action: fleet.OverrideWindow, By: admin, Reason: "a fix"}))
	c.awaitRollout(fleet.Succeeded, "2 clusters")
}

func TestOneSwitchHoldsEveryNewWrite(t *testing.T) {
	c := newFixture(t).gather(in("1", "begun"), in("1", "next"))
	begun, next := c.request("begun"), c.request("next")
	begun.startFrozen()
	testkit.Must(c.upgrades.PauseAll(c.ctx(), operator, "an incident"))
	begun.cluster.Freeze(false)
	next.decide(fleet.Approve)
	c.restart()
	for _, v := range []upgradeFixture{begun, next} {
		requireWords(t, v.awaitState(fleet.Scheduled).Status, "cy has paused all upgrades (an incident)")
	}
	begun.requireWrites(controlPlaneOnly)
	testkit.Check(c.upgrades.ResumeAll(c.ctx(), admin))
	begun.awaitState(fleet.Succeeded)
	next.awaitState(fleet.Succeeded)
}

func TestTheGlobalCapHoldsAnUpgradeUntilAnotherHasEnded(t *testing.T) {
	c := newFixture(t, func(w *fixture) { w.Rules.MaxRunning = 1 }).gather(in("1", "first"), in("1", "next"))
	first, next := c.request("first"), c.request("next")
	first.startFrozen()
	next.decide(fleet.Approve)
	requireWords(t, next.upgrade().Status, "at most 1 upgrade")
	first.cluster.Freeze(false)
	next.awaitState(fleet.Succeeded)
	c.requireWritten("first", "next")
}

func TestAManagementClusterNeverUpgradesBesideOneThatItManages(t *testing.T) {
	for _, order := range [][2]string{{"self", "managed"}, {"managed", "self"}} {
		t.Run(order[0]+" first", func(t *testing.T) {
			c := newFixture(t).gather(in("1", "self"), in("1", "managed"), in("1", "sibling"))
			first, next := c.request(order[0]), c.request(order[1])
			c.stop()
			// As it is stored for a management cluster that manages itself.
			self := c.named("self")
			self.Report.Identity = c.named("mgmt").Report.Identity
			testkit.Check(c.DB.Update(c.ctx(), func(tx db.Tx) error { return tx.SaveCluster(c.ctx(), self) }))
			first.decide(fleet.Approve)
			next.decide(fleet.Approve)
			requireWords(t, next.upgrade().Status, "Waiting for the upgrade of "+order[0])
			sibling := c.request("sibling")
			sibling.decide(fleet.Approve)
			requireEqual(t, "the sibling is held", sibling.upgrade().State == fleet.Scheduled, order[0] == "self")
		})
	}
}

func TestAChangeOfLabelsCanOnlyTightenAPendingRequest(t *testing.T) {
	c := newFixture(t, hasCatalog, func(w *fixture) {
		w.Rules.Policies = []fleet.PolicyRule{{Selector: "wave=strict", Policy: fleet.Policy{Approvals: 2}}}
	}).gather(in("strict", "loosened"), in("lax", "tightened"), in("rolled", "member"))
	singles := []upgradeFixture{c.request("loosened"), c.request("tightened")}
	c.preview(fleet.RolloutRequest{Waves: waves(1, "rolled")})
	for name, label := range map[string]string{"loosened": "lax", "tightened": "strict", "member": "strict"} {
		singles[0].set("Cluster", name, "metadata.labels.wave", label)
		c.await("the new label", func() bool { return c.named(name).Labels["wave"] == label })
	}
	for _, v := range singles {
		v.decide(fleet.Approve)
		requireWords(t, v.upgrade().Status, "Waiting for 2 people", "1 approval so far")
	}
	c.decide(fleet.Approve)
	requireError(t, c.try(fleet.Decision{Action: fleet.Approve, By: approver}), fault.Conflict, "it takes 2 different people")
	c.requireWritten()
	testkit.Check(c.try(fleet.Decision{Action: fleet.Approve, By: admin}))
	c.awaitRollout(fleet.Succeeded, "1 cluster")
}

func TestARolloutWhoseApprovalHasExpiredAsksForAnother(t *testing.T) {
	soaking := waves(1, "1", "2")
	soaking[0].Soak = 2 * time.Hour
	c := newFixture(t, hasCatalog, func(w *fixture) {
		w.Rules.Policies = []fleet.PolicyRule{{Policy: fleet.Policy{Lifetime: time.Hour}}}
	}).gather(in("1", "canary"), in("2", "later")).launch(soaking)
	c.awaitRollout(fleet.Running, "soaks until")
	c.skew.Store(int64(2 * time.Hour))
	c.awaitRollout(fleet.AwaitingApproval, "no longer valid")
	c.requireWritten("canary")
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Succeeded, "2 clusters")
}
