package jobs_test

import (
	"testing"
	"time"

	"slipway/internal/eks"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
)

var deprecatedAPIs = awssim.EKSInsight{Name: "Deprecated APIs", Status: "ERROR", Reason: "in use"}

// withStaleInsights approves an upgrade, and returns once it waits for a refresh that will find these.
func (f eksFixture) withStaleInsights(age time.Duration, current ...awssim.EKSInsight) eksFixture {
	f.t.Helper()
	f.eks.Hold(true)
	f.eks.AgeInsights(age, current...)
	f = f.submit("1.34", fleet.Options{})
	f.decide(fleet.Approve)
	f.awaitStatus("Waiting before the first write: EKS's insights for v1.34 are stale")
	return f
}

func TestTheFirstWriteWaitsForFreshInsights(t *testing.T) {
	f := newFixture(t).importEKS(small).withStaleInsights(20*time.Hour, deprecatedAPIs)
	requireWords(t, f.finding(eks.CauseInsight, fleet.Unchecked), "(20 h 0 min before this check), and a refresh is under way")
	f.restart()
	f.eks.Hold(false)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "Insight “Deprecated APIs”")
	f.requireUpdates()
	requireEqual(t, "refreshes", f.eks.Refreshes(), 1)
}

func TestAnErrorThatWasJustFixedIsRefreshedAwayWithNoOverride(t *testing.T) {
	f := newFixture(t).importEKS(small)
	f.eks.SetInsights(deprecatedAPIs)
	f = f.withStaleInsights(15 * time.Minute)
	f.eks.Hold(false)
	f.requireSuccess(bothUpdates...)
}

func TestFreshInsightsAreNotRefreshed(t *testing.T) {
	f := newFixture(t).importEKS(small)
	f.eks.AgeInsights(15 * time.Minute)
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, f.finding(eks.CauseInsight, fleet.Pass), "(15 min before this check)")
	requireEqual(t, "refreshes", f.eks.Refreshes(), 0)
}

func TestARefreshThatDoesNotComeLeavesTheInsightsUnchecked(t *testing.T) {
	for words, mishap := range map[string]func(eksFixture){
		"a refresh has just ended as FAILED": func(f eksFixture) { f.eks.FailNextRefresh(); f.eks.Settle() },
		"eks:DescribeInsightsRefresh":        func(f eksFixture) { f.aws.Deny("eks:DescribeInsightsRefresh") },
		"a refresh is under way":             func(f eksFixture) { f.eks.AgeInsights(20 * time.Hour); f.skew.Add(int64(11 * time.Minute)) },
	} {
		t.Run(words, func(t *testing.T) {
			f := newFixture(t).importEKS(small).withStaleInsights(20 * time.Hour)
			mishap(f)
			f.awaitStatus("is in progress")
			requireWords(t, f.finding(eks.CauseInsight, fleet.Unchecked), "are stale", words)
			requireEqual(t, "refreshes", f.eks.Refreshes(), 1)
		})
	}
}

func TestAWaitForInsightsDoesNotRunPreflightAtEveryReconcile(t *testing.T) {
	f := newFixture(t, inLockstep, func(w *fixture) { w.options.EKSPoll = time.Minute }).importEKS(small)
	f.eks.Hold(true)
	f.eks.AgeInsights(20 * time.Hour)
	f = f.submit("1.34", fleet.Options{})
	f.decide(fleet.Approve)
	for range 5 {
		requireEqual(t, "the failure of a look", f.upgrades.Reconcile(f.ctx(), f.id), nil)
	}
	requireEqual(t, "runs, with the request's", f.calls("eks:ListInsights"), 2)
}

// As reported in hashicorp/terraform-provider-aws#42031, from the day on which EKS enforced its insights.
func TestOnlyAnOverrideOfAnInsightForcesTheControlPlane(t *testing.T) {
	f := newFixture(t).requestEKS(withGroups(awssim.EKSGroup{Name: "general", Nodes: 1, Version: "1.32"}))
	f.eks.EnforceInsights(true)
	f.override() // of the group that lags
	f.before("Cluster", func() { f.eks.SetInsights(deprecatedAPIs) })
	f.decide(fleet.Approve)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "was refused", "Upgrade readiness issues")
	f.decide(fleet.Retry)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "Preflight blocks", "Deprecated APIs")
	f.override()
	f.requireSuccess(bothUpdates...)
	requireEqual(t, "forced", []bool{f.eks.Updates()[0].Force, f.eks.Updates()[1].Force}, []bool{true, false})
}

var oldAddons = awssim.EKSInsight{Name: "EKS add-on version compatibility", Status: "ERROR", Reason: "coredns is not compatible"}

func TestTheErrorThatAnEarlyAddonRepairsTakesNoOverride(t *testing.T) {
	f := newFixture(t).importEKS(withOldDNS())
	f.eks.SetInsights(oldAddons)
	f = f.submit("1.34", fleet.Options{})
	requireWords(t, f.finding(eks.CauseInsight, fleet.Warn), "before the control plane", oldAddons.Name)
	f.decide(fleet.Approve)
	f.requireSuccess("coredns "+newDNS, "1.34", "general 1.34")
}

func TestAnErrorThatNoEarlyAddonRepairsStillBlocks(t *testing.T) {
	for name, test := range map[string]struct {
		addons  []awssim.EKSAddon
		insight awssim.EKSInsight
	}{
		"it is about something else": {withOldDNS().Addons, deprecatedAPIs},
		"no add-on goes first":       {[]awssim.EKSAddon{{Name: "coredns"}}, oldAddons},
		"another has to go after":    {append(withOldDNS().Addons, awssim.EKSAddon{Name: watcher}), oldAddons},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			w.aws.SetAddonVersions(watcher, release("v1.0.0", "1.33*"), release("v1.1.0", "1.34*"))
			f := w.importEKS(awssim.EKSSpec{Groups: oneGroup, Addons: test.addons})
			f.eks.SetInsights(test.insight)
			requireWords(t, f.submit("1.34", fleet.Options{}).finding(eks.CauseInsight, fleet.Blocker), test.insight.Name)
		})
	}
}

// The refresh for one hop of a rollout says nothing of the next minor.
func TestARefreshForTheLastUpgradeDoesNotStandInForThisOne(t *testing.T) {
	f := newFixture(t).importEKS(small).withStaleInsights(20 * time.Hour)
	f.eks.Hold(false)
	f.requireSuccess(bothUpdates...)
	f.eks.SetInsights()
	f.eks.AgeInsights(30 * time.Minute)
	f = f.submit("1.35", fleet.Options{})
	requireWords(t, f.finding(eks.CauseInsight, fleet.Unchecked), "no upgrade insights for v1.35 yet, and a refresh is under way")
}
