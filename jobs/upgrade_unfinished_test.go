package jobs_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

// awaitRepair returns the way out that the upgrade's page offers.
func (v upgradeFixture) awaitRepair() (r fleet.Repair) {
	v.t.Helper()
	v.await("a way out", func() (offered bool) {
		r, offered = new(v.upgrade()).Repair(v.named(v.cluster.Name), v.Now())
		return offered
	})
	return r
}

func TestAVersionThatAnOwnerNeverPassesOnIsAWarning(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec    capisim.ClusterSpec
		request fleet.Request
		group   string
	}{
		"a topology":   {prod(fromClass), fleet.Request{}, "KubeadmControlPlane prod-cp"},
		"EKS Anywhere": {prod(onVSphere), newVSphereImage, "KubeadmControlPlane prod"},
	} {
		t.Run(name, func(t *testing.T) {
			v := newFixture(t).request("v1beta2", c.spec, c.request)
			v.cluster.Freeze(true)
			v.decide(fleet.Approve)
			v.awaitStatus("Waiting for the change to reach")
			v.decide(fleet.Cancel)
			requireWords(t, v.upgrade().Status, "goes on only once this has passed")
			v.awaitUnfinished(c.group)
			v.awaitWarning("prod", "its owner has yet to give it v1.34")
		})
	}
}

func TestAnImageThatATopologyFailsOnIsRepaired(t *testing.T) {
	stuck := newFixture(t).request("v1beta2", prod(pinsImage, fromClass), withImage(badImage))
	stuck.cluster.Freeze(true)
	stuck.decide(fleet.Approve)
	stuck.awaitStatus("Waiting for the change to reach")
	stuck.management.Edit("Cluster", "default", "prod",
		`{"status": {"conditions": [{"type": "TopologyReconciled", "status": "False", "reason": "ReconcileFailed", "message": "the template was denied"}]}}`)
	stuck.awaitSource("the failure", func(s fleet.Source) bool { return s.Groups[0].Rejected != "" })
	stuck.decide(fleet.Pause)
	requireWords(t, stuck.awaitRepair().Groups[0].Why, "the template was denied")

	_, err := stuck.try(fleet.Request{Images: fleet.Images{Default: badImage}, Supersedes: stuck.id})
	requireError(t, err, fault.Conflict, "If an image is to blame")
	v := stuck.submit(fleet.Request{Images: fleet.Images{Default: goodImage}, Supersedes: stuck.id})
	v.decide(fleet.Approve)
	v.awaitUpgrade("the write", func(u fleet.Upgrade) bool { return u.Begun() })
	v.cluster.Freeze(false)
	v.awaitState(fleet.Succeeded)
	v.awaitUnfinished()
}

func TestAControlPlaneThatIsLeftPausedIsAnUnfinishedRoll(t *testing.T) {
	v := requestHandOff(t)
	v.cancelAt("Roll the control plane")
	v.awaitUnfinished("KubeadmControlPlane prod-cp")
	requireEqual(t, "the version to ask for", v.awaitRepair().Version, newVersion)
}

func TestAHandOffThatTakesOverAnEarlierPauseIsOneUnitToo(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		adjust func(*fixture)
		later  time.Duration
	}{"the window closes": {opensIn(-time.Hour), 90 * time.Minute}, "the approval expires": {func(*fixture) {}, 25 * time.Hour}} {
		t.Run(name, func(t *testing.T) {
			v := newFixture(t, c.adjust).request("v1beta2", prod(managedEtcd), newEtcd)
			v.cancelAt("Roll etcd")
			v = v.askOnceSettled(newEtcd)
			release := v.approveUntil("Roll the control plane")
			v.skew.Store(int64(c.later))
			release()
			v.awaitUpgrade("the next hold", func(u fleet.Upgrade) bool { return u.State == fleet.Scheduled || u.State == fleet.AwaitingApproval })
			v.requireMarks("", "")
		})
	}
}

func TestAPoolThatLosesItsNodesStaysAWarning(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(pinsImage, bIsAPool), fleet.Request{Images: fleet.Images{Default: goodImage, Workers: map[string]string{"b": badImage}}})
	v.cluster.BreakImage("bad")
	v.approveWithFault("Roll prod-b", func() {})
	v.decide(fleet.Cancel)
	if status := v.upgrade().Status; strings.Contains(status, "to its end") {
		t.Errorf("no instance joins, and it says: %s", status)
	}

	v.cluster.Scale("b", 0)
	v.awaitSource("the old instances to go", func(s fleet.Source) bool { return len(s.Groups[2].Nodes) == 0 })
	v.cluster.Scale("b", 2)
	v.awaitSource("the new size", func(s fleet.Source) bool { return s.Groups[2].Replicas == 2 })
	v.skew.Store(int64(fleet.JoinGrace + time.Minute))
	v.checked(v.named("prod").ID)
	requireEqual(t, "the warnings", v.warningsOf(fleet.CheckRoll), []string{"MachinePool prod-b"})
}

func TestAPoolOfALaterPatchAtRestIsNoRoll(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(bIsAPool, func(s *capisim.ClusterSpec) { s.Image = "ami-v1.33.7" }))
	v.awaitWarning("prod", "MachinePool prod-b is set to v1.33.5, but")
	requireEqual(t, "the rolls", v.warningsOf(fleet.CheckRoll), nil)
}

func TestAPauseWhileAControlPlaneIsRepairedSaysThatItRolls(t *testing.T) {
	stuck := newFixture(t).request("v1beta2", prod(pinsImage), withImage(badImage))
	stuck.getStuck("Roll the control plane")
	v := stuck.submit(fleet.Request{Images: fleet.Images{Default: goodImage}, Supersedes: stuck.id})
	v.cluster.StopJoining(true)
	v.decide(fleet.Approve)
	v.awaitUpgrade("the roll", func(u fleet.Upgrade) bool {
		return u.Plan.Steps[u.Current()].Title == "Roll the control plane" && strings.Contains(u.Status, "has no Node")
	})
	v.decide(fleet.Pause)
	requireWords(t, v.upgrade().Status, "Paused: the roll of KubeadmControlPlane prod-cp goes on only if its new machines join")

	v.cluster.StopJoining(false)
	v.decide(fleet.Resume)
	u := v.awaitState(fleet.Succeeded)
	if roll := slices.IndexFunc(u.Plan.Steps, func(s fleet.Step) bool { return s.Title == "Roll the control plane" }); len(u.Progress[roll].Transitions) == 0 {
		t.Error("the report has none of the roll's machines")
	}
}

func TestWorkersThatNoHopReachesAreRefusedWithTheWayOn(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(func(s *capisim.ClusterSpec) { s.Version, s.Workers[0].Version = newVersion, "v1.32.9" }))
	_, err := v.try(fleet.Request{})
	requireError(t, err, fault.Invalid, "upgrade that group yourself")
	requireEqual(t, "what the page says", v.named("prod").WhyNotRepairable(), fault.MessageOf(err))
}

func TestWorkersThatATopologyHoldsAreFinishedWithAnotherImageThanTheFirstPlans(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(pinsImage, fromClass), withImage(goodImage))
	v.cancelAt("Check the CNI")
	_, err := v.try(fleet.Request{Images: fleet.Images{Workers: map[string]string{"a": "ami-2-" + newVersion, "b": "ami-2-" + newVersion}}})
	requireError(t, err, fault.Invalid, "name one for every group")
	v.submit(withImage("ami-2-" + newVersion)).requireRepaired()
}
