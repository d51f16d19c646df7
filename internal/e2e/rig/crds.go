//go:build e2e

package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"slipway/internal/sandbox/k8s"
)

// crd describes a kind whose controller does not run here.
type crd struct {
	schema.GroupVersion
	Kind string
}

// Plural is the name of the kind's resource.
func (c crd) Plural() string { return k8s.Plural(c.Kind) }

var (
	anywhereV1alpha1 = schema.GroupVersion{Group: "anywhere.eks.amazonaws.com", Version: "v1alpha1"}

	// published are the kinds whose real schemas SLIPWAY_E2E_CRDS must hold, if it is set.
	published = []crd{
		{etcdClusters.GroupVersion(), "EtcdadmCluster"},
		{anywhereV1alpha1, "Cluster"},
		{anywhereV1alpha1, "CloudStackMachineConfig"},
		{anywhereV1alpha1, "NutanixMachineConfig"},
		{anywhereV1alpha1, "TinkerbellMachineConfig"},
		{anywhereV1alpha1, "VSphereMachineConfig"},
	}
	schemaless = []crd{
		{anywhereV1alpha1, "Bundles"},
		{anywhereV1alpha1, "EKSARelease"},
		{anywhereV1alpha1, "TinkerbellDatacenterConfig"},
		{anywhereV1alpha1, "TinkerbellTemplateConfig"},
		{dockerClusters.GroupVersion(), "DockerClusterTemplate"},
		{dockerClusters.GroupVersion(), "DockerMachinePool"},
	}
)

// installSimulatedKinds adds the kinds of the infrastructure provider, etcdadm and EKS Anywhere.
func (r *Rig) installSimulatedKinds(ctx context.Context) error {
	if err := errors.Join(applyTemplate(ctx, r.client, "provider.yaml", nil), applyTemplate(ctx, r.client, "schemaless.yaml", schemaless), r.installInventory(ctx)); err != nil {
		return err
	}
	if r.inputs.crds == "" {
		return applyTemplate(ctx, r.client, "schemaless.yaml", published)
	}
	for _, c := range published {
		manifest, err := os.ReadFile(filepath.Join(r.inputs.crds, c.Group+"_"+c.Plural()+".yaml"))
		if err == nil {
			err = apply(ctx, r.client, manifest)
		}
		if err != nil {
			return fmt.Errorf("SLIPWAY_E2E_CRDS: %w", err)
		}
	}
	return nil
}

// forkClusters gives Cluster API's Cluster the field that AWS's fork adds. Upstream's conversion
// would drop it, so only the stored version has it.
func (r *Rig) forkClusters(ctx context.Context) error {
	definition := &unstructured.Unstructured{}
	definition.SetGroupVersionKind(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"})
	definition.SetName(clusters.GroupResource().String())
	const fields = "/spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/"
	return r.client.Patch(ctx, definition, client.RawPatch(types.JSONPatchType, []byte(`[
		{"op": "test", "path": "/spec/versions/1/storage", "value": true},
		{"op": "copy", "from": "`+fields+`controlPlaneRef", "path": "`+fields+`managedExternalEtcdRef"}
	]`)))
}
