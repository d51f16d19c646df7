package fluxsim

import (
	"context"
	"errors"
	"fmt"
	"path"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// ownerLabels are what Flux adds to each object.
var ownerLabels = labels.Set{"kustomize.toolkit.fluxcd.io/name": kustomization.Name, "kustomize.toolkit.fluxcd.io/namespace": kustomization.Namespace}

// reconcile returns the reason of the Kustomization's Ready condition. Like Flux, it applies nothing unless every dry run passes.
func (f *Flux) reconcile(files forgesim.Files, folder string) (reason string, err error) {
	folder = path.Clean(folder)
	if _, err := resourcesOf(files, folder); errors.Is(err, errNoPath) {
		return "ArtifactFailed", fmt.Errorf("kustomization path not found: stat %s: %w", folder, err)
	}
	objects, err := build(files, folder)
	if err != nil {
		return "BuildFailed", fmt.Errorf("kustomize build failed: %w", err)
	}
	if f.failure != "" {
		return "ReconciliationFailed", errors.New(f.failure)
	}
	for _, o := range objects {
		o.SetLabels(labels.Merge(o.GetLabels(), ownerLabels))
		if err := f.apply(o, metav1.DryRunAll); err != nil {
			return "ReconciliationFailed", fmt.Errorf("%s dry-run failed (%s): %w", nameOf(o), apierrors.ReasonForError(err), err)
		}
	}
	for _, o := range objects {
		if err := f.apply(o); err != nil {
			return "ReconciliationFailed", fmt.Errorf("%s apply failed: %w", nameOf(o), err)
		}
		f.applied[keyOf(o)] = o
	}
	return "ReconciliationSucceeded", nil
}

// apply stands in for server-side apply. It sets the manifest's fields, and removes those that only the last manifest had. It replaces lists whole.
func (f *Flux) apply(o *unstructured.Unstructured, dryRun ...string) error {
	ctx, gvk := context.Background(), o.GroupVersionKind()
	client := f.client.Resource(k8s.GroupResource(gvk).WithVersion(gvk.Version)).Namespace(o.GetNamespace())
	patch := sim.Encode(o)
	if last := f.applied[keyOf(o)]; last != nil {
		patch = sim.Must(jsonpatch.MergeMergePatches(sim.Must(jsonpatch.CreateMergePatch(sim.Encode(last), patch)), patch))
	}
	_, err := client.Patch(ctx, o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{DryRun: dryRun})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(ctx, o, metav1.CreateOptions{DryRun: dryRun})
	}
	return err
}
