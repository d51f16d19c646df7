package capi

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

// Template names an object, usually one that machines are created from.
type Template struct{ APIGroup, Kind, Namespace, Name string }

func (t Template) String() string { return display.Sanitize(t.Kind + " " + t.Name) }

func templateAt(r ref, namespace string) Template {
	return Template{APIGroup: r.group(), Kind: r.Kind, Namespace: namespace, Name: r.Name}
}

// found returns the reference to the object that was read under this name.
func (t Template) found(object template) fleet.Ref {
	return fleet.Ref{APIVersion: object.APIVersion, Kind: t.Kind, Namespace: t.Namespace, Name: t.Name, UID: object.Meta.UID}
}

// template is a provider's machine template. It is kept whole, because a copy must lose no field.
type template struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Meta       kube.Meta      `json:"metadata"`
	Spec       map[string]any `json:"spec"`
}

func (t template) document() kube.Document {
	if t.Spec == nil { // as a pool's may be
		return kube.Document{}
	}
	return kube.Document{"spec": t.Spec}
}

func (t template) get(field string) string { return machineimage.Get(t.document(), field) }

// copyFor returns the object that the step creates. Owners and annotations are not copied,
// since Cluster API adopts a template once something refers to it.
func (t template) copyFor(step fleet.Step) (*unstructured.Unstructured, error) {
	for _, c := range step.Changes {
		if value := t.get(c.Field); value != c.Old {
			return nil, fault.Errorf(fault.Refused, "someone set %s of %s to %q after the plan was made", c.Field, step.CopyOf, display.Sanitize(value))
		}
		if t.Spec == nil || machineimage.Apply(t.document(), c) != nil {
			return nil, fault.Errorf(fault.Refused, "%s has no place for %s", step.CopyOf, c.Field)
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

// observe evaluates the step that creates this template.
func (t template) observe(step fleet.Step) fleet.Observation {
	for _, c := range step.Changes {
		if value := t.get(c.Field); value != c.New {
			return fleet.Drifted.Because("%s exists with %s set to %q, where the plan sets %q", step.Object, c.Field, display.Sanitize(value), c.New)
		}
	}
	return fleet.Done.Because("%s exists, with the image %s", step.Object, step.Changes[0].New)
}
