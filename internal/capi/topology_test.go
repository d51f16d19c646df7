package capi

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// classPlanner is newPlanner for a topology that lists md, and whose templates pin the image old.
func classPlanner(t *testing.T, variables ...variable) *Planner {
	t.Helper()
	p := newPlanner(t)
	p.provide(t, "VSphereMachineTemplate", "template: old")
	p.cluster.Spec.Topology = &topologySpec{Class: "standard", Version: oldVersion, Variables: variables}
	p.cluster.Spec.Topology.Workers.Deployments = []entry{{Name: "md"}}
	p.deployments[0].Meta.Labels["topology.cluster.x-k8s.io/deployment-name"] = "md"
	p.setOwner(nil)
	return p
}

func TestAnImageVariableIsKnownByItsValueAndAnOverrideComesFirst(t *testing.T) {
	t.Parallel()
	const md = "spec.topology.workers.machineDeployments[name=md]"
	machine := variable{"machine", map[string]any{"ami": "old", "disks": []any{"old"}, "size": 4}}
	p := classPlanner(t, variable{"region", "eu"}, machine)
	p.cluster.Spec.Topology.Workers.Deployments[0].Variables.Overrides = []variable{machine}
	p.Request.Images = fleet.Images{ControlPlane: "one", Default: "other"}
	want := []fleet.Change{
		{Field: "spec.topology.version", Old: oldVersion, New: newVersion},
		{Field: `spec.topology.variables[name=machine].value["ami"]`, Old: "old", New: "one"},
		{Field: md + `.variables.overrides[name=machine].value["ami"]`, Old: "old", New: "other"},
		{Field: md + `.metadata.annotations["topology.cluster.x-k8s.io/defer-upgrade"]`, New: "slipway"},
	}
	if diff := cmp.Diff(want, p.mustPlan(t).Steps[0].Changes); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestACatalogsImageServesAVariableAndLeavesAClassThatSetsItsOwnAlone(t *testing.T) {
	t.Parallel()
	want := fleet.Change{Field: "spec.topology.variables[name=ami].value", Old: "old", New: "listed"}
	for variables, changed := range map[variable]bool{{"ami", "old"}: true, {"region", "eu"}: false} {
		p := classPlanner(t, variables)
		p.Request.Images.ByProvider = map[string]string{"vsphere": "listed"}
		if changes := p.mustPlan(t).Steps[0].Changes; slices.Contains(changes, want) != changed {
			t.Errorf("with the variable %v, the changes are %v", variables, changes)
		}
	}
}

func TestAnImageThatOnlyTheClassSetsIsWarnedOfAndCannotBeNamed(t *testing.T) {
	t.Parallel()
	if warnings := classPlanner(t).mustPlan(t).Warnings; len(warnings) != 2 || !strings.Contains(warnings[0], "ClusterClass standard sets the image of cp") {
		t.Errorf("got the warnings %q", warnings)
	}
	p := classPlanner(t)
	p.Request.Images.Default = "new"
	_, err := p.plan(noon)
	expectError(t, err, fault.Invalid, "no variable of the topology holds the image of cp")
}

func TestWorkersOutsideTheTopologyAreWrittenDirectlyAndHeldToTheVersionRules(t *testing.T) {
	t.Parallel()
	plan := func(version string) (fleet.Plan, error) {
		p := classPlanner(t)
		p.provide(t, "AWSMachineTemplate", "{}")
		p.addWorkers("stray", version)
		p.setOwner(nil)
		return p.plan(noon)
	}
	made, err := plan(oldVersion)
	check(t, err)
	if got := made.Steps[3].Object.String(); got != "MachineDeployment stray" {
		t.Errorf("the step for stray writes %s", got)
	}
	_, err = plan("v1.32.9")
	expectError(t, err, fault.Invalid, "stray is at v1.32.9")
}

func TestATopologyThatFailsToReconcileHoldsVerifyUp(t *testing.T) {
	t.Parallel()
	p := classPlanner(t)
	p.cluster.Status.Conditions = kube.Conditions{{Type: "TopologyReconciled", Status: kube.False, Reason: "ReconcileFailed", Message: "no class"}}
	p.setOwner(nil)
	expect(t, p.verify(fleet.Step{Version: oldVersion}, nil, nil, noon), fleet.Waiting, "the topology controller fails (no class)")
}
