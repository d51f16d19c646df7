package capi

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

type observeCase struct {
	name string
	edit func(*objects)
	want fleet.Verdict
	text string
}

func observeEach(t *testing.T, controlPlaneVersion string, step fleet.Step, cases []observeCase) {
	t.Helper()
	t.Parallel()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			o := settled(controlPlaneVersion, oldVersion)
			c.edit(&o)
			expect(t, o.observeRoll(step, noon), c.want, c.text)
		})
	}
}

func TestAStepHasDriftedWhenItsObjectIsAtNeitherEnd(t *testing.T) {
	step := controlPlaneStep()
	step.Changes = append(step.Changes, fleet.Change{Field: "spec.machineTemplate.spec.infrastructureRef.name", Old: "cp-template", New: "copy"})
	repoint := func(name string) func(*objects) {
		return func(o *objects) { o.controlPlane.Spec.MachineTemplate.Spec.Infrastructure.Name = name }
	}
	observeEach(t, oldVersion, step, []observeCase{
		{"nothing has changed", func(*objects) {}, fleet.NotStarted, "cp is ready to be written"},
		{"another version", func(o *objects) { o.controlPlane.Spec.Version = "v1.33.6" }, fleet.Drifted, "Someone set spec.version of KubeadmControlPlane cp to v1.33.6"},
		{"another template", repoint("other"), fleet.Drifted, "to other, where the plan changes cp-template to copy"},
		{"the version alone", func(o *objects) { o.controlPlane.Spec.Version = newVersion }, fleet.Drifted, "the plan changes them together"},
		{"the template alone", repoint("copy"), fleet.Drifted, "the plan changes them together"},
		{"another object of that name", func(o *objects) { o.controlPlane.Meta.UID = "other" }, fleet.Drifted, "deleted and created again"},
		{"no object", func(o *objects) { o.controlPlane = nil }, fleet.Drifted, "no longer this cluster's control plane"},
	})
}

func TestAStepThatKeepsTheVersionHasDriftedWhenSomeoneChangesIt(t *testing.T) {
	t.Parallel()
	imageOnly := []fleet.Change{{Field: "spec.template.spec.infrastructureRef.name", Old: "md-template", New: "copy"}}
	for _, changes := range [][]fleet.Change{nil, imageOnly} {
		step := workerStep()
		step.Changes = changes
		expect(t, settled(newVersion, "v1.34.0").observeRoll(step, noon), fleet.Drifted, "MachineDeployment md to v1.34.0, where the plan expects v1.34.1")
	}

	written, step := settled(newVersion, "v1.34.2"), workerStep()
	step.Changes = []fleet.Change{{Field: imageOnly[0].Field, Old: "earlier", New: "md-template"}}
	expect(t, written.observeRoll(step, noon), fleet.Drifted, "MachineDeployment md to v1.34.2, where the plan expects v1.34.1")
}

func TestTheControlPlaneStartsOnlyInAClusterThatCouldStillBePlanned(t *testing.T) {
	observeEach(t, oldVersion, controlPlaneStep(), []observeCase{
		{"the cluster is paused", func(o *objects) { o.cluster.Spec.Paused = true }, fleet.Waiting, "Waiting to start: Cluster prod is paused"},
		{"it is paused", func(o *objects) { o.controlPlane.Meta.Annotations[pausedAnnotation] = "" }, fleet.Waiting, "cp is paused"},
		{"it is rolling", func(o *objects) { o.controlPlane.Meta.Generation++ }, fleet.Waiting, "until KubeadmControlPlane cp has stopped rolling"},
		{"workers are rolling", func(o *objects) { o.machines[2].Spec.Version = "v1.33.4" }, fleet.Waiting, "until MachineDeployment md has stopped rolling"},
		{"workers are scaled down", func(o *objects) { o.machines[2].Meta.Deleted = ago(0) }, fleet.NotStarted, ""},
		{"workers are scaled up", func(o *objects) { o.deployments[0].Spec.Replicas++; o.deployments[0].Meta.Generation++ }, fleet.NotStarted, ""},
		{"Flux has taken over", func(o *objects) { o.cluster.Meta.Labels["kustomize.toolkit.fluxcd.io/name"] = "x" }, fleet.Drifted, "may no longer write to this cluster: Flux"},
		{"much older workers were added", func(o *objects) { o.addWorkers("legacy", "v1.30.2") }, fleet.Drifted, "legacy is at v1.30.2, so v1.34.1 would skip a minor"},
		{"a worker is merely sick", func(o *objects) { o.machines[2].Status.Conditions = says("NodeHealthy", kube.False) }, fleet.NotStarted, ""},
	})
}

func TestWorkersStartOnlyBehindASettledControlPlane(t *testing.T) {
	const held = "Waiting for the control plane to settle before the workers start: "
	observeEach(t, newVersion, workerStep(), []observeCase{
		{"it has settled", func(*objects) {}, fleet.NotStarted, "md is ready to be written"},
		{"its status is stale", func(o *objects) { o.controlPlane.Meta.Generation++ }, fleet.Waiting, held + "KubeadmControlPlane cp has not yet observed"},
		{"an old machine is left", func(o *objects) { o.machines[1].Spec.Version = oldVersion }, fleet.Waiting, held + "cp-1 is still at"},
		{"one of its Nodes is sick", func(o *objects) { o.machines[1].Status.Conditions = says("NodeHealthy", kube.False) }, fleet.Waiting, held + "cp-1 has a Node"},
		{"it is paused", func(o *objects) { o.controlPlane.Meta.Annotations[pausedAnnotation] = "" }, fleet.Waiting, held + "KubeadmControlPlane cp is paused"},
		{"it was taken back", func(o *objects) { *o = settled(oldVersion, oldVersion) }, fleet.Drifted, "so the workers may not go to v1.34.1"},
		{"it is gone", func(o *objects) { o.controlPlane = nil }, fleet.Drifted, "KubeadmControlPlane cp does not exist"},
		{"the workers are paused", func(o *objects) { o.deployments[0].Spec.Paused = true }, fleet.Waiting, "MachineDeployment md is paused"},
		{"the workers are gone", func(o *objects) { o.deployments = nil }, fleet.Skipped, "md has been deleted"},
		{"the workers cannot scale up at their old version", func(o *objects) { o.deployments[0].Spec.Replicas++ }, fleet.NotStarted, ""},
	})
}

func TestVerifyChecksEveryMachineAgainstItsNode(t *testing.T) {
	t.Parallel()
	var nodes []fleet.Node
	for _, c := range []observeCase{
		{"all is well", func(*objects) {}, fleet.Done, "Verified 4 Nodes ready at v1.34.1"},
		{"a kubelet has a suffix", func(*objects) { nodes[0].Version += "+k3s1" }, fleet.Done, "Verified 4 Nodes"},
		{"a Node is missing", func(*objects) { nodes = nodes[:3] }, fleet.Waiting, "Node md-1 is not listed by the cluster"},
		{"a Node is not ready", func(*objects) { nodes[1].Ready = false }, fleet.Waiting, "Node cp-1 is not ready"},
		{"a Node runs the old kubelet", func(*objects) { nodes[2].Version = oldVersion }, fleet.Waiting, "Node md-0: it runs kubelet v1.33.5"},
		{"two Machines claim one Node", func(o *objects) { o.machines[3].Status.Node.Name = "md-0" }, fleet.Waiting, "Node md-0"},
		{"a group is rolling again", func(o *objects) { o.deployments[0].Meta.Generation++ }, fleet.Waiting, "md has not yet observed"},
		{"the cluster is paused", func(o *objects) { o.cluster.Spec.Paused = true }, fleet.Waiting, "Cluster prod is paused"},
		{"old workers were added", func(o *objects) { o.addWorkers("late", oldVersion) }, fleet.Drifted, "late is at v1.33.5 instead of v1.34.1"},
		{"the control plane is gone", func(o *objects) { o.controlPlane = nil }, fleet.Drifted, "no longer has a KubeadmControlPlane"},
		{"an old Node has no owner", func(*objects) { nodes = append(nodes, fleet.Node{Name: "pool-0", Version: oldVersion}) }, fleet.Done, "owns them: pool-0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := settled(newVersion, newVersion)
			nodes = nil
			for _, m := range o.machines {
				nodes = append(nodes, fleet.Node{Name: m.Meta.Name, Version: newVersion, Ready: true})
			}
			c.edit(&o)
			expect(t, o.verify(fleet.Step{Version: newVersion}, nodes, nil, noon), c.want, c.text)
		})
	}
}
