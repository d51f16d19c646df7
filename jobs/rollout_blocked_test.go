package jobs_test

import (
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	"slipway/jobs/upgrades"
)

func TestARetriedClusterWaitsForItsTurnAndThenSoaks(t *testing.T) {
	// With a cap of one, a blocked upgrade that kept its place would hold all the others.
	c := newFixture(t, hasCatalog, func(w *fixture) { w.Rules.MaxRunning = 1 }).gather(in("1", "blocked"), in("1", "fine"), in("2", "busy"), in("2", "last"))
	c.simulated["blocked"].AddBudget("shop", "web", 1, 1)
	c.simulated["busy"].Freeze(true)
	soaking := waves(1, "1", "2")
	soaking[0].Soak = time.Hour
	c.preview(fleet.RolloutRequest{Tolerance: 1, Waves: soaking}).decide(fleet.Approve)
	c.awaitRollout(fleet.Running, "Wave 1 soaks")
	c.skew.Add(int64(time.Hour))
	c.upgradeOf("busy").awaitStatus("has not yet observed")

	c.simulated["blocked"].RemoveBudget("shop", "web")
	c.decide(fleet.Retry)
	requireEqual(t, "the retried upgrade", c.member("blocked").Upgrade.State, fleet.Scheduled)
	c.simulated["busy"].Freeze(false)
	c.awaitRollout(fleet.Running, "Wave 1 soaks")
	c.requireWritten("fine", "busy", "blocked")
}

func TestAWaveWithNoSuccessHaltsWhateverTheTolerance(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "canary"), in("2", "later"))
	c.simulated["canary"].AddBudget("shop", "web", 1, 1)
	c.preview(fleet.RolloutRequest{Tolerance: 1, Waves: waves(1, "1", "2")}).decide(fleet.Approve)
	c.awaitRollout(fleet.NeedsAttention, "Halted by canary")
	c.requireWritten()
}

func TestAHaltHoldsTheFirstWriteOfAnUpgradeThatHasStarted(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "a"), in("1", "slow"), in("2", "later"))
	c.preview(fleet.RolloutRequest{Waves: waves(2, "1", "2")})
	c.driver.onObserve(func(fleet.Step, func() error) error { return fault.Errorf(fault.Unavailable, "no answer") })
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Running, "2 under way")
	c.upgradeOf("a").decide(fleet.Cancel)
	c.awaitRollout(fleet.NeedsAttention, "Halted by a")
	c.driver.observe.Store(nil)
	c.upgradeOf("slow").awaitState(fleet.Scheduled)
	c.requireWritten()
}

func TestAnHealthIssueAfterOneHopHoldsTheNextAndEveryOtherCluster(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "a", twoBehind), in("1", "b"))
	c.simulated["a"].Deploy("ingress", "nginx", 2, 2)
	c.configure(c.named("a").ID, func(s *fleet.Settings) { s.Utilities = []string{"ingress"} })
	c.driver.onApply(func(_ fleet.Step, apply func() error) error {
		c.simulated["a"].Deploy("ingress", "nginx", 2, 0)
		return apply()
	})
	c.launch(waves(1, "1")).awaitRollout(fleet.NeedsAttention, "not ready in namespace ingress")
	requireEqual(t, "the hop", c.member("a").Hop, 0)
	c.requireWritten("a")
}

func TestAClusterThatCannotBePlannedLetsTheNextGoFirstAndHaltsInTheEnd(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "a"), in("1", "b")).preview(fleet.RolloutRequest{Waves: waves(1, "1")})
	c.simulated["a"].SetFault(apiserver.Down)
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Running, "1 of 2 clusters done. a: Waiting until it can be planned")
	c.skew.Add(int64(upgrades.DefaultStallAfter))
	c.awaitRollout(fleet.NeedsAttention, "Halted by a: It cannot be planned")
}

func TestAPathWithAnImageMissingIsLeftOut(t *testing.T) {
	c := newFixture(t, hasCatalog, func(w *fixture) { w.Rules.Catalog[2].Images = nil }).gather(in("1", "a", twoBehind))
	c.preview(fleet.RolloutRequest{Waves: waves(1, "1")}).awaitRollout(fleet.Failed, "every cluster is left out")
	requireWords(t, c.member("a").LeftOut, "the catalog has none of v1.34.1 for aws")
}

func TestANewApprovalOfTheRolloutReachesAnUpgradeUnderWay(t *testing.T) {
	c := newFixture(t, hasCatalog, func(w *fixture) {
		w.Rules.Policies = []fleet.PolicyRule{{Policy: fleet.Policy{Lifetime: time.Minute}}}
	}).gather(in("1", "a"))
	c.simulated["a"].Freeze(true)
	a := c.launch(waves(1, "1")).upgradeOf("a")
	a.awaitStatus("has not yet observed")
	c.skew.Add(int64(time.Minute))
	c.simulated["a"].Freeze(false)
	a.awaitState(fleet.AwaitingApproval)
	c.awaitRollout(fleet.AwaitingApproval, "no longer valid")
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Succeeded, "1 cluster")
}
