package jobs

import (
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/sandbox"
)

var deprecatedAPIs = sandbox.EKSInsight{Name: "Deprecated APIs", Status: "ERROR", Reason: "in use"}

// withStaleInsights approves an upgrade, and returns once it waits for a refresh that will find these.
func (f flight) withStaleInsights(age time.Duration, current ...sandbox.EKSInsight) flight {
	f.t.Helper()
	f.eks.Hold(true)
	f.eks.AgeInsights(age, current...)
	f = f.ask("1.34", fleet.Options{})
	f.decide(fleet.Approve)
	f.awaitStatus("Waiting before the first write: EKS's insights for v1.34 are stale")
	return f
}

func TestTheFirstWriteWaitsForFreshInsights(t *testing.T) {
	f := newWorld(t).importEKS(small).withStaleInsights(20*time.Hour, deprecatedAPIs)
	requireWords(t, f.finding(fleet.CauseInsight, fleet.Unchecked), "(20 h 0 min before this check), and a refresh is under way")
	f.restart()
	f.eks.Hold(false)
	requireWords(t, f.awaitState(fleet.NeedsAttention).Status, "Insight “Deprecated APIs”")
	f.requireUpdates()
	requireEqual(t, "refreshes", f.eks.Refreshes(), 1)
}

func TestAnErrorThatWasJustFixedIsRefreshedAwayWithNoOverride(t *testing.T) {
	f := newWorld(t).importEKS(small)
	f.eks.SetInsights(deprecatedAPIs)
	f = f.withStaleInsights(15 * time.Minute)
	f.eks.Hold(false)
	f.requireSuccess(bothUpdates...)
}

func TestFreshInsightsAreNotRefreshed(t *testing.T) {
	f := newWorld(t).importEKS(small)
	f.eks.AgeInsights(15 * time.Minute)
	f = f.ask("1.34", fleet.Options{})
	requireWords(t, f.finding(fleet.CauseInsight, fleet.Pass), "(15 min before this check)")
	requireEqual(t, "refreshes", f.eks.Refreshes(), 0)
}

func TestARefreshThatDoesNotComeLeavesTheInsightsUnchecked(t *testing.T) {
	for words, mishap := range map[string]func(flight){
		"a refresh has just ended as FAILED": func(f flight) { f.eks.FailNextRefresh(); f.eks.Settle() },
		"eks:DescribeInsightsRefresh":        func(f flight) { f.aws.Deny("eks:DescribeInsightsRefresh") },
		"a refresh is under way":             func(f flight) { f.skew.Add(int64(11 * time.Minute)) },
	} {
		t.Run(words, func(t *testing.T) {
			f := newWorld(t).importEKS(small).withStaleInsights(20 * time.Hour)
			mishap(f)
			f.awaitStatus("is in progress")
			requireWords(t, f.finding(fleet.CauseInsight, fleet.Unchecked), "are stale", words)
			requireEqual(t, "refreshes", f.eks.Refreshes(), 1)
		})
	}
}

func TestAWaitForInsightsDoesNotRunPreflightAtEveryLook(t *testing.T) {
	f := newWorld(t, inLockstep, func(w *world) { w.poll = time.Minute }).importEKS(small)
	f.eks.Hold(true)
	f.eks.AgeInsights(20 * time.Hour)
	f = f.ask("1.34", fleet.Options{})
	f.decide(fleet.Approve)
	for range 5 {
		requireEqual(t, "the failure of a look", f.upgrades.advance(f.ctx(), f.id), nil)
	}
	f.upgrades.watches.stop(f.id)
	requireEqual(t, "runs, with the request's", f.calls("eks:ListInsights"), 2)
}

// As reported in hashicorp/terraform-provider-aws#42031, from the day on which EKS enforced its insights.
func TestOnlyAnOverrideOfAnInsightForcesTheControlPlane(t *testing.T) {
	f := newWorld(t).requestEKS(withGroups(sandbox.EKSGroup{Name: "general", Nodes: 1, Version: "1.32"}))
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
