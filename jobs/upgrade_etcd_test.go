package jobs_test

import (
	"strings"
	"sync/atomic"
	"testing"

	kubewatch "k8s.io/apimachinery/pkg/watch"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

const (
	patchEtcd      = "patch etcdadmclusters"
	skipPauseField = `metadata.annotations["cluster.x-k8s.io/skip-pause-cp-managed-etcd"]`
)

var (
	newEtcd       = fleet.Request{Options: fleet.Options{EtcdVersion: "3.5.21"}}
	handOffWrites = []string{patchControlPlane, patchEtcd, patchControlPlane, patchWorkers, patchWorkers}
)

func requestHandOff(t *testing.T) upgradeFixture {
	t.Helper()
	return newFixture(t).request("v1beta2", prod(managedEtcd), newEtcd)
}

func (v upgradeFixture) requireMarks(pause, skipPause string) {
	v.t.Helper()
	marks := []string{v.field(kindControlPlane, "prod-cp", pauseField), v.field(kindControlPlane, "prod-cp", skipPauseField)}
	requireEqual(v.t, "the control plane's marks", marks, []string{pause, skipPause})
}

// requireHandOff checks that the control plane was paused for as long as members joined, and that the old ones went after it.
func (v upgradeFixture) requireHandOff() {
	v.t.Helper()
	paused, rolled, gone := false, false, 0
	for _, e := range v.cluster.Log() {
		switch {
		case e.Kind == kindControlPlane:
			paused = e.Paused
		case e.Role == "control-plane":
			rolled = e.Type == kubewatch.Deleted
		case e.Role == "etcd" && e.Type != kubewatch.Deleted && !paused:
			v.t.Errorf("%s changed while the control plane was not paused", e.Name)
		case e.Role == "etcd" && e.Type == kubewatch.Deleted && rolled:
			gone++
		}
	}
	requireEqual(v.t, "the members that went after the control plane's roll", gone, 3)
}

func TestEachClusterSaysWhereItsEtcdRuns(t *testing.T) {
	w := newFixture(t)
	for mode, spec := range map[fleet.EtcdMode]capisim.ClusterSpec{
		fleet.EtcdStacked:   prod(),
		fleet.EtcdManaged:   prod(managedEtcd),
		fleet.EtcdUnmanaged: prod(func(s *capisim.ClusterSpec) { s.UnmanagedEtcd = true }),
	} {
		spec.Name = string(mode)
		w.discover("v1beta2", spec)
		requireEqual(t, "the mode", w.named(spec.Name).Source.Etcd.Mode, mode)
	}
	etcd := w.named("managed").Source.Etcd
	requireEqual(t, "managed etcd", []any{etcd.Version, len(etcd.Members), len(etcd.Endpoints), etcd.Problem}, []any{"3.5.15", 3, 3, ""})
}

func TestManagedEtcdThatStaysIsCheckedFirstAndNeverWritten(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t).request(apiVersion, prod(managedEtcd), fleet.Request{})
		v.decide(fleet.Approve)
		v.requireSuccess([]string{patchControlPlane, patchWorkers, patchWorkers})
		v.requirePhases(fleet.PhaseEtcd, fleet.PhaseControlPlane, fleet.PhaseCNI, fleet.PhaseWorkers, fleet.PhaseVerify)
		v.requireRolls("control-plane", "a", "b")
	})
}

func TestANewVersionOfEtcdRollsBehindAPausedControlPlane(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t).request(apiVersion, prod(managedEtcd), newEtcd)
		v.decide(fleet.Approve)
		v.requireSuccess(handOffWrites)
		v.requireRolls("etcd", "control-plane", "a", "b")
		v.requireHandOff()
		v.requireMarks("", "")
	})
}

// aws/eks-anywhere#6682: etcd rolled before its template existed.
func TestANewImageForEtcdHasItsTemplateBeforeTheRoll(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		v := newFixture(t).request(apiVersion, prod(managedEtcd), fleet.Request{Images: fleet.Images{Etcd: "ami-etcd"}})
		v.decide(fleet.Approve)
		v.requireSuccess(append([]string{"create awsmachinetemplates"}, handOffWrites...))
		v.requireRolls("etcd", "control-plane", "a", "b")
		v.requireHandOff()
	})
}

func TestEtcdAloneStillRollsTheControlPlaneOntoItsNewMembers(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		request := newEtcd
		request.Version = parsed(oldVersion)
		v := newFixture(t).request(apiVersion, prod(managedEtcd), request)
		v.decide(fleet.Approve)
		v.requireSuccess(handOffWrites[:3])
		v.requireRolls("etcd", "control-plane")
		v.requireHandOff()
		v.requireMarks("", "")
	})
}

func TestAMemberThatIsDownIsAWarningAndHoldsTheControlPlaneBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec    capisim.ClusterSpec
		request fleet.Request
	}{
		"plain":        {prod(managedEtcd), fleet.Request{}},
		"hand-off":     {prod(managedEtcd), newEtcd},
		"ClusterClass": {prod(managedEtcd, fromClass), fleet.Request{}},
		"EKS Anywhere": {prod(managedEtcd, onVSphere), newVSphereImage},
	} {
		t.Run(name, func(t *testing.T) {
			const down = "counts 2 of 3 members healthy"
			v := newFixture(t).discover("v1beta2", c.spec)
			v.cluster.BreakEtcdMember(true)
			requireEqual(t, "the check", v.awaitWarning(v.cluster.Name, down).Check, fleet.CheckEtcd)
			v = v.submit(c.request)
			requireWords(t, strings.Join(v.upgrade().Plan.Warnings, "\n"), down)
			v.decide(fleet.Approve)
			v.awaitStatus(down)
			v.requireWrites(nil)
			v.cluster.BreakEtcdMember(false)
			v.awaitState(fleet.Succeeded)
			v.awaitNoWarning(v.cluster.Name, down)
		})
	}
}

// aws/eks-anywhere#8682: a new member never became healthy.
func TestAMemberThatNeverJoinsIsNamedAndTheControlPlaneStaysPaused(t *testing.T) {
	v := requestHandOff(t)
	v.cluster.StickEtcdMember(true)
	v.decide(fleet.Approve)
	v.awaitStatus("prod-etcd-4 is not a healthy member")
	v.requireWrites(handOffWrites[:2])
	v.requireMarks("slipway", "slipway")
	v.cluster.StickEtcdMember(false)
	v.requireSuccess(handOffWrites)
}

// aws/eks-anywhere#10476: old members were left running.
func TestVerifyWaitsForTheOldMembersToGo(t *testing.T) {
	v := requestHandOff(t)
	v.cluster.LeaveOldEtcdMembers(true)
	v.decide(fleet.Approve)
	v.awaitStatus("Waiting to verify: etcd still has 3 old members: prod-etcd-1, ")
	v.cluster.LeaveOldEtcdMembers(false)
	v.requireSuccess(handOffWrites)
}

func TestARestartOnEitherSideOfEachWriteOfTheHandOffLeavesNoPause(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		request := newEtcd
		request.Images.Etcd = "ami-etcd"
		v := newFixture(t).request(apiVersion, prod(managedEtcd), request)
		var calls atomic.Int32
		var dead atomic.Bool
		killed := fault.Errorf(fault.Unavailable, "killed")
		v.driver.onObserve(func(_ fleet.Step, observe func() error) error {
			if dead.Load() {
				return killed
			}
			return observe()
		})
		v.driver.onApply(func(_ fleet.Step, apply func() error) error {
			if calls.Add(1)%2 == 0 {
				_ = apply() // the process dies before it hears the answer
			}
			dead.Store(true)
			return killed
		})
		v.decide(fleet.Approve)
		writes := append([]string{"create awsmachinetemplates"}, handOffWrites...)
		for range 2 * len(writes) {
			v.await("the next kill", dead.Load)
			v.stop()
			dead.Store(false)
			v.start()
		}
		v.requireSuccess(writes)
		v.requireRolls("etcd", "control-plane", "a", "b")
		v.requireHandOff()
		v.requireMarks("", "")
	})
}

// aws/eks-anywhere#5811: a pause left by a failed run blocked the next one in silence.
func TestACancelledHandOffNamesItsPauseAndANewRequestFinishesIt(t *testing.T) {
	t.Parallel()
	for title, paused := range map[string]bool{"Pause the control plane": false, "Roll etcd": true, "Roll the control plane": true, "Check the CNI": false} {
		t.Run("before "+title, func(t *testing.T) {
			v := requestHandOff(t)
			if status := v.cancelAt(title); strings.Contains(status, pauseField+" of KubeadmControlPlane prod-cp is slipway") != paused {
				t.Errorf("the upgrade says %q, and the pause is left: %t", status, paused)
			}
			if paused {
				v.requireMarks("slipway", "slipway")
				v.awaitWarning(v.cluster.Name, "still has the pause that Slipway set")
			}
			v = v.askOnceSettled(newEtcd)
			v.decide(fleet.Approve)
			v.requireSuccess(handOffWrites)
			v.requireHandOff()
			v.requireMarks("", "")
		})
	}
}

func TestEtcdThatRollsOnAfterACancelBlocksARequestUntilItHasSettled(t *testing.T) {
	v := requestHandOff(t)
	v.cluster.StickEtcdMember(true)
	v.decide(fleet.Approve)
	v.awaitStatus("prod-etcd-4 is not a healthy member")
	v.decide(fleet.Cancel)
	requireWords(t, v.upgrade().Status, "a roll of EtcdadmCluster prod-etcd that is under way runs to its end", "Still in place", pauseField)
	_, err := v.try(fleet.Request{})
	requireError(t, err, fault.Conflict, "etcd is already rolling")

	v.cluster.StickEtcdMember(false)
	v.awaitSource("three new members", func(s fleet.Source) bool { return s.Rolling == "" && len(s.Etcd.Members) == 6 })
	v = v.submit(fleet.Request{})
	v.decide(fleet.Approve)
	v.requireSuccess(handOffWrites)
	v.requireMarks("", "")
}

func TestSomeoneElsesMarksAreNeverRemoved(t *testing.T) {
	t.Parallel()
	// Without the second annotation, the fork itself would lift the pause.
	begin := func(t *testing.T) upgradeFixture {
		v := newFixture(t).discover("v1beta2", prod(managedEtcd))
		v.set(kindControlPlane, "prod-cp", skipPauseField, "true")
		return v
	}
	t.Run("with no pause", func(t *testing.T) {
		v := begin(t).submit(newEtcd)
		v.decide(fleet.Approve)
		v.requireSuccess(handOffWrites)
		v.requireMarks("", "true")
	})
	t.Run("paused before the request", func(t *testing.T) {
		v := begin(t)
		v.set(kindControlPlane, "prod-cp", pauseField, "true")
		_, err := v.try(newEtcd)
		requireError(t, err, fault.Conflict, "prod-cp is paused")
	})
	for i, title := range []string{"Pause the control plane", "Roll etcd", "Roll the control plane"} {
		t.Run("paused before "+title, func(t *testing.T) {
			v := begin(t).submit(newEtcd)
			release := v.approveUntil(title)
			v.set(kindControlPlane, "prod-cp", pauseField, "true")
			release()
			requireWords(t, v.awaitState(fleet.NeedsAttention).Status, pauseField, "to true", "slipway")
			v.requireWrites(append([]string(nil), handOffWrites[:i]...))
			v.requireMarks("true", "true")
		})
	}
}

func TestAMissingEtcdadmClusterIsAnErrorWithItsName(t *testing.T) {
	const missing = "EtcdadmCluster prod-etcd, which manages its etcd, does not exist"
	v := newFixture(t).request("v1beta2", prod(managedEtcd), fleet.Request{})
	v.cluster.Freeze(true)
	v.management.Delete(kindEtcd, "default", "prod-etcd")
	v.decide(fleet.Approve)
	requireWords(t, v.awaitState(fleet.NeedsAttention).Status, missing)
	v.awaitWarning(v.cluster.Name, missing)
	requireEqual(t, "the mode", v.named("prod").Source.Etcd.Mode, fleet.EtcdManaged)

	v.decide(fleet.Cancel)
	_, err := v.try(fleet.Request{})
	requireError(t, err, fault.Conflict, missing)
	v.requireWrites(nil)
}
