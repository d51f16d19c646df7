package jobs_test

import (
	"slices"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
)

func TestACanaryThatCannotBePlannedLeavesTheNextWaveToAnApprover(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "canary", func(s *capisim.ClusterSpec) { s.Paused = true }), in("2", "later"))
	soaking := waves(1, "1", "2")
	soaking[0].Soak = 24 * time.Hour
	c.launch(soaking).awaitRollout(fleet.AwaitingApproval, "Wave 1 proves nothing")
	c.restart()
	testkit.Check(c.rollouts.Reconcile(c.ctx(), c.id))
	c.requireWritten()

	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Succeeded, "Upgraded 1 cluster to v1.34, with 1 that cannot go")
}

func TestEachKindOfClusterThatHasTheVersionIsAlreadyThere(t *testing.T) {
	w := newFixture(t, hasCatalog)
	c := w.gather(in("1", "anywhere", onVSphere), in("1", "classy", fromClass), in("1", "plain"))
	w.importEKS(awssim.EKSSpec{Name: "eks", Tags: map[string]string{"wave": "1"}, Addons: noAddons, Groups: oneGroup})
	r := c.preview(fleet.RolloutRequest{Version: "1.33", Waves: waves(1, "1")}).rollout()
	requireEqual(t, "the tally", r.Counts, fleet.Counts{fleet.MemberAlreadyThere: 4})
}

func TestANodeThatWasJoiningAtTheBaselineIsWatchedOnceItHasJoined(t *testing.T) {
	noCNI := func(spec *capisim.ClusterSpec) { spec.CNI = "" } // the sandbox gives a Node that a test adds no agent
	c := newFixture(t, hasCatalog).gather(in("1", "canary", noCNI))
	soaking := waves(1, "1")
	soaking[0].Soak = time.Hour
	joining := kubesim.NodeSpec{Name: "extra", Version: newVersion}
	c.launch(soaking).awaitRollout(fleet.Running, "soaks until")
	c.stop()
	c.simulated["canary"].SetNode(joining)
	issues := testkit.Must(c.clusters.HealthIssues(c.ctx(), c.member("canary").ClusterID))
	testkit.Check(c.DB.Update(c.ctx(), func(tx db.Tx) error {
		_, err := tx.ChangeRollout(c.ctx(), c.id, func(r *fleet.Rollout) error { r.Members[0].SetBaseline(issues); return nil })
		return err
	}))
	probe := func(ready bool) *fleet.Member {
		joining.Ready = ready
		c.simulated["canary"].SetNode(joining)
		c.skew.Add(int64(time.Minute))
		testkit.Check(c.rollouts.Reconcile(c.ctx(), c.id))
		return c.member("canary")
	}
	requireEqual(t, "while it joins", probe(false).Unhealthy.Message, "")
	requireEqual(t, "its excuse", slices.Contains(probe(true).Baseline, "nodes extra"), false)
	requireEqual(t, "when it fails", probe(false).Unhealthy.Message, "a Node is not ready: extra")
}
