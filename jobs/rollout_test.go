package jobs_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func twoBehind(s *capisim.ClusterSpec) { s.Version, s.Image = "v1.32.9", "ami-v1.32.9" }

func TestAMixedFleetRollsInThreeWavesOnOneApproval(t *testing.T) {
	w := newFixture(t, hasCatalog)
	c := w.gather(in("1", "canary", twoBehind), in("2", "anywhere", onVSphere), in("2", "classy", fromClass), in("3", "etcd", managedEtcd), in("3", "plain"))
	lagging := w.importEKS(awssim.EKSSpec{
		Name: "eks", Tags: map[string]string{"wave": "2"}, Addons: noAddons, Groups: []awssim.EKSGroup{{Name: "a", Nodes: 1, Version: "1.32"}, {Name: "b", Nodes: 1}},
	})
	c.preview(fleet.RolloutRequest{Waves: waves(2, "1", "2", "3")})
	requireEqual(t, "the canary's path", c.member("canary").Hops, []fleet.Hop{
		{Version: oldVersion, Images: map[string]string{"aws": "ami-" + oldVersion}}, {Version: newVersion, Images: map[string]string{"aws": "ami-" + newVersion}},
	})
	requireEqual(t, "the path on EKS", c.member("eks").Hops, []fleet.Hop{{Version: "v1.33"}, {Version: "v1.34"}})
	requireEqual(t, "the path where nothing is pinned", c.member("plain").Hops, []fleet.Hop{{Version: newVersion}})
	c.requireWritten()

	c.decide(fleet.Approve)
	c.restart()
	r := c.awaitRollout(fleet.Succeeded, "Upgraded 6 clusters to v1.34")
	lagging.requireUpdates("a 1.33", "1.34", "a 1.34", "b 1.34")
	upgrades := testkit.Must(c.DB.RolloutUpgrades(c.ctx(), c.id))
	requireEqual(t, "upgrades", len(upgrades), 8)
	for _, u := range upgrades {
		atOnce := 0
		for _, other := range upgrades {
			if r.Member(other.ClusterID).Wave < r.Member(u.ClusterID).Wave && u.StartedAt.Before(other.EndedAt) {
				t.Errorf("%s started before %s had ended", u.ClusterName, other.ClusterName)
			}
			if !other.StartedAt.After(u.StartedAt) && other.EndedAt.After(u.StartedAt) {
				atOnce++
			}
		}
		if simulated := c.simulated[u.ClusterName]; atOnce > 2 || u.State != fleet.Succeeded || simulated != nil && simulated.WorkersStartedEarly() {
			t.Errorf("%s is %s, as one of %d at once", u.ClusterName, u.State, atOnce)
		}
	}
}

func TestThePreviewSaysWhyAClusterIsLeftOut(t *testing.T) {
	at := func(version string) func(*capisim.ClusterSpec) {
		return func(s *capisim.ClusterSpec) { s.Version = version }
	}
	c := newFixture(t, hasCatalog).gather(
		in("1", "fine"), in("1", "there", at(newVersion)), in("1", "past", at("v1.34.2")), in("1", "ancient", at("v1.30.1")), in("1", "busy"),
		in("1", "paused", func(s *capisim.ClusterSpec) { s.Paused = true }),
	)
	testkit.Must(c.upgrades.Request(c.ctx(), operator, c.named("busy").ID, fleet.Request{Version: parsed(newVersion)}))
	c.preview(fleet.RolloutRequest{Waves: []fleet.WaveSpec{{Selector: selector.Everything}}})
	for name, why := range map[string]string{
		"there": "already at v1.34.1", "past": "past v1.34.1", "ancient": "the catalog has no patch of v1.31", "busy": "has an active upgrade",
		"paused": "paused", "mgmt": "Slipway cannot upgrade it",
	} {
		requireWords(t, c.member(name).LeftOut, why)
		requireEqual(t, "the rollout of "+name, c.named(name).RolloutID, "")
		requireEqual(t, name+" is already there", c.member(name).State() == fleet.MemberAlreadyThere, name == "there" || name == "past")
	}

	own := c.upgradeOf("fine")
	_, err := c.upgrades.Decide(c.ctx(), own.id, fleet.Decision{Action: fleet.Approve, By: approver, PlanHash: own.upgrade().Plan.Hash()})
	requireError(t, err, fault.Conflict, "is part of the rollout")

	c.decide(fleet.Reject)
	requireEqual(t, "its upgrade", own.upgrade().State, fleet.Cancelled)
	requireEqual(t, "its rollout", c.named("fine").RolloutID, "")
	c.requireWritten()
}

func TestABrokenCanaryStopsTheRolloutUntilAPersonActs(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "canary"), in("1", "second"), in("2", "later"))
	c.simulated["canary"].StopJoining(true)
	c.launch(waves(1, "1", "2"))
	canary := c.upgradeOf("canary")
	canary.awaitUpgrade("the roll to stick", func(u fleet.Upgrade) bool { return diagnosis(u).Cause == fleet.CauseNoNode })
	c.await("the stall", func() bool { c.skew.Add(int64(time.Minute)); return new(canary.upgrade()).Stalled() })
	c.awaitRollout(fleet.NeedsAttention, "Halted by canary")

	// The halt outlasts its cause, and a restart.
	c.simulated["canary"].StopJoining(false)
	c.await("the canary to finish by itself", func() bool { return canary.upgrade().State == fleet.Succeeded })
	c.restart()
	testkit.Check(c.rollouts.Reconcile(c.ctx(), c.id))
	c.requireWritten("canary")
	c.decide(fleet.Resume)
	c.awaitRollout(fleet.Succeeded, "3 clusters")
	c.requireWritten("canary", "second", "later")
}

func TestAFailureWithinTheToleranceHoldsNothingAndIsNoSuccess(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "blocked"), in("1", "fine"), in("2", "later"))
	c.simulated["blocked"].AddBudget("shop", "web", 1, 1)
	c.preview(fleet.RolloutRequest{Tolerance: 1, Waves: waves(1, "1", "2")}).decide(fleet.Approve)
	c.awaitRollout(fleet.NeedsAttention, "Halted by blocked: Preflight blocks")
	c.requireWritten("fine", "later")

	c.simulated["blocked"].RemoveBudget("shop", "web")
	c.decide(fleet.Retry)
	c.awaitRollout(fleet.Succeeded, "3 clusters")
}

func TestACancelledUpgradeHaltsAndCanBeRetriedOrSkipped(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "a"), in("1", "b")).preview(fleet.RolloutRequest{Waves: waves(1, "1")})
	c.upgradeOf("a").decide(fleet.Cancel)
	c.upgradeOf("b").decide(fleet.Cancel)
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.NeedsAttention, "Halted by a and 1 more: Cancelled by ben")
	c.skip("a")
	c.decide(fleet.Retry)
	c.awaitRollout(fleet.Succeeded, "1 cluster to v1.34, with 1 skipped")
	c.requireWritten("b")
}

func TestOnlyANewHealthIssueHaltsTheSoak(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(*capisim.Cluster)
		words string
	}{
		"a Node":    {func(c *capisim.Cluster) { c.SetNode(kubesim.NodeSpec{Name: "extra", Version: newVersion}) }, "not ready: extra"},
		"the CNI":   {func(c *capisim.Cluster) { c.BreakCNI(true); c.Step(); c.Step() }, "CNI is not healthy"},
		"no CNI":    {func(c *capisim.Cluster) { c.Delete("DaemonSet", "kube-system", "cilium") }, "the CNI has gone"},
		"a utility": {func(c *capisim.Cluster) { c.Deploy("ingress", "nginx", 2, 0) }, "not ready in namespace ingress"},
		"silence":   {func(c *capisim.Cluster) { c.SetFault(apiserver.Down) }, "cannot be reached"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newFixture(t, hasCatalog).gather(in("1", "canary"), in("2", "later"))
			c.simulated["canary"].Deploy("ingress", "nginx", 2, 2)
			c.configure(c.named("canary").ID, func(s *fleet.Settings) { s.Utilities = []string{"missing", "ingress"} })
			soaking := waves(1, "1", "2")
			soaking[0].Soak = time.Hour
			c.launch(soaking).awaitRollout(fleet.Running, "soaks until")
			c.await("a look at the canary", func() bool { return !c.member("canary").ProbedAt.IsZero() })
			requireEqual(t, "what the missing utility counts as", c.member("canary").Unhealthy, fleet.PendingFailure{})

			test.spoil(c.simulated["canary"])
			c.skew.Store(int64(time.Hour)) // the soak's time is up, and only a fresh probe may end it
			c.awaitRollout(fleet.NeedsAttention, test.words)
			c.requireWritten("canary")
			c.skip("canary")
			requireWords(t, c.member("canary").Detail(), "It was upgraded to v1.34.1. Skipped by")
			c.decide(fleet.Resume)
			c.awaitRollout(fleet.AwaitingApproval, "Wave 1 proves nothing")
			c.decide(fleet.Approve)
			c.awaitRollout(fleet.Succeeded, "1 skipped. Changed, but not finished: canary")
		})
	}
}

func TestAPlanThatHasChangedWaitsForAnApprovalOfItsOwn(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "edited")).preview(fleet.RolloutRequest{Waves: waves(1, "1")})
	shown := c.upgradeOf("edited")
	shown.set("Cluster", "edited", `metadata.labels["app.kubernetes.io/instance"]`, "helm")
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Running, "not the one that the rollout's approval covers")
	requireEqual(t, "the upgrade that was shown", shown.upgrade().State, fleet.Cancelled)
	c.requireWritten()

	c.upgradeOf("edited").decide(fleet.Approve)
	c.awaitRollout(fleet.Succeeded, "1 cluster")
}

func TestALaterHopThatWouldRollAnotherGroupWaitsForAnApprovalOfItsOwn(t *testing.T) {
	w := newFixture(t, hasCatalog)
	f := w.importEKS(awssim.EKSSpec{Version: "1.32", Tags: map[string]string{"wave": "1"}, Groups: oneGroup, Addons: noAddons})
	f.before(ekstypes.NodeGroupKind, func() { f.eks.AddGroup(awssim.EKSGroup{Name: "unseen", Nodes: 1}) })
	c := (&rolloutFixture{fixture: w}).launch(waves(1, "1"))
	c.awaitRollout(fleet.Running, "not the one that the rollout's approval covers")
	f.requireUpdates("1.33", "general 1.33")
}

func TestALaterHopThatTakesAnAddonToAnotherMajorWaitsForAnApprovalOfItsOwn(t *testing.T) {
	const v1, laterV1, v2 = "v1.11.4-eksbuild.2", "v1.12.3-eksbuild.1", "v2.0.0-eksbuild.1"
	start := func(t *testing.T, next string) (eksFixture, *rolloutFixture) {
		w := newFixture(t, hasCatalog)
		w.aws.SetAddonVersions("coredns", release(v1, "1.32*", "1.33*"), release(next, "1.34*"))
		f := w.importEKS(awssim.EKSSpec{Version: "1.32", Tags: map[string]string{"wave": "1"}, Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "coredns"}}})
		return f, (&rolloutFixture{fixture: w}).launch(waves(1, "1"))
	}
	t.Run("another major", func(t *testing.T) {
		f, c := start(t, v2)
		c.awaitRollout(fleet.Running, "not the one that the rollout's approval covers")
		f.requireUpdates("1.33", "general 1.33")
		c.upgradeOf("prod").decide(fleet.Approve)
		c.awaitRollout(fleet.Succeeded, "1 cluster")
		f.requireUpdates("1.33", "general 1.33", "1.34", "coredns "+v2, "general 1.34")
	})
	t.Run("the same major", func(t *testing.T) {
		f, c := start(t, laterV1)
		c.awaitRollout(fleet.Succeeded, "1 cluster")
		f.requireUpdates("1.33", "general 1.33", "1.34", "coredns "+laterV1, "general 1.34")
	})
}

func TestAWaveWaitsForItsOwnApproval(t *testing.T) {
	gated := waves(1, "1", "2")
	gated[1].Approval = true
	c := newFixture(t, hasCatalog).gather(in("1", "canary"), in("2", "later")).launch(gated)
	c.awaitRollout(fleet.AwaitingApproval, "to approve Wave 2")
	requireError(t, c.try(fleet.Decision{Action: fleet.Approve, By: approver, Stage: fleet.StagePlan}), fault.Conflict, "at the wave-2 stage")
	c.requireWritten("canary")
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Succeeded, "2 clusters")
}

func TestAPauseHoldsTheNextWriteAndACancelEndsEveryUpgrade(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "canary"), in("2", "later"))
	c.simulated["canary"].Freeze(true)
	c.launch(waves(1, "1", "2"))
	canary := c.upgradeOf("canary")
	canary.awaitStatus("has not yet observed")
	c.decide(fleet.Pause)
	c.simulated["canary"].Freeze(false)
	canary.awaitStatus("its rollout is paused")
	canary.requireWrites(controlPlaneOnly)

	c.decide(fleet.Cancel)
	for _, u := range testkit.Must(c.DB.RolloutUpgrades(c.ctx(), c.id)) {
		requireEqual(t, u.ClusterName, u.State, fleet.Cancelled)
	}
	requireEqual(t, "the tally", c.rollout().Counts, fleet.Counts{fleet.MemberCancelled: 2})
	requireWords(t, c.member("canary").Detail(), "It is partway to v1.34.1. Cancelled by")
	requireEqual(t, "the other has changed", c.member("later").Changed(), false)
	requireWords(t, c.rollout().Status, "Changed, but not finished: canary")
	canary.requireWrites(controlPlaneOnly)
}

func TestAPatternIsSavedUnderItsNameInAnyLetterCase(t *testing.T) {
	w := newFixture(t)
	testkit.Must(w.rollouts.SavePattern(w.ctx(), operator, "Usual", waves(1, "old")))
	testkit.Must(w.rollouts.SavePattern(w.ctx(), operator, " usual ", []fleet.WaveSpec{{Selector: " env == prod "}}))
	requireEqual(t, "waves", testkit.Must(w.DB.Pattern(w.ctx(), "USUAL")).Waves, []fleet.WaveSpec{{Name: "Wave 1", Selector: "env=prod", Concurrency: 1}})
	testkit.Check(w.rollouts.DeletePattern(w.ctx(), operator, "Usual"))
	requireEqual(t, "patterns", len(testkit.Must(w.DB.Patterns(w.ctx()))), 0)
}

func BenchmarkPreview(b *testing.B) {
	for _, n := range []int{50, 100, 200, 500} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			specs := make([]capisim.ClusterSpec, n)
			for i := range specs {
				specs[i] = in("1", fmt.Sprint("c", i))
			}
			c := openFixture(b, hasCatalog).gather(specs...)
			for b.Loop() {
				r := c.preview(fleet.RolloutRequest{Waves: waves(1, "1")}).rollout()
				b.StopTimer()
				requireEqual(b, "a cluster has no plan", slices.ContainsFunc(r.Members, func(m *fleet.Member) bool { return m.PlanHash == "" }), false)
				c.decide(fleet.Cancel)
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed().Milliseconds())/float64(b.N*n), "ms/cluster")
		})
	}
}
