// Package e2e tests Slipway against real API servers, controllers and a browser, under the build tag e2e.
//
// The driver's tests also run against the sandbox, with no tag. They are written
// once, so the sandbox cannot pass what the real controllers would fail.
package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"slipway/internal/capi"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

const (
	oldVersion, newVersion = "v1.33.5", "v1.34.1"
	oldImage, newImage     = "kindest/node:" + oldVersion, "kindest/node:" + newVersion
)

// testDriver gives each test, in each API version, a cluster of its own.
func testDriver(t *testing.T, create func(*testing.T, subjectSpec) subjectAccess) {
	t.Parallel()
	for _, apiVersion := range []string{"v1beta2", "v1beta1"} {
		for i, test := range []struct {
			name  string
			image string
			run   func(*subject)
		}{
			{"the control plane rolls and then the workers", "", testVersionUpgrade},
			{"a new image goes into a copy of each template", oldImage, testImageUpgrade},
			{"changes by others are followed and never overwritten", "", testOutsideChanges},
		} {
			t.Run(apiVersion+"/"+test.name, func(t *testing.T) {
				t.Parallel()
				spec := subjectSpec{name: fmt.Sprintf("driver-%s-%d", apiVersion, i), apiVersion: apiVersion, image: test.image}
				test.run(newSubject(t, spec, create(t, spec)))
			})
		}
	}
}

func testVersionUpgrade(s *subject) {
	plan := s.plan(fleet.Images{})
	expect(s, "the plan", outline(plan), []string{
		"control-plane KubeadmControlPlane: spec.version",
		"cni",
		"workers MachineDeployment: spec.template.spec.version",
		"verify",
	})
	s.upgrade(plan)
}

func testImageUpgrade(s *subject) {
	_, err := capi.Driver{}.Plan(s.ctx, s.target, s.request(fleet.Images{}))
	expect(s, "a request that names no image", fault.CodeOf(err), fault.Invalid)

	controlPlaneTemplate := map[string]string{
		"v1beta2": "spec.machineTemplate.spec.infrastructureRef.name",
		"v1beta1": "spec.machineTemplate.infrastructureRef.name",
	}[s.apiVersion]
	plan := s.plan(fleet.Images{Default: newImage})
	expect(s, "the plan", outline(plan), []string{
		"control-plane DockerMachineTemplate: spec.template.spec.customImage",
		"control-plane KubeadmControlPlane: spec.version " + controlPlaneTemplate,
		"cni",
		"workers DockerMachineTemplate: spec.template.spec.customImage",
		"workers MachineDeployment: spec.template.spec.version spec.template.spec.infrastructureRef.name",
		"verify",
	})
	s.upgrade(plan)

	for _, step := range plan.Steps {
		if step.Copies() {
			expect(s, "the original's image", s.field(step.CopyOf, step.Changes[0].Field), oldImage)
		}
	}
}

func testOutsideChanges(s *subject) {
	source := s.target.Cluster.Source
	source.Groups = slices.Clone(source.Groups)
	for i := range source.Groups { // they differ between the sandbox and the rig, and the tests of patches read them
		g := &source.Groups[i]
		g.Image, g.ImageProblem, g.Systems = "", "", nil
	}
	expect(s, "the discovered cluster", source, fleet.Source{
		Namespace: "default", Name: s.name, UID: s.field(s.clusterRef(), "metadata.uid"), Labels: source.Labels, Version: oldVersion,
		Etcd: source.Etcd, // stacked in the sandbox, and unmanaged on the rig
		Groups: []fleet.Group{
			{
				Kind: "KubeadmControlPlane", Name: s.name + "-cp", ControlPlane: true, Version: oldVersion, Replicas: 1, Ready: 1,
				TemplateKind: "DockerMachineTemplate", Template: s.name + "-cp", TakesImage: true,
			},
			{
				Kind: "MachineDeployment", Name: s.name + "-md-0", Version: oldVersion, Replicas: 1, Ready: 1,
				TemplateKind: "DockerMachineTemplate", Template: s.name + "-md-0", TakesImage: true,
			},
		},
	})
	report, _, err := kube.Inspector{}.Inspect(s.ctx, s.target)
	s.must(err)
	expect(s, "the version of Cluster API", report.ClusterAPI, s.apiVersion)
	plan := s.plan(fleet.Images{})

	s.edit(s.clusterRef(), "spec.paused", "true")
	s.discover("the pause", func(found fleet.Source) bool { return strings.Contains(found.Refusal, "is paused") })
	expect(s, "a step while the cluster is paused", s.observe(plan.Steps[0]).Verdict, fleet.Waiting)
	s.edit(s.clusterRef(), "spec.paused", "false")
	s.discover("the end of the pause", func(found fleet.Source) bool { return found.Refusal == "" })

	const theirs = "v1.33.6"
	for _, step := range plan.Steps {
		if len(step.Changes) == 0 {
			continue
		}
		s.edit(step.Object, step.Changes[0].Field, `"`+theirs+`"`)
		seen := s.observe(step)
		if seen.Verdict != fleet.Drifted || !strings.Contains(seen.Summary, theirs) {
			s.t.Errorf("the change to %s is seen as verdict %d: %s", step.Object, seen.Verdict, seen.Summary)
		}
		_, stale := capi.Driver{}.Apply(s.ctx, s.target, step)
		expect(s, "a stale write", fault.CodeOf(stale), fault.Conflict)
		expect(s, "the version after a stale write", s.field(step.Object, step.Changes[0].Field), theirs)
	}
}

func outline(plan fleet.Plan) []string {
	var lines []string
	for _, step := range plan.Steps {
		line := string(step.Phase)
		if len(step.Changes) > 0 {
			line += " " + step.Object.Kind + ":"
		}
		for _, c := range step.Changes {
			line += " " + c.Field
		}
		lines = append(lines, line)
	}
	return lines
}

// upgrade runs a plan as the runner does, and compares each verdict with what the cluster's admin sees.
func (s *subject) upgrade(plan fleet.Plan) {
	workers := plan.Steps[len(plan.Steps)-2]
	for _, step := range plan.Steps {
		if len(step.Changes) > 0 {
			s.await(step, fleet.NotStarted, func() {})
			s.applyTwice(step)
		}
		s.await(step, fleet.Done, func() {
			// A finished roll stays finished, so reading the Machines second cannot accuse the driver falsely.
			if step.Phase == fleet.PhaseControlPlane && s.observe(workers).Verdict == fleet.NotStarted {
				expect(s, "the control plane when the workers may start", s.kubelets(fleet.PhaseControlPlane), []string{newVersion})
			}
		})
		if len(step.Changes) > 0 && !step.Copies() {
			expect(s, "the machines when their roll is done", s.kubelets(step.Phase), []string{newVersion})
		}
		if step.Phase == fleet.PhaseCNI {
			expect(s, "the workers before their turn", s.kubelets(fleet.PhaseWorkers), []string{oldVersion})
		}
	}

	kubeconfig, err := capi.Discoverer{}.Kubeconfig(s.ctx, s.target)
	s.must(err)
	report, nodes, err := kube.Inspector{}.Inspect(s.ctx, fleet.Target{Kubeconfig: kubeconfig})
	s.must(err)
	expect(s, "the Nodes, and the ready ones", []int{report.Nodes, report.NodesReady}, []int{2, 2})
	for _, n := range nodes {
		expect(s, "the kubelet of "+n.Name, n.Version, newVersion)
	}
	s.discover("the new version", func(found fleet.Source) bool { return found.Version == newVersion })
}

func (s *subject) applyTwice(step fleet.Step) {
	// One write changes all the fields, so that no machine is replaced twice.
	generation := int64(1)
	if !step.Copies() {
		generation += s.get(step.Object).GetGeneration()
	}
	for range 2 {
		_, err := capi.Driver{}.Apply(s.ctx, s.target, step)
		s.must(err)
		expect(s, "the generation of "+step.Object.String(), s.get(step.Object).GetGeneration(), generation)
		for _, c := range step.Changes {
			expect(s, c.Field, s.field(step.Object, c.Field), c.New)
		}
	}
}
