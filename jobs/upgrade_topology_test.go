package jobs_test

import (
	"slices"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

func holdField(group, annotation string) string {
	return `spec.topology.workers.machineDeployments[name=` + group + `].metadata.annotations["topology.cluster.x-k8s.io/` + annotation + `"]`
}

func TestATopologyTakesVersionImageAndHoldsInOnePatchAndThenOneGroupAtATime(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		request := withImage("ami-" + newVersion)
		request.Order = []string{"b"}
		v := newFixture(t).request(apiVersion, prod(fromClass, pinsImage), request)
		v.decide(fleet.Approve)
		v.requireSuccess(slices.Repeat([]string{patchCluster}, 3))
		v.requireRolls("control-plane", "b", "a")
		requireEqual(t, "the image", v.field("Cluster", "prod", "spec.topology.variables[name=image].value"), "ami-"+newVersion)
		requireEqual(t, "what is left of a hold", v.field("Cluster", "prod", "spec.topology.workers.machineDeployments[name=a].metadata"), "")
	})
}

func TestTheUsersOwnHoldsAreKept(t *testing.T) {
	t.Parallel()
	for annotation, rolls := range map[string][]string{"defer-upgrade": {"control-plane", "b"}, "hold-upgrade-sequence": {"control-plane"}} {
		t.Run(annotation, func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod(fromClass))
			v.set("Cluster", "prod", holdField("a", annotation), "false")
			v = v.submit(fleet.Request{})
			requireWords(t, strings.Join(v.upgrade().Plan.Warnings, "\n"), "prod-a stays at "+oldVersion)
			v.decide(fleet.Approve)
			v.requireSuccess(slices.Repeat([]string{patchCluster}, len(rolls)))
			v.requireRolls(rolls...)
			requireEqual(t, "the hold", v.field("Cluster", "prod", holdField("a", annotation)), "false")

			// Only the webhook knows that a held group bars the next version.
			_, err := v.try(fleet.Request{Version: parsed("v1.34.2")})
			requireError(t, err, fault.Invalid, "a dry run", "has yet to complete the upgrade")
		})
	}
}

func TestACancelNamesTheHoldsAndANewRequestLiftsThem(t *testing.T) {
	t.Parallel()
	for title, held := range map[string][]string{"Roll the control plane": nil, "Check the CNI": {"a", "b"}, "Roll prod-b": {"b"}} {
		t.Run("before "+title, func(t *testing.T) {
			request := withImage("ami-" + newVersion)
			v := newFixture(t).request("v1beta2", prod(fromClass, pinsImage), request)
			status := v.cancelAt(title)
			for _, group := range []string{"a", "b"} {
				if strings.Contains(status, holdField(group, "defer-upgrade")) != slices.Contains(held, group) {
					t.Errorf("the upgrade says %q, and %q are held", status, held)
				}
			}
			v = v.askOnceSettled(request)
			v.decide(fleet.Approve)
			v.requireSuccess(slices.Repeat([]string{patchCluster}, 3))
			v.requireRolls("control-plane", "a", "b")
		})
	}
}

func TestAChangeToTheTopologyMidwayStopsTheRunAndShowsBothValues(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ title, field, value, planned string }{
		{"Roll the control plane", "spec.topology.version", "v1.33.6", newVersion},
		{"Roll the control plane", "spec.topology.workers.machineDeployments[name=c].class", "c", "expects a, b"},
		{"Roll prod-b", holdField("b", "defer-upgrade"), "mine", "slipway"},
		{"Verify every Node", "spec.topology.version", "v1.34.2", newVersion},
	} {
		t.Run(c.value, func(t *testing.T) {
			v := newFixture(t).request("v1beta2", prod(fromClass), fleet.Request{})
			release := v.approveUntil(c.title)
			v.cluster.Freeze(true)
			v.set("Cluster", "prod", c.field, c.value)
			release()
			requireWords(t, v.awaitState(fleet.NeedsAttention).Status, c.value+", where", c.planned)
		})
	}
}

func TestWhatATopologyCannotDoInOrderIsRefusedAtTheRequest(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(fromClass, pinsImage, managedEtcd))
	for cause, request := range map[string]fleet.Request{
		"name the machine image":        {},
		"leave etcd out":                newEtcd,
		"not a full Kubernetes version": {AnyPatch: true},
		"raise the version too":         {Version: parsed(oldVersion), Images: fleet.Images{Default: "ami-other"}},
		"cannot have different images":  {Images: fleet.Images{Default: "ami-one", Workers: map[string]string{"b": "ami-other"}}},
	} {
		_, err := v.try(request)
		requireError(t, err, fault.Invalid, cause)
	}
	v.requireWrites(nil)
}

// kubernetes-sigs/cluster-api#10059: a pool looked ready at its new generation before any Node had changed.
func TestAMachinePoolIsDoneOnlyOnceItsNodesAre(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		for name, writes := range map[string][]string{
			"plain":        {patchControlPlane, "patch machinepools", patchWorkers},
			"ClusterClass": slices.Repeat([]string{patchCluster}, 3),
		} {
			t.Run(name, func(t *testing.T) {
				spec := prod(bIsAPool, func(s *capisim.ClusterSpec) { s.ClusterClass = name == "ClusterClass" })
				v := newFixture(t).request(apiVersion, spec, fleet.Request{Options: fleet.Options{Order: []string{"prod-b"}}})
				v.approveWithFault("Roll prod-b", func() { v.cluster.BlockDrain(true) })
				v.awaitUpgrade("an old Node beside a new one", func(u fleet.Upgrade) bool {
					p := u.Progress[u.Current()]
					return u.Plan.Steps[u.Current()].Title == "Roll prod-b" && len(p.Machines) == 2 && p.Ready() == 1
				})
				v.requireWrites(writes[:2])
				v.cluster.BlockDrain(false)
				v.requireSuccess(writes)
				v.requireRolls("control-plane", "b", "a")
				requireWords(t, v.upgrade().Status, "Verified 3 Nodes")
			})
		}
	})
}
