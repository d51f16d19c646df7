package jobs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"slipway/internal/eksa"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/anywhere"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/testkit"
)

const anywherePauseField = `metadata.annotations["anywhere.eks.amazonaws.com/paused"]`

var newVSphereImage = withImage(anywhere.Provider("vsphere").Image(newVersion))

func pinField(group string) string {
	return "spec.workerNodeGroupConfigurations[name=" + group + "].kubernetesVersion"
}

// requireAnywhereSuccess checks that only EKS Anywhere's own objects were written, and which pins are left.
func (v upgradeFixture) requireAnywhereSuccess(pinA, pinB string) {
	v.t.Helper()
	v.awaitState(fleet.Succeeded)
	for _, w := range v.management.Writes() {
		if w.Group != k8s.GroupAnywhere || (w.Verb == "patch") != (w.Resource == "clusters") {
			v.t.Errorf("Slipway sent %s %s.%s", w.Verb, w.Resource, w.Group)
		}
	}
	if v.cluster.WorkersStartedEarly() {
		v.t.Error("the workers were written before the control plane was done")
	}
	left := []string{v.field(kindAnywhere, "prod", pinField("a")), v.field(kindAnywhere, "prod", pinField("b")), v.field(kindAnywhere, "prod", "metadata.annotations")}
	requireEqual(v.t, "the pins and the annotations", left, []string{pinA, pinB, ""})
}

// aws/eks-anywhere#2636: its Cluster is Ready at the new generation before anything has begun.
func TestEKSAnywhereGoesUpOneMinorInOrderOnEachProvider(t *testing.T) {
	t.Parallel()
	for i, provider := range []anywhere.Provider{"vsphere", "cloudstack", "nutanix", "tinkerbell"} {
		for j, external := range []bool{false, true} {
			apiVersion := []string{"v1beta1", "v1beta2"}[(i+j)%2]
			t.Run(fmt.Sprintf("%s %s external etcd %t", provider, apiVersion, external), func(t *testing.T) {
				spec := prod(func(s *capisim.ClusterSpec) { s.EKSAnywhere, s.ManagedEtcd = string(provider), external })
				v := newFixture(t).request(apiVersion, spec, withImage(provider.Image(newVersion)))
				requireEqual(t, "the kind", v.named("prod").Kind, eksa.Kind)
				v.decide(fleet.Approve)
				v.requireAnywhereSuccess("", "")
				v.requireRolls([]string{"etcd", "control-plane", "a", "b"}[1-j:]...)
				v.requirePhases([]fleet.PhaseName{fleet.PhaseEtcd, fleet.PhaseControlPlane, fleet.PhaseCNI, fleet.PhaseWorkers, fleet.PhaseVerify}[1-j:]...)
				v.awaitSource("the new version", func(s fleet.Source) bool { return s.Version == anywhere.SpecVersion(newVersion) })
			})
		}
	}
}

func TestANewImageAloneRollsEKSAnywhereInOrderThoughItsOwnGatePassesAtOnce(t *testing.T) {
	t.Parallel()
	for j, external := range []bool{false, true} {
		t.Run(fmt.Sprint("external etcd ", external), func(t *testing.T) {
			request := withImage("rhel-kube-1-33")
			request.Version = parsed(oldVersion)
			v := newFixture(t).request("v1beta2", prod(onVSphere, func(s *capisim.ClusterSpec) { s.ManagedEtcd = external }), request)
			v.decide(fleet.Approve)
			v.requireAnywhereSuccess("", "")
			v.requireRolls([]string{"etcd", "control-plane", "a", "b"}[1-j:]...)
		})
	}
}

func TestEtcdWithOnlyANewImageIsNotDoneBeforeEKSAnywhereHasBegun(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(onVSphere, managedEtcd), fleet.Request{Version: parsed(oldVersion), Images: fleet.Images{Etcd: "rhel-kube-1-33"}})
	v.cluster.Freeze(true)
	v.decide(fleet.Approve)
	v.awaitStatus("has yet to replace prod-etcd-1")
	v.cluster.Freeze(false)
	v.requireAnywhereSuccess("", "")
	v.requireRolls("etcd", "control-plane")
}

func TestAPinThatWasThereBeforeIsRaisedAndStays(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(onVSphere))
	v.set(kindAnywhere, "prod", pinField("a"), "1.33")
	request := newVSphereImage
	request.Order = []string{"b"}
	v = v.askOnceSettled(request)
	v.decide(fleet.Approve)
	v.requireAnywhereSuccess("1.34", "")
	v.requireRolls("control-plane", "b", "a")
}

// kubernetes-sigs/cluster-api#2651: a cluster that hosts its own controllers lost its API in mid-roll.
func TestAManagementClusterUpgradesItselfThroughItsOutages(t *testing.T) {
	spec := prod(onVSphere, func(s *capisim.ClusterSpec) { s.SelfManaged, s.ControlPlane = true, 3 })
	v := upgradeFixture{fixture: newFixture(t)}
	v.management = v.sandbox.AddManagement("prod", "v1beta2")
	v.cluster = v.management.AddCluster(spec)
	v.imported(v.management.Server)
	v.awaitEntry("prod", "to find itself", fleet.Cluster.Discovered)
	v = v.submit(newVSphereImage)
	release := v.approveUntil("Check the CNI")
	v.management.SetFault(apiserver.Down) // the simulated outages may be over before the runner reconciles
	release()
	v.awaitStatus("can be read again")
	v.management.SetFault(apiserver.Healthy)
	v.requireAnywhereSuccess("", "")
	v.requireRolls("control-plane", "a", "b")
}

func TestACancelNamesThePinsAndANewRequestRemovesOnlySlipwaysOwn(t *testing.T) {
	t.Parallel()
	for title, pin := range map[string]string{"Check the CNI": "1.33", "Roll prod-b": "1.34", "Remove the pins": "1.34"} {
		t.Run("before "+title, func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod(onVSphere))
			v.set(kindAnywhere, "prod", pinField("b"), "1.33")
			v = v.askOnceSettled(newVSphereImage)
			status := v.cancelAt(title)
			requireWords(t, status, pinField("a")+" of Cluster prod is "+pin)
			if strings.Contains(status, pinField("b")) {
				t.Errorf("%q claims someone else's pin", status)
			}
			v = v.askOnceSettled(newVSphereImage)
			v.decide(fleet.Approve)
			v.requireAnywhereSuccess("", "1.34")
			v.requireRolls("control-plane", "a", "b")
		})
	}
}

// aws/eks-anywhere#7614: a tool polled for hours, while the Cluster's status said why nothing moved.
func TestAFailureMessageStopsTheRunAtOnceAndBlocksARequest(t *testing.T) {
	const failure = "no spare hardware"
	v := newFixture(t).request("v1beta2", prod(onVSphere), newVSphereImage)
	v.cluster.Freeze(true)
	v.decide(fleet.Approve)
	v.awaitStatus("EKS Anywhere is still working")
	v.cluster.FailEKSAnywhere(failure)
	v.cluster.Freeze(false)
	requireWords(t, v.awaitState(fleet.NeedsAttention).Status, failure)
	v.awaitSource("the failure", func(s fleet.Source) bool { return strings.Contains(s.Rolling, failure) })

	v.decide(fleet.Cancel)
	_, err := v.try(newVSphereImage)
	requireError(t, err, fault.Conflict, failure)
}

func TestAPinThatSomeoneElseChangedStopsTheRunAndShowsBothValues(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(onVSphere), newVSphereImage)
	release := v.approveUntil("Roll prod-a")
	v.cluster.Freeze(true)
	v.set(kindAnywhere, "prod", "spec.workerNodeGroupConfigurations[name=a].machineGroupRef.name", "theirs")
	release()
	requireWords(t, v.awaitState(fleet.NeedsAttention).Status, "to theirs, where the plan changes prod-a to prod-a-v1-34-")
}

func TestTheCNIIsNotDoneWhileEKSAnywhereMayStillChangeIt(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(onVSphere), newVSphereImage)
	release := v.approveUntil("Check the CNI")
	v.cluster.Freeze(true)
	v.management.Edit(kindAnywhere, "default", "prod", `{"status": {"reconciledGeneration": 1}}`)
	release()
	// Nothing else changes, so only a watch on the owner can bring each of these to light.
	for range 3 {
		v.awaitStatus("Waiting for the cluster's owner: EKS Anywhere is still working")
		v.set(kindAnywhere, "prod", anywherePauseField, "true")
		v.awaitStatus("is paused")
		v.set(kindAnywhere, "prod", anywherePauseField, "")
	}
}

func TestThePlainDriverNeverGoesPastEKSAnywhere(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(onVSphere))
	target := testkit.Must(v.clusters.Target(v.ctx(), v.named("prod")))
	_, err := v.drivers[fleet.CAPI].Plan(v.ctx(), target, fleet.Request{Version: parsed(newVersion)})
	requireError(t, err, fault.Conflict, "EKS Anywhere owns this cluster")
}

func TestWhatEKSAnywhereWouldRefuseIsRefusedAtTheRequest(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(managedEtcd, func(s *capisim.ClusterSpec) { s.EKSAnywhere = "nutanix" }))
	for cause, request := range map[string]fleet.Request{
		"would skip a minor":         {Version: parsed("v1.35.0")},
		"would be a downgrade":       {Version: parsed("v1.32.0")},
		"already at v1.33":           {Version: parsed(oldVersion)},
		"name the machine image":     {},
		"its name must contain 1.34": withImage("ubuntu-latest"),
		"picks the version of etcd":  newEtcd,
	} {
		_, err := v.try(request)
		requireError(t, err, fault.Invalid, cause)
	}
	v.set(kindAnywhere, "prod", anywherePauseField, "true")
	_, err := v.try(withImage("ubuntu-1-34"))
	requireError(t, err, fault.Conflict, "the EKS Anywhere Cluster prod is paused")
	v.requireWrites(nil)
}

func TestAPauseThatEKSAnywhereSetForEtcdIsShownAsARoll(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(onVSphere, managedEtcd, func(s *capisim.ClusterSpec) { s.Image = "ubuntu-1-33-and-1-34" }))
	v.cluster.StickEtcdMember(true)
	v.set(kindAnywhere, "prod", "spec.kubernetesVersion", "1.34")
	v.awaitSource("a member that joins, and no trouble", func(s fleet.Source) bool {
		return s.Refusal+s.Etcd.Problem == "" && slices.ContainsFunc(s.Etcd.Members, func(m fleet.Machine) bool { return m.State == fleet.MachineJoining })
	})
	_, err := v.try(newVSphereImage)
	requireError(t, err, fault.Conflict, "etcd is already rolling")
}
