package capi

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fleet"
)

// marksIn plans under a tool, and returns a line for each value of each edit: its kind, its new value and its marks.
func marksIn(t *testing.T, p *Planner) (lines []string) {
	t.Helper()
	p.managedBy = fleet.Flux
	for _, step := range p.mustPlan(t).Steps {
		if step.Edit.Object.UID+step.Edit.CopyOf.UID != "" || step.Edit.CopyOf.Name != step.CopyOf.Name || len(step.Edit.Values) != len(step.Changes) {
			t.Errorf("%s has the edit %+v", step.Title, step.Edit)
		}
		for _, v := range step.Edit.Values {
			lines = append(lines, step.Edit.Object.Kind+" "+copySuffix.ReplaceAllString(v.New, "-copy")+": "+strings.Join(v.Marks, ", "))
		}
	}
	return lines
}

func expectMarks(t *testing.T, p *Planner, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, marksIn(t, p)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestACopyThatTwoGroupsShareHasTheMarksOfOneAtATime(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.addWorkers("prod-gpu", oldVersion)
	p.provide(t, "AWSMachineTemplate", "ami: {id: ami-1}")
	p.Request.Images.Default = "ami-2"
	expectMarks(t, p,
		"AWSMachineTemplate ami-2: control-plane image",
		"KubeadmControlPlane v1.34.1: control-plane version",
		"KubeadmControlPlane cp-template-copy: control-plane template",
		"AWSMachineTemplate ami-2: md image",
		"MachineDeployment v1.34.1: md version",
		"MachineDeployment md-template-copy: md template",
		"AWSMachineTemplate ami-2: gpu image, prod-gpu image",
		"MachineDeployment v1.34.1: gpu version, prod-gpu version",
		"MachineDeployment md-template-copy: gpu template, prod-gpu template",
	)
}

func TestNoMarkFitsTwoGroups(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	for _, name := range []string{"pool", "prod-control-plane", "prod-etcd", "prod-md"} {
		p.addWorkers(name, oldVersion)
	}
	p.addPool(oldVersion)
	p.store(t, map[string]string{"cp-template": "{}", "md-template": "{}", "asg": "{}"})
	expectMarks(t, p,
		"KubeadmControlPlane v1.34.1: control-plane version",
		"MachineDeployment v1.34.1: md version",
		"MachineDeployment v1.34.1: ",
		"MachineDeployment v1.34.1: prod-control-plane version",
		"MachineDeployment v1.34.1: prod-etcd version",
		"MachineDeployment v1.34.1: prod-md version",
		"MachinePool v1.34.1: ",
	)
}

func TestATopologysVariableHasTheMarksOfEveryGroupThatUsesIt(t *testing.T) {
	t.Parallel()
	p := classPlanner(t, variable{"machine", map[string]any{"url": "http://i/old", "sum": "http://i/a.md5"}})
	p.provide(t, "Metal3MachineTemplate", "image: {url: 'http://i/old', checksum: 'http://i/a.md5', checksumType: md5}")
	p.deployments[0].Meta.Labels["topology.cluster.x-k8s.io/deployment-name"], p.cluster.Spec.Topology.Workers.Deployments[0].Name = "workers", "workers"
	p.setOwner(nil)
	p.Request.Images.Default = "http://i/new http://i/b.md5"
	expectMarks(t, p,
		"Cluster v1.34.1: control-plane version",
		"Cluster http://i/new: control-plane image, md image, workers image",
		"Cluster http://i/b.md5: control-plane checksum, md checksum, workers checksum",
		"Cluster slipway: ",
		"Cluster : ",
	)
}

func TestAPoolsImageAndEtcdsVersionHaveMarksAndAPauseHasNone(t *testing.T) {
	t.Parallel()
	p := newPlanner(t)
	p.addEtcd()
	p.addPool(oldVersion)
	p.store(t, map[string]string{"cp-template": "{}", "md-template": "{}", "asg": "awsLaunchTemplate: {ami: {id: ami-1}}"})
	p.Request.EtcdVersion, p.Request.Images.Workers = "3.5.21", map[string]string{"pool": "ami-2"}
	expectMarks(t, p,
		"KubeadmControlPlane slipway: ", "KubeadmControlPlane slipway: ",
		"EtcdadmCluster 3.5.21: etcd version",
		"KubeadmControlPlane v1.34.1: control-plane version", "KubeadmControlPlane : ", "KubeadmControlPlane : ",
		"MachineDeployment v1.34.1: md version",
		"AWSMachinePool ami-2: pool image",
		"MachinePool v1.34.1: pool version",
	)
}

func TestEachFurtherFieldOfAnImageHasAWordOfItsOwn(t *testing.T) {
	t.Parallel()
	for field, want := range map[string]string{"image.checksumType": "checksum-type", "image.diskFormat": "image-disk-format", "image.marketplace.sku": "image-sku"} {
		if got := imageValueName(1, fleet.Change{Field: "spec.template.spec." + field}); got != want {
			t.Errorf("%s: got %q, want %q", field, got, want)
		}
	}
}

func TestAnEditIsInTheAPIVersionThatTheToolApplies(t *testing.T) {
	t.Parallel()
	const v1beta1 = controlPlaneGroup + "/v1beta1"
	p := newPlanner(t)
	p.provide(t, "AWSMachineTemplate", "ami: {id: ami-1}")
	p.managedBy, p.Request.Images.Default = fleet.Flux, "ami-2"
	step := p.mustPlan(t).Steps[1]
	converted, _ := convertStep(step, v1beta1, nil, nil)
	edit := convertEdit(step.Edit, converted)
	if v := edit.Values[1]; edit.Object.APIVersion != v1beta1 || edit.CopyOf != (fleet.Ref{}) || v.Field != "spec.machineTemplate.infrastructureRef.name" || v.Marks[0] != "control-plane template" {
		t.Errorf("got %+v", edit)
	}
}
