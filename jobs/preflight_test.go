package jobs_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/lifecycle"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
)

func knowsReleases(w *fixture) { w.Lifecycle = testkit.Must(lifecycle.Load(lifecycle.File{})) }

func (v upgradeFixture) tryOverride(by account.User, reason string) error {
	_, err := v.upgrades.Decide(v.ctx(), v.id, fleet.Decision{Action: fleet.Override, By: by, Reason: reason, BlockersHash: v.upgrade().Preflight.Hash()})
	return err
}

func (v upgradeFixture) override() { testkit.Check(v.tryOverride(approver, "the owner agrees")) }

func (v upgradeFixture) timeline() (lines []string) {
	for _, e := range testkit.Must(v.DB.Timeline(v.ctx(), v.id, fleet.Query{Limit: fleet.MaxPageSize})).Items {
		lines = append(lines, fmt.Sprintf("%s %s: %s", e.Actor, e.Action, e.Message))
	}
	return lines
}

func (v upgradeFixture) requireTold(times int, words string) {
	v.t.Helper()
	if timeline := strings.Join(v.timeline(), "\n"); strings.Count(timeline, words) != times {
		v.t.Errorf("want %q %d times in:\n%s", words, times, timeline)
	}
}

func (v upgradeFixture) requireFinding(cause fleet.Cause, outcome fleet.Outcome, words ...string) {
	v.t.Helper()
	results := v.upgrade().Preflight.Results
	i := slices.IndexFunc(results, func(r fleet.Result) bool { return r.Cause == cause && r.Outcome == outcome })
	if i < 0 {
		v.t.Fatalf("no %s of %s among %+v", outcome, cause, results)
	}
	requireWords(v.t, fmt.Sprint(results[i].Message, results[i].Objects), words...)
}

func (v upgradeFixture) requireHeld(words ...string) {
	v.t.Helper()
	requireWords(v.t, v.awaitState(fleet.NeedsAttention).Status, append(words, "nothing was written")...)
	v.requireWrites(nil)
}

func TestAHealthyClusterPassesEveryCheck(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t, knowsReleases).request(apiVersion, prod(managedEtcd, pinsImage), withImage("ami-"+newVersion))
		for _, advice := range fleet.Causes[:slices.Index(fleet.Causes, fleet.CauseRemovedFlag.Advice())] {
			if advice.Cause != fleet.CauseUnowned && advice.Cause != fleet.CauseRetiredAddon { // the checks of skew and of add-ons find these, and pass for both
				v.requireFinding(advice.Cause, fleet.Pass)
			}
		}
		findings := slices.DeleteFunc(v.upgrade().Preflight.Results, func(r fleet.Result) bool { return r.Outcome == fleet.Pass })
		requireEqual(t, "what did not pass", findings, []fleet.Result{})
		v.requireWrites(nil)
	})
}

func TestEachRiskIsFoundAtTheRequest(t *testing.T) {
	// Kubernetes 1.32 is the last that removed an API.
	const from, to = "v1.31.4", "v1.32.1"
	w := newFixture(t, knowsReleases)
	v := w.discover("v1beta2", prod(func(s *capisim.ClusterSpec) { s.Version, s.Image, s.ManagedEtcd = from, "ami-"+from, true }))
	v.cluster.AddBudget("shop", "web", 2, 2)
	v.cluster.AddBarePod("lab", "debug")
	v.cluster.AddDeadWebhook("gate.example.com")
	v.cluster.UseRemovedAPI("old-operator")
	v.cluster.SetNode(kubesim.NodeSpec{Name: "relic", Version: "v1.28.9"})
	v.cluster.Freeze(true)
	v.management.Edit("Machine", "default", v.cluster.Nodes("b")[0], `{"status": {"nodeInfo": {"kubeletVersion": "v1.28.9"}}}`)
	v = v.submit(fleet.Request{Version: parsed(to), Images: fleet.Images{Default: "ami-kube-v1.31.9"}})

	v.requireFinding(fleet.CausePDB, fleet.Blocker, "shop/web")
	v.requireFinding(fleet.CauseBarePod, fleet.Warn, "lab/debug")
	v.requireFinding(fleet.CauseLocalData, fleet.Warn, "lab/debug", "scratch")
	v.requireFinding(fleet.CauseWebhook, fleet.Blocker, "gate.example.com")
	v.requireFinding(fleet.CauseRemovedAPI, fleet.Blocker, "old-operator", "requested since")
	v.requireFinding(fleet.CauseSkew, fleet.Blocker, "prod-b: at v1.28.9")
	v.requireFinding(fleet.CauseUnowned, fleet.Blocker, "Node relic: at v1.28.9")
	v.requireFinding(fleet.CauseUnsettled, fleet.Warn, "Node relic")
	v.requireFinding(fleet.CauseImage, fleet.Blocker, "prod-a", "kube-v1.31.9")

	requireError(t, v.tryOverride(admin, "I insist"), fault.Conflict, "cannot be overridden")
	v.decide(fleet.Approve)
	v.requireHeld()
	requireError(t, v.tryOverride(admin, "I insist"), fault.Conflict, "cannot be overridden")
}

func TestASickControlPlaneOrEtcdBlocksAndASickWorkerDoesNot(t *testing.T) {
	const sick = `{"status": {"readyReplicas": 0}}`
	v := newFixture(t).discover("v1beta2", prod(managedEtcd))
	v.cluster.BreakEtcdMember(true)
	v.awaitWarning("prod", "etcd")
	v.cluster.Freeze(true)
	v.management.Edit(kindControlPlane, "default", "prod-cp", sick)
	v.management.Edit("MachineDeployment", "default", "prod-a", sick)
	v = v.submit(fleet.Request{})
	v.requireFinding(fleet.CauseUnsettled, fleet.Blocker, "counts 2 of 3 members healthy", "prod-cp counts 0 of 1")
	requireEqual(t, "the culprits", len(v.upgrade().Preflight.Blockers()[0].Objects), 2)
}

func TestANewBlockerHoldsTheFirstWriteAndEachRetryChecksAgain(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.cluster.AddBudget("shop", "web", 1, 1)
	v.decide(fleet.Approve)
	v.requireHeld("shop/web")
	v.restart()
	v.decide(fleet.Retry)
	v.requireHeld("shop/web")
	v.cluster.RemoveBudget("shop", "web")
	v.decide(fleet.Retry)
	v.requireSuccess(bothPatches)
	v.requireFinding(fleet.CausePDB, fleet.Pass)
}

func TestAnApprovalIsNoOverrideAndAnOverrideCoversOnlyWhatWasSeen(t *testing.T) {
	v := newFixture(t).discover("v1beta2", smallCluster("prod"))
	v.cluster.AddBudget("shop", "web", 1, 1)
	v = v.submit(fleet.Request{})
	v.decide(fleet.Approve)
	v.requireHeld("shop/web")
	requireError(t, v.tryOverride(approver, ""), fault.Invalid, "needs a reason")
	requireError(t, v.tryOverride(account.User{ID: operator.ID, Role: account.Approver}, "mine"), fault.Forbidden, "someone else")

	v.cluster.AddBudget("shop", "db", 1, 1)
	v.override()
	v.requireHeld("shop/db")
	v.override()
	v.requireSuccess(bothPatches)
	v.requireTold(2, "ben upgrade.override: Overrode 1 blocker")
	v.requireTold(2, "]: the owner agrees")
}

func TestWarningsBlockNothing(t *testing.T) {
	w := newFixture(t, knowsReleases)
	w.skew.Store(int64(time.Until(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))))
	v := w.discover("v1beta2", smallCluster("prod"))
	v.awaitWarning("prod", "support for Kubernetes v1.33 ended")
	v.cluster.AddBarePod("lab", "debug")
	v = v.submit(fleet.Request{})
	v.decide(fleet.Approve)
	v.requireSuccess(bothPatches)
}

func TestACheckWithoutPermissionNamesTheRuleAndBlocksNothing(t *testing.T) {
	v := newFixture(t).discover("v1beta2", smallCluster("prod"))
	v.cluster.Forbid("pods", "nodes")
	v = v.submit(fleet.Request{})
	v.requireFinding(fleet.CausePDB, fleet.Unchecked, `verb list, resource pods, API group ""`)
	v.requireFinding(fleet.CauseSkew, fleet.Unchecked, "verb list, resource nodes")
	v.cluster.Forbid("pods")
	v.decide(fleet.Approve)
	v.requireSuccess(bothPatches)
}

func TestAWriteThatSlipwayMayNotMakeBlocksTheOnesBeforeIt(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(pinsImage), withImage("ami-"+newVersion))
	v.management.SetFault(apiserver.ReadOnly)
	v.decide(fleet.Approve)
	v.requireHeld()
	v.requireFinding(fleet.CausePermission, fleet.Blocker, "3 RBAC rules", "verb create, resource awsmachinetemplates", "verb patch, resource machinedeployments")
}

func TestSlipwayNeedsNoRightToWriteWhatGoesThroughGit(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(inGit))
	v.management.SetFault(apiserver.ReadOnly)
	v.submit(fleet.Request{}).requireFinding(fleet.CausePermission, fleet.Pass)
}

func TestAnOutageDuringTheSecondRunIsWaitedOutAndToldOnce(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.cluster.SetFault(apiserver.Down)
	var reads atomic.Int32
	recovery := sync.OnceFunc(func() { v.requireWrites(nil); v.cluster.SetFault(apiserver.Healthy) })
	v.driver.onObserve(func(_ fleet.Step, observe func() error) error {
		if reads.Add(1) == 3 {
			recovery()
		}
		return observe()
	})
	v.decide(fleet.Approve)
	v.requireSuccess(bothPatches)
	v.requireTold(1, "Cannot read the cluster")
}

func TestNoUpgradeIsStoredIfPreflightCannotRun(t *testing.T) {
	v := newFixture(t).discover("v1beta2", smallCluster("prod"))
	v.cluster.SetFault(apiserver.Down)
	_, err := v.try(fleet.Request{})
	requireWords(t, fault.MessageOf(err), "503")
	requireEqual(t, "the upgrade", v.named("prod").UpgradeID, "")
}

func TestAPoolThatPinsAnImageTakesTheDefault(t *testing.T) {
	u, err := newFixture(t).discover("v1beta2", prod(pinsImage, bIsAPool)).try(withImage("ami-" + newVersion))
	if err != nil || !slices.Contains(u.Plan.Images, fleet.Image{Of: "prod-b", Name: "ami-" + newVersion}) {
		t.Errorf("got the images %v, and %v", u.Plan.Images, err)
	}
}

func TestAWorkerWhoseDeletionDoesNotEndBlocksBeforeTheFirstWrite(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(threeInA))
	v.cluster.Freeze(true)
	worker := v.cluster.Nodes("a")[0]
	v.management.Edit("Machine", "default", worker, `{"metadata": {"deletionTimestamp": "2020-01-01T00:00:00Z"}}`)
	v.submit(fleet.Request{}).requireFinding(fleet.CauseUnsettled, fleet.Blocker, "whose deletion does not end", worker)
}
