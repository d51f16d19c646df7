package capi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/yaml"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// templateOf returns a template with the YAML under spec.template.spec.
func templateOf(t *testing.T, kind, name, spec string) template {
	t.Helper()
	var fields map[string]any
	check(t, yaml.Unmarshal([]byte(spec), &fields))
	return template{
		APIVersion: "infrastructure.cluster.x-k8s.io/v1beta1", Kind: kind,
		Meta: kube.Meta{UID: "uid-" + name, Labels: map[string]string{clusterNameLabel: "prod", "owned-by": "helm"}},
		Spec: map[string]any{"template": map[string]any{"spec": fields}},
	}
}

func TestACopyDiffersFromItsTemplateInTheImageAlone(t *testing.T) {
	t.Parallel()
	const workflow = `templateOverride: "env:\n  IMG_URL: '%s'\n  PASSWORD: hunter2\nfirmware:\n  IMG_URL: bios\n"`
	for _, c := range []struct{ name, kind, before, after string }{
		{"vSphere", "VSphere", "{template: old, numCPUs: 4}", "{template: new, numCPUs: 4}"},
		{"CloudStack by both", "CloudStack", "template: {name: old, id: old-id}", "template: {name: new}"},
		{"OpenStack", "OpenStack", "image: {filter: {name: old}}", "image: {filter: {name: new}}"},
		{"Tinkerbell", "Tinkerbell", fmt.Sprintf(workflow, "old"), fmt.Sprintf(workflow, "new")},
	} {
		t.Run(c.name, func(t *testing.T) {
			kind, p := c.kind+"MachineTemplate", newPlanner(t)
			p.provide(t, kind, c.before)
			p.Request.Images.Default = "new"
			plan := p.mustPlan(t)
			if strings.Contains(fmt.Sprint(plan), "hunter2") {
				t.Error("the plan shows a password from the template")
			}

			step, after := plan.Steps[0], templateOf(t, kind, "", c.after)
			object, err := templateOf(t, kind, "cp-template", c.before).copyFor(step)
			check(t, err)
			want := map[string]any{
				"apiVersion": after.APIVersion, "kind": kind, "spec": after.Spec,
				"metadata": map[string]any{"namespace": "default", "name": step.Object.Name, "labels": map[string]any{clusterNameLabel: "prod"}},
			}
			if diff := cmp.Diff(want, object.Object); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			expect(t, after.observe(step), fleet.Done, "with the image new")
			expect(t, templateOf(t, kind, "", c.before).observe(step), fleet.Drifted, `where the plan sets "new"`)
		})
	}
}

func TestATemplateWithNoPlaceForTheImageIsRefused(t *testing.T) {
	t.Parallel()
	const kind = "AWSMachineTemplate"
	for _, odd := range []template{{Kind: kind}, templateOf(t, kind, "odd", "ami: text")} {
		_, err := odd.copyFor(fleet.Step{Changes: []fleet.Change{{Field: "spec.template.spec.ami.id", New: "ami-1"}}})
		expectError(t, err, fault.Refused, "has no place for spec.template.spec.ami.id")
	}
}
