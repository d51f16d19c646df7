//go:build e2e

package providers

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"slipway/internal/testkit"
)

const infrastructure = "infrastructure.cluster.x-k8s.io"

var coreKinds = []schema.GroupKind{
	{Group: "cluster.x-k8s.io", Kind: "Cluster"},
	{Group: "cluster.x-k8s.io", Kind: "MachineDeployment"},
	{Group: "cluster.x-k8s.io", Kind: "MachinePool"},
	{Group: "cluster.x-k8s.io", Kind: "MachineSet"},
	{Group: "cluster.x-k8s.io", Kind: "Machine"},
	{Group: "controlplane.cluster.x-k8s.io", Kind: "KubeadmControlPlane"},
	{Group: "bootstrap.cluster.x-k8s.io", Kind: "KubeadmConfigTemplate"},
}

// unpublished are the kinds that have no CRD in SLIPWAY_E2E_PROVIDERS.
var unpublished = []string{"AWSManagedMachinePool", "KThreesConfigTemplate"}

func plural(kind string) string {
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return resource.Resource
}

// definition returns the real CRD of a kind, or else one that takes any spec in the version.
func definition(t *testing.T, kind schema.GroupVersionKind) (crd apiextensions.CustomResourceDefinition) {
	t.Helper()
	file := kind.Group + "_" + plural(kind.Kind) + ".yaml"
	switch {
	case slices.Contains(coreKinds, kind.GroupKind()):
		file = server.UpstreamCRD(t, file)
	case published != "" && !slices.Contains(unpublished, kind.Kind):
		found := testkit.Must(filepath.Glob(filepath.Join(published, "*", file)))
		if len(found) != 1 {
			t.Fatalf("SLIPWAY_E2E_PROVIDERS has %d files named %s", len(found), file)
		}
		file = found[0]
	default:
		crd.TypeMeta, crd.Name = metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}, plural(kind.Kind)+"."+kind.Group
		crd.Spec = apiextensions.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: apiextensions.NamespaceScoped, Names: apiextensions.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: plural(kind.Kind)},
		}
		for _, version := range []string{"v1alpha1", "v1alpha2", "v1alpha3", "v1beta1", "v1beta2"} {
			anything := &apiextensions.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
			crd.Spec.Versions = append(crd.Spec.Versions, apiextensions.CustomResourceDefinitionVersion{
				Name: version, Schema: &apiextensions.CustomResourceValidation{OpenAPIV3Schema: anything},
				Subresources: &apiextensions.CustomResourceSubresources{Status: &apiextensions.CustomResourceSubresourceStatus{}},
			})
		}
		if strings.HasPrefix(kind.Group, "karpenter.") {
			v := crd.Spec.Versions[0]
			v.Name = kind.Version
			crd.Spec.Scope, crd.Spec.Versions = apiextensions.ClusterScoped, []apiextensions.CustomResourceDefinitionVersion{v}
		}
		return crd
	}
	must(t, yaml.Unmarshal(testkit.Must(os.ReadFile(file)), &crd))
	return crd
}

var served = map[schema.GroupKind]string{}

// serve has the server store and serve a kind in this one version, since no webhook converts between them.
func serve(t *testing.T, kind schema.GroupVersionKind) {
	t.Helper()
	before := served[kind.GroupKind()]
	if before == kind.Version {
		return
	}
	crd := definition(t, kind)
	for i := range crd.Spec.Versions {
		v := &crd.Spec.Versions[i]
		v.Served, v.Storage = v.Name == kind.Version, v.Name == kind.Version
	}
	object := &unstructured.Unstructured{Object: testkit.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(&crd))}
	delete(object.Object, "status")
	must(t, server.AdminClient().Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.ForceOwnership))
	served[kind.GroupKind()] = kind.Version

	apis := discovery.NewDiscoveryClientForConfigOrDie(server.Admin)
	has := func(version string) bool {
		list, err := apis.ServerResourcesForGroupVersion(kind.Group + "/" + version)
		return err == nil && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind })
	}
	// Discovery can list a version before its storage is there.
	objects := dynamic.NewForConfigOrDie(server.Admin).Resource(kind.GroupVersion().WithResource(plural(kind.Kind)))
	must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := objects.List(ctx, metav1.ListOptions{})
		return err == nil && has(kind.Version) && (before == "" || !has(before)), nil
	}))
}
