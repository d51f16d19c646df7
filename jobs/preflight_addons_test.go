package jobs_test

import (
	"slices"
	"testing"

	"slipway/internal/addons"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func (v upgradeFixture) runIstio(tag string) {
	v.cluster.DeployImage("mesh", "control", "mirror.example.com:5000/istio/pilot:"+tag, 1, 1)
}

func withOldIstio(t *testing.T, adjust ...func(*fixture)) upgradeFixture {
	adjust = append(adjust, func(w *fixture) { w.Rules.Addons = testkit.Must(addons.Load(nil)) })
	v := newFixture(t, adjust...).discover("v1beta2", smallCluster("prod"))
	v.runIstio("1.18.2")
	return v
}

// heldByIstio requests and approves an upgrade, which the old Istio blocks.
func (v upgradeFixture) heldByIstio() upgradeFixture {
	v = v.submit(fleet.Request{})
	v.requireFinding(fleet.CauseAddon, fleet.Blocker, "istio 1.18 does not support v1.34", "Deployment mesh/control")
	requireWords(v.t, v.upgrade().Preflight.Blockers()[0].Remedy(), "Move to 1.28")
	v.decide(fleet.Approve)
	v.requireHeld("istio 1.18")
	return v
}

func TestAnOverrideOfAnAddonLetsTheUpgradeGoOnAtThatSeriesOnly(t *testing.T) {
	v := withOldIstio(t).heldByIstio()
	v.runIstio("1.19.0")
	v.override()
	v.requireHeld("istio 1.19")
	v.override()
	v.requireSuccess(bothPatches)
}

func TestMendingAnAddonAndRetryingClearsItsBlocker(t *testing.T) {
	v := withOldIstio(t).heldByIstio()
	v.runIstio("1.28.1-distroless")
	v.decide(fleet.Retry)
	v.requireSuccess(bothPatches)
	v.requireFinding(fleet.CauseAddon, fleet.Pass, "istio 1.28.1")
}

func TestLosingTheRightToListAnAddonDoesNotClearItsBlocker(t *testing.T) {
	v := withOldIstio(t, func(w *fixture) { delete(w.manual, "readiness") })
	id := v.named("prod").ID
	v.services.Readiness.Rescan(id)
	v.await("the scan to be stored", func() bool {
		return slices.ContainsFunc(testkit.Must(v.DB.ClusterReadiness(v.ctx(), id)).Addons.Addons, func(a fleet.InstalledAddon) bool { return a.Name == "istio" })
	})
	v = v.heldByIstio()
	v.cluster.Forbid("deployments")
	v.decide(fleet.Retry)
	v.requireHeld()
	v.requireFinding(fleet.CauseAddon, fleet.Unchecked, "verb list, resource deployments")
	v.requireFinding(fleet.CauseAddon, fleet.Blocker, "istio 1.18")
}
