package capi

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	capisim "slipway/internal/sandbox/capi"
)

// Each test here replays a public report of an upgrade that went wrong.

// aws/eks-anywhere#6764
func TestAClusterThatStillSaysReadyReleasesNothing(t *testing.T) {
	t.Parallel()
	o := settled(oldVersion, oldVersion)
	o.cluster.Status.Conditions = says("ControlPlaneReady", kube.True)
	o.controlPlane.Spec.Version = newVersion
	o.controlPlane.Meta.Generation++
	expect(t, o.observeRoll(controlPlaneStep(), noon), fleet.Waiting, "its status is stale")
	expect(t, o.observeRoll(workerStep(), noon), fleet.Waiting, "its status is stale")
}

// aws/eks-anywhere#7525
func TestAnObservedGenerationWithTheOldStatusReleasesNothing(t *testing.T) {
	t.Parallel()
	o := settled(oldVersion, oldVersion)
	o.controlPlane.Spec.Version, o.controlPlane.Status.Conditions = newVersion, says("Ready", kube.True)
	expect(t, o.observeRoll(controlPlaneStep(), noon), fleet.Waiting, "cp-0 is still at v1.33.5")
	expect(t, o.observeRoll(workerStep(), noon), fleet.Waiting, "cp-0 is still at v1.33.5")
}

// aws/eks-anywhere#2636
func TestAControlPlaneThatItsOwnerHasNotTouchedIsNotDone(t *testing.T) {
	t.Parallel()
	step := fleet.Step{Phase: fleet.PhaseControlPlane, Version: newVersion, Object: refTo("", "Cluster", metaOf("prod")), Awaits: controlPlaneStep().Object}
	const untouched = "Waiting for the change to reach KubeadmControlPlane cp"
	expect(t, settled("v1.34.0", oldVersion).observeRoll(step, noon), fleet.Waiting, untouched)

	step.Replaces = []string{"cp-template"}
	expect(t, settled(newVersion, oldVersion).observeRoll(step, noon), fleet.Waiting, untouched)
}

// aws/eks-anywhere#4163
func TestABriefLagOfGenerationsIsWaitedOut(t *testing.T) {
	t.Parallel()
	o := settled(oldVersion, oldVersion)
	o.deployments[0].Meta.Generation++
	expect(t, o.observeRoll(controlPlaneStep(), noon), fleet.Waiting, "md has not yet observed generation 3")
	o.deployments[0].Status.ObservedGeneration++
	expect(t, o.observeRoll(controlPlaneStep(), noon), fleet.NotStarted, "")
}

// aws/etcdadm-controller#43 and #37
func TestMembersOfEtcdAreFoundByLabelThoughTheyHaveNoOwner(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small, func(c *capisim.ClusterSpec) { c.ManagedEtcd = true })
	step := s.plan("").Steps[0]
	s.prod.Freeze(true)
	s.patch("machines", "prod-etcd-1", `{"metadata": {"ownerReferences": null}}`)
	seen := s.observe(step)
	expect(t, seen, fleet.Waiting, "has 2 members, and wants 3")
	if len(seen.Machines) != 3 {
		t.Errorf("got %+v, want all three members", seen.Machines)
	}
}

// fluxcd/flux2#947
func TestAVersionWithAProvidersSuffixIsNoPrerelease(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{"-eks-1-34-9", "-gke.300"} {
		p := newPlanner(t)
		p.objects, p.Request.Version.Suffix = settled(oldVersion+suffix, oldVersion+suffix), suffix
		step := p.mustPlan(t).Steps[0]
		o := settled(newVersion+suffix, oldVersion+suffix)
		o.machines[0].Status.NodeInfo.KubeletVersion = newVersion + "-eks-036c24b"
		expect(t, o.observeRoll(step, noon), fleet.Done, newVersion+suffix)
	}
}
