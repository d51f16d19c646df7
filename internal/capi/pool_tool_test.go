package capi

import (
	"strings"
	"testing"

	"slipway/internal/fleet"
)

func TestAPoolWhoseInfrastructureAToolOwnsIsLeftOut(t *testing.T) {
	t.Parallel()
	for managedBy, want := range map[fleet.Tool]string{
		"":           "pool stays at v1.33.5: Flux owns AWSMachinePool asg",
		fleet.NoTool: "AWSMachinePool asg has the marks of Flux",
	} {
		p := newPlanner(t)
		p.addPool(oldVersion)
		p.store(t, map[string]string{"cp-template": "ami: {id: ami-1}", "md-template": "ami: {id: ami-1}", "asg": "awsLaunchTemplate: {ami: {id: ami-1}}"})
		read := p.template
		p.template = func(from Template) (template, error) {
			object, err := read(from)
			if from.Name == "asg" {
				object.Meta.Labels["kustomize.toolkit.fluxcd.io/name"] = "pools"
			}
			return object, err
		}
		p.managedBy, p.Request.Images.Default = managedBy, "ami-2"
		plan := p.mustPlan(t)
		titles := []string{"Copy the template of cp", "Roll the control plane", "Check the CNI", "Copy the template of md", "Roll md"}
		if managedBy == fleet.NoTool {
			titles = append(titles, "Set the image of pool", "Roll pool")
		}
		expectTitles(t, plan, append(titles, "Verify every Node")...)
		if got := strings.Join(plan.Warnings, "\n"); !strings.Contains(got, want) {
			t.Errorf("got the warnings %q, want %q", got, want)
		}
	}
}
