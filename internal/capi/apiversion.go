package capi

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// showAsApplied renders each step's YAML and Edit in the API version that the tool applies, so that it fits the user's manifest.
// The step itself is still evaluated in the version that Slipway reads.
func (m management) showAsApplied(ctx context.Context, plan *fleet.Plan) error {
	for i, step := range plan.Steps {
		if step.Tool == "" {
			continue
		}
		object := cmp.Or(step.CopyOf, step.Object)
		planned, err := m.readManifest(ctx, object, step.Copies())
		if err != nil {
			return err
		}
		applied := object
		applied.APIVersion = planned.AppliedVersion(step.Tool)
		if applied == object || m.unserved(applied) != "" {
			continue
		}
		other, err := m.readManifest(ctx, applied, step.Copies())
		if fault.CodeOf(err) == fault.NotFound { // its group is served in that version, but this kind no longer is
			continue
		} else if err != nil {
			return err
		}
		converted, ok := convertStep(step, applied.APIVersion, planned, other)
		if !ok {
			warning := fmt.Sprintf("%s applies %s as %s, which has other fields: its change is shown in %s, so convert it", step.Tool, object, applied.APIVersion, object.APIVersion)
			if !slices.Contains(plan.Warnings, warning) {
				plan.Warnings = append(plan.Warnings, warning)
			}
			plan.Steps[i].Edit = fleet.Edit{}
			continue
		}
		plan.Steps[i].Edit = convertEdit(step.Edit, converted)
		if plan.Steps[i].Commit, err = stepYAML(converted); err != nil {
			return err
		}
	}
	return nil
}

// readManifest reads a whole object. Slipway's roles allow get on templates, and only list on other kinds.
func (m management) readManifest(ctx context.Context, r fleet.Ref, isTemplate bool) (kube.Document, error) {
	q, err := m.query(ctx, r)
	switch {
	case err != nil:
		return nil, err
	case isTemplate:
		return kube.Get[kube.Document](ctx, m.client, q)
	}
	return m.client.Read(ctx, q)
}

// convertStep converts the step to another API version, given its object in both versions. It reports false if a field
// has different values in the two, or if a template has no current value that confirms where the image goes.
func convertStep(step fleet.Step, apiVersion string, planned, other kube.Document) (fleet.Step, bool) {
	step.Object.APIVersion, step.Changes = apiVersion, slices.Clone(step.Changes)
	for i, c := range step.Changes {
		if isControlPlane(step.Object.Kind) {
			step.Changes[i].Field = controlPlaneField(apiVersion, c)
		}
		if other.Get(step.Changes[i].Field) != planned.Get(c.Field) {
			return step, false
		}
	}
	return step, !step.Copies() || slices.ContainsFunc(step.Changes, func(c fleet.Change) bool { return c.Old != "" })
}

// extraArg matches one flag of a component, which is a key of a map in v1beta1, and an entry of a list in v1beta2.
var extraArg = regexp.MustCompile(`^(.*\.(?:e|kubeletE)xtraArgs)(?:\["(.+)"\]|\[name=(.+)\](?:\.value)?)$`)

// controlPlaneField returns the path that a change to a control plane has in an API version, if it is laid out like kubeadm's.
// The fields that Slipway changes in a Cluster or a group of workers have one path in both.
func controlPlaneField(apiVersion string, c fleet.Change) string {
	v1beta1 := strings.HasSuffix(apiVersion, "/v1beta1")
	switch arg := extraArg.FindStringSubmatch(c.Field); {
	case strings.HasSuffix(c.Field, ".infrastructureRef.name") && v1beta1:
		return "spec.machineTemplate.infrastructureRef.name"
	case strings.HasSuffix(c.Field, ".infrastructureRef.name"):
		return "spec.machineTemplate.spec.infrastructureRef.name"
	case arg == nil:
		return c.Field
	case v1beta1:
		return arg[1] + kube.Key(arg[2]+arg[3])
	case c.New == "":
		return arg[1] + kube.Named(arg[2]+arg[3])
	default:
		return arg[1] + kube.Named(arg[2]+arg[3]) + ".value"
	}
}
