package jobs_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
	"slipway/jobs/upgrades"
)

// resyncsOften is for the causes that no watch covers, and for a clock that has been moved.
func resyncsOften(w *fixture) { w.options.Upgrades.Resync = 50 * time.Millisecond }

// awaitDiagnosis returns once the status names the cause in those words.
func (v upgradeFixture) awaitDiagnosis(cause fleet.Cause, words string) (fleet.Diagnosis, fleet.Upgrade) {
	v.t.Helper()
	u := v.awaitUpgrade("the diagnosis "+string(cause), func(u fleet.Upgrade) bool {
		found := u.Progress[u.Current()].Diagnoses
		return len(found) > 0 && found[0].Cause == cause && strings.Contains(found[0].Summary, words) && strings.Contains(u.Status, words)
	})
	d := u.Progress[u.Current()].Diagnoses[0]
	if len(d.Evidence) == 0 || !strings.HasPrefix(d.Command, "kubectl ") {
		v.t.Errorf("%+v lacks evidence or a command", d)
	}
	return d, u
}

func (v upgradeFixture) requireOnTile(u fleet.Upgrade, machine, words string) {
	v.t.Helper()
	tiles := u.Progress[u.Current()].Machines
	if !slices.ContainsFunc(tiles, func(m fleet.Machine) bool { return m.Name == machine && strings.Contains(m.Detail, words) }) {
		v.t.Errorf("the tile of %q does not say %q: %+v", machine, words, tiles)
	}
}

func TestEachCauseIsNamedAndTheUpgradeFinishesOnceItIsGone(t *testing.T) {
	type cluster = *capisim.Cluster
	const controlPlane, workers = "Roll the control plane", "Roll prod-general"
	noQuota := func(c cluster, on bool) { c.FailInfrastructure(map[bool]string{true: "vCPU quota exceeded"}[on]) }
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		for _, c := range []struct {
			cause       fleet.Cause
			set         func(cluster, bool)
			step, words string
			alarm       bool // at once
		}{
			{fleet.CauseDrain, cluster.BlockDrain, workers, "PodDisruptionBudget shop/web blocks the eviction of pod shop/web-0 from Node prod-general-", true},
			{fleet.CauseTerminating, cluster.StickPod, workers, "pod shop/queue-0 is still terminating", true},
			{fleet.CauseVolume, cluster.StickVolume, workers, "is still attached to Node prod-general-", true},
			{fleet.CauseHook, cluster.HookDeletion, workers, "pre-drain.delete.hook.machine.cluster.x-k8s.io/backup", false},
			{fleet.CauseInfrastructure, noQuota, workers, "is not provisioned (vCPU quota exceeded)", true},
			{fleet.CauseNoNode, cluster.StopJoining, workers, "has no Node", false},
			{fleet.CauseNodeNotReady, cluster.KeepNodeUnready, workers, "is not ready: container runtime is down", false},
			{fleet.CauseCNI, cluster.FailCNIPull, workers, "cannot pull its image", true},
			{fleet.CauseCNI, cluster.BreakCNI, controlPlane, "crashes", true},
		} {
			t.Run(string(c.cause), func(t *testing.T) {
				spec := smallCluster("prod")
				spec.ControlPlane, spec.Workers[0].Replicas = 1, 1
				v := newFixture(t, resyncsOften).request(apiVersion, spec, fleet.Request{})
				v.approveWithFault(c.step, func() { c.set(v.cluster, true) })

				d, u := v.awaitDiagnosis(c.cause, c.words)
				if requireEqual(t, "the alarm", d.Alarm, c.alarm); c.step == workers {
					v.requireOnTile(u, d.Machine, c.words)
				}
				c.set(v.cluster, false)
				v.requireSuccess(bothPatches)
				requireEqual(t, "the writes to the cluster itself", len(v.cluster.Writes()), 0)
			})
		}
	})
}

func TestAnImageWithTheWrongKubeletIsNamed(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t).request(apiVersion, prod(pinsImage), withImage("ami-v1.33.9"))
		v.override()
		v.decide(fleet.Approve)
		d, u := v.awaitDiagnosis(fleet.CauseKubelet, "runs kubelet v1.33.9 instead of "+newVersion)
		v.requireOnTile(u, d.Machine, "its image may be wrong")
		requireEqual(t, "the alarm", d.Alarm, true)
	})
}

func TestAControllerThatIsIdleOrPausedIsNamed(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t).request(apiVersion, smallCluster("prod"), fleet.Request{})
		v.startFrozen()
		v.awaitDiagnosis(fleet.CauseUnobserved, "prod-cp has not yet observed generation")
		v.set(kindControlPlane, "prod-cp", pauseField, "true")
		d, _ := v.awaitDiagnosis(fleet.CausePaused, "prod-cp is paused")
		requireWords(t, d.Command+d.Evidence[0], "describe kubeadmcontrolplane.controlplane.cluster.x-k8s.io prod-cp -n default", "annotation")
		v.management.Edit("Cluster", "default", "prod", `{"spec": {"paused": true}}`)
		d, _ = v.awaitDiagnosis(fleet.CausePaused, "Cluster prod is paused")
		requireWords(t, d.Command+d.Evidence[0], "describe cluster.cluster.x-k8s.io prod -n default", "spec.paused")

		v.management.Edit("Cluster", "default", "prod", `{"spec": {"paused": false}}`)
		v.set(kindControlPlane, "prod-cp", pauseField, "")
		v.cluster.Freeze(false)
		v.awaitState(fleet.Succeeded)
	})
}

func TestAnOwnerThatHasNotPassedTheChangeOnIsNamed(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(fromClass), fleet.Request{})
	v.cluster.Freeze(true)
	v.decide(fleet.Approve)
	v.awaitDiagnosis(fleet.CauseUnobserved, "the topology controller has yet to pass")
}

func TestAnOutageAndARejectedCredentialAreToldApart(t *testing.T) {
	v := newFixture(t, resyncsOften).requestSmall()
	v.startFrozen()
	v.management.SetFault(apiserver.Down)
	d, _ := v.awaitDiagnosis(fleet.CauseOutage, "503")
	requireEqual(t, "the alarm of a short outage", d.Alarm, false)

	v.management.RotateToken()
	v.management.SetFault(apiserver.Healthy)
	d, _ = v.awaitDiagnosis(fleet.CauseCredential, "rejected the credentials")
	requireEqual(t, "the alarm", d.Alarm, true)

	testkit.Must(v.clusters.ReplaceCredentials(v.ctx(), admin, v.named("mgmt-prod").ID, v.management.Kubeconfig(), fleet.Access{}))
	v.cluster.Freeze(false)
	v.requireSuccess(bothPatches)
}

func TestADiagnosisThatLacksPermissionSaysSoAndLeavesTheGatesReason(t *testing.T) {
	v := newFixture(t, resyncsOften).requestSmall()
	v.approveWithFault("Roll prod-general", func() {
		v.cluster.BlockDrain(true)
		v.cluster.Forbid("pods")
	})
	u := v.awaitStatus("disruption budget")
	requireWords(t, u.Progress[u.Current()].Diagnoses[0].Summary, "verb list, resource pods")
}

// stall returns an upgrade that a PDB has blocked for too long.
func stall(t *testing.T) upgradeFixture {
	t.Helper()
	v := newFixture(t, resyncsOften).requestSmall()
	v.approveWithFault("Roll prod-general", func() { v.cluster.BlockDrain(true) })
	v.awaitDiagnosis(fleet.CauseDrain, "shop/web")
	v.await("a stall", func() bool {
		stalled := new(v.upgrade()).Stalled()
		if !stalled {
			v.skew.Add(int64(upgrades.DefaultStallAfter))
		}
		return stalled
	})
	return v
}

func TestAStallNeedsAttentionAndGoesOnByItselfEvenAfterARestart(t *testing.T) {
	v := stall(t)
	requireWords(t, v.awaitState(fleet.NeedsAttention).Status, "PodDisruptionBudget shop/web")
	v.restart()
	v.cluster.BlockDrain(false)
	v.await("the stall to end", func() bool { return v.upgrade().State != fleet.NeedsAttention })
	v.requireSuccess(bothPatches)
	v.requireTold(1, "upgrade.stall: No progress for")
	requireEqual(t, "the writes to the cluster itself", len(v.cluster.Writes()), 0)
}

func TestAStalledUpgradeCanBePaused(t *testing.T) {
	v := stall(t)
	v.decide(fleet.Pause)
	v.cluster.BlockDrain(false)
	v.awaitStatus("Paused before the step “Verify")
	v.decide(fleet.Resume)
	v.requireSuccess(bothPatches)
}

func TestALongOutageIsAStall(t *testing.T) {
	v := newFixture(t).requestSmall()
	v.management.SetFault(apiserver.Down)
	v.decide(fleet.Approve)
	v.awaitStatus("can be read again")
	v.skew.Store(int64(upgrades.DefaultStallAfter))
	v.awaitState(fleet.NeedsAttention)
	v.management.SetFault(apiserver.Healthy)
	v.await("the stall to end", func() bool { return v.upgrade().State != fleet.NeedsAttention })
	v.requireSuccess(bothPatches)
}

func TestAWaitForACommitIsNoStall(t *testing.T) {
	v := newFixture(t, resyncsOften).request("v1beta2", prod(inGit), fleet.Request{})
	v.decide(fleet.Approve)
	v.awaitStatus("Waiting for you to commit")
	v.skew.Store(int64(2 * upgrades.DefaultStallAfter))
	later := v.Now()
	v.awaitUpgrade("another look", func(u fleet.Upgrade) bool { return u.ObservedAt.After(later) })
	v.requireTold(0, "upgrade.stall")
}
