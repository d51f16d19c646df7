package jobs_test

import (
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

func (v upgradeFixture) requireAttention(words ...string) {
	v.t.Helper()
	requireWords(v.t, v.awaitState(fleet.NeedsAttention).Status, words...)
}

func TestAnEditOfTheControlPlaneUnderSlipwaysPauseDoesNotKeepItPaused(t *testing.T) {
	v := requestHandOff(t)
	release := v.approveUntil("Roll the control plane")
	v.management.Edit(kindControlPlane, "default", "prod-cp", `{"spec":{"replicas":2}}`)
	release()
	v.awaitState(fleet.Succeeded)
	v.requireMarks("", "")
}

func TestEtcdDoesNotRollAgainWhileItsOldMembersRemain(t *testing.T) {
	v := requestHandOff(t)
	v.cancelAt("Roll the control plane")
	_, err := v.try(fleet.Request{Options: fleet.Options{EtcdVersion: "3.5.22"}})
	requireError(t, err, fault.Conflict, "finish that first")
}

func TestAPlanDoesNotWriteBeneathAnOwnerThatCameAfterIt(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(), fleet.Request{})
	v.cluster.Freeze(true)
	v.management.Edit("Cluster", "default", "prod", `{"spec":{"topology":{"classRef":{"name":"standard"},"version":"`+oldVersion+`"}}}`)
	v.decide(fleet.Approve)
	v.requireAttention("gained an owner")
	v.requireWrites(nil)
}

func TestACredentialInAnImagesURLReachesNoPlanAndNoMessage(t *testing.T) {
	for _, image := range []string{"https://bob:hunter2@images.invalid/1-33.gz", "https://images.invalid/1-33.gz?X-Amz-Signature=hunter2"} {
		t.Run(image[8:11], func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod(func(s *capisim.ClusterSpec) { s.EKSAnywhere, s.Image = "tinkerbell", image }))
			for _, request := range []fleet.Request{{}, withImage("https://images.invalid/1-34.gz")} {
				if _, err := v.try(request); fault.CodeOf(err) != fault.Invalid || strings.Contains(err.Error(), "hunter2") {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestAHoldThatSomeoneElseRemovesStopsTheRunOnce(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(fromClass), fleet.Request{})
	release := v.approveUntil("Check the CNI")
	v.set("Cluster", "prod", holdField("b", "defer-upgrade"), "")
	release()
	v.requireAttention("prod-b before its turn", oldVersion, newVersion)
	v.decide(fleet.Retry)
	v.awaitState(fleet.Succeeded)
}

func TestAHoldThatSomeoneElseAddsIsNamed(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(fromClass), fleet.Request{})
	release := v.approveUntil("Roll prod-b")
	v.set("Cluster", "prod", holdField("b", "hold-upgrade-sequence"), "true")
	release()
	v.requireAttention("hold-upgrade-sequence", "prod-b")
}

func TestAPauseOfEtcdInTheMiddleOfItsRollIsNamed(t *testing.T) {
	v := requestHandOff(t)
	v.cluster.StickEtcdMember(true)
	v.decide(fleet.Approve)
	v.awaitStatus("prod-etcd-4 is not a healthy member")
	v.set(kindEtcd, "prod-etcd", pauseField, "true")
	v.awaitStatus("EtcdadmCluster prod-etcd is paused")
}

func TestADeletedGroupThatItsOwnerStillListsIsNotSkipped(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(fromClass), fleet.Request{})
	release := v.approveUntil("Roll prod-b")
	v.cluster.Freeze(true)
	v.management.Delete("MachineDeployment", "default", "prod-b")
	release()
	v.requireAttention("still lists it")
}

func TestAPoolWithNoTemplateDoesNotRefuseATopologyItsImage(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(fromClass, pinsImage, bIsAPool))
	v.cluster.Freeze(true)
	v.management.Edit("MachinePool", "default", "prod-b", `{"spec":{"template":{"spec":{"infrastructureRef":{"kind":"AWSMachinePool"}}}}}`)
	v.management.Edit("MachinePool", "default", "prod-b", `{"status":{"observedGeneration":2}}`)
	if _, err := v.try(withImage("ami-" + newVersion)); err != nil {
		t.Error(err)
	}
}
