package capi

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// classPatch is a patch of a ClusterClass.
type classPatch struct {
	External    *struct{}         `json:"external"`
	EnabledIf   string            `json:"enabledIf"`
	Definitions []patchDefinition `json:"definitions"`
}

type patchDefinition struct {
	Selector ref             `json:"selector"`
	Patches  json.RawMessage `json:"jsonPatches"`
}

var builtinVersion = regexp.MustCompile(`builtin\.\w+\.(?:topology\.)?version`)

func (d patchDefinition) usesVersion() bool { return builtinVersion.Match(d.Patches) }

// followsVersion reports whether the patch may give another result at another version.
func (p classPatch) followsVersion() bool {
	return p.External != nil || builtinVersion.MatchString(p.EnabledIf) || slices.ContainsFunc(p.Definitions, patchDefinition.usesVersion)
}

// writesVersionToConfig reports whether the patch can write the version into a kubeadm config, and so would write the new one.
func (p classPatch) writesVersionToConfig() bool {
	return p.External != nil || slices.ContainsFunc(p.Definitions, func(d patchDefinition) bool {
		return strings.HasPrefix(d.Selector.Kind, "Kubeadm") && d.usesVersion()
	})
}

func (m management) classPatches(ctx context.Context, c cluster) ([]classPatch, error) {
	t := c.Spec.Topology
	name := Template{kube.ClusterAPIGroup, "ClusterClass", cmp.Or(t.ClassRef.Namespace, t.ClassNamespace, c.Meta.Namespace), cmp.Or(t.ClassRef.Name, t.Class)}
	class, err := Get[withSpec[struct {
		Patches []classPatch `json:"patches"`
	}]](ctx, m.client, name, m.apis.ClusterAPI())
	return class.Spec.Patches, err
}

// isOfClass reports whether a ClusterClass sets the image, and no variable does.
func isOfClass(image fleet.UnknownImage) bool { return image.Present != "" }

// checkImages checks the plan's images, and any image that the ClusterClass sets regardless of the version.
func (m management) checkImages(ctx context.Context, c cluster, plan fleet.Plan) (fleet.Result, error) {
	if isRevert(plan) { // each image has run before, and the groups need not share a patch
		to, _, _ := fleet.ParseTarget(plan.To) // the planner wrote it
		plan.To = to.Series()
	}
	if c.Spec.Topology == nil || !slices.ContainsFunc(plan.UnknownImages, isOfClass) {
		return preflight.Images(plan), nil
	}
	patches, err := m.classPatches(ctx, c)
	if err != nil || slices.ContainsFunc(patches, classPatch.followsVersion) {
		_, err = preflight.Gap(err)
		return preflight.Images(plan), err
	}
	plan.Images = slices.Clone(plan.Images)
	for _, image := range plan.UnknownImages {
		if isOfClass(image) {
			plan.Images = append(plan.Images, fleet.Image{Of: image.Of + " in " + c.Spec.Topology.class(), Name: image.Present})
		}
	}
	plan.UnknownImages = slices.DeleteFunc(slices.Clone(plan.UnknownImages), isOfClass)
	return preflight.Images(plan), nil
}
