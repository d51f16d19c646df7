package capi

import (
	"regexp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/fleet"
)

// imageFields lists where each known provider's machine template can pin an image, under spec.template.spec.
var imageFields = map[string][]string{
	"AWSMachineTemplate":        {"ami.id"},
	"CloudStackMachineTemplate": {"template.name", "template.id"},
	"DevMachineTemplate":        {"backend.docker.customImage"},
	"DockerMachineTemplate":     {"customImage"},
	"NutanixMachineTemplate":    {"image.name", "image.uuid"},
	"TinkerbellMachineTemplate": {tinkerbellField},
	"VSphereMachineTemplate":    {"template"},
}

const (
	templatePrefix = "spec.template.spec."

	// Tinkerbell's image is one line of a workflow held in a string. The rest
	// of that string may hold passwords, so a plan shows only this line.
	tinkerbellWorkflow = "templateOverride"
	tinkerbellField    = tinkerbellWorkflow + ".IMG_URL"
)

var tinkerbellImage = regexp.MustCompile(`(?m)^(\s*IMG_URL:[ \t]*["']?)([^\s"']+)`)

// template is a provider's machine template. It is kept whole, because a copy must lose no field.
type template struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Meta       templateMeta   `json:"metadata"`
	Spec       map[string]any `json:"spec"`
}

type templateMeta struct {
	UID    string            `json:"uid"`
	Labels map[string]string `json:"labels"`
}

// locate returns the path of a field below the template's spec, and whether the value lies inside a workflow there.
func locate(field string) (path []string, inWorkflow bool) {
	if field == templatePrefix+tinkerbellField {
		field, inWorkflow = templatePrefix+tinkerbellWorkflow, true
	}
	return strings.Split(field, ".")[1:], inWorkflow
}

func (t template) get(field string) string {
	path, inWorkflow := locate(field)
	value, _, _ := unstructured.NestedString(t.Spec, path...) // absent and not-a-string both mean unpinned
	if !inWorkflow {
		return value
	}
	if match := tinkerbellImage.FindStringSubmatch(value); match != nil {
		return match[2]
	}
	return ""
}

func (t template) set(c fleet.Change) error {
	path, inWorkflow := locate(c.Field)
	value := c.New
	switch {
	case value == "":
		unstructured.RemoveNestedField(t.Spec, path...)
		return nil
	case inWorkflow:
		workflow, _, _ := unstructured.NestedString(t.Spec, path...)
		value = tinkerbellImage.ReplaceAllStringFunc(workflow, func(line string) string {
			if match := tinkerbellImage.FindStringSubmatch(line); match[2] == c.Old {
				return match[1] + c.New
			}
			return line
		})
	}
	return unstructured.SetNestedField(t.Spec, value, path...)
}

// imageChanges returns the changes that pin the image. The first holds the
// image pinned now, if any; the rest clear other fields that would compete with it.
func (t template) imageChanges(fields []string, image string) []fleet.Change {
	var changes []fleet.Change
	for _, field := range fields {
		if old := t.get(field); old != "" {
			changes = append(changes, fleet.Change{Field: field, Old: old})
		}
	}
	if len(changes) == 0 {
		changes = []fleet.Change{{Field: fields[0]}}
	}
	changes[0].New = image
	return changes
}

// fits reports whether the field can hold the new value. In a workflow, a space or a quote would end it early.
func fits(c fleet.Change) bool {
	_, inWorkflow := locate(c.Field)
	return !strings.ContainsFunc(c.New, func(r rune) bool { return !unicode.IsPrint(r) || inWorkflow && strings.ContainsRune(` "'`, r) })
}

// copyFor returns the object that the step creates. Owners and annotations stay
// behind: Cluster API adopts a template once something refers to it.
func (t template) copyFor(step fleet.Step) (*unstructured.Unstructured, error) {
	for _, c := range step.Changes {
		if value := t.get(c.Field); value != c.Old {
			return nil, fleet.Errorf(fleet.Refused, "someone set %s of %s to %q after the plan was made", c.Field, step.CopyOf, fleet.Quote(value))
		}
		if t.Spec == nil || t.set(c) != nil {
			return nil, fleet.Errorf(fleet.Refused, "%s has no place for %s", step.CopyOf, c.Field)
		}
	}
	object := &unstructured.Unstructured{Object: map[string]any{"spec": t.Spec}}
	object.SetAPIVersion(t.APIVersion)
	object.SetKind(t.Kind)
	object.SetNamespace(step.Object.Namespace)
	object.SetName(step.Object.Name)
	if cluster := t.Meta.Labels[clusterNameLabel]; cluster != "" {
		object.SetLabels(map[string]string{clusterNameLabel: cluster})
	}
	return object, nil
}

// observe judges a step that creates the template t.
func (t template) observe(step fleet.Step) fleet.Observation {
	for _, c := range step.Changes {
		if value := t.get(c.Field); value != c.New {
			return fleet.Drifted.Because("%s exists with %s set to %q, where the plan sets %q", step.Object, c.Field, fleet.Quote(value), c.New)
		}
	}
	return fleet.Done.Because("%s exists, with the image %s", step.Object, step.Changes[0].New)
}
