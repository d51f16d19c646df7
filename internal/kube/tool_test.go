package kube

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"slipway/internal/fleet"
)

func withMetadata(t *testing.T, fields string) (object map[string]any) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte("{metadata: {name: prod, "+fields+"}}"), &object))
	return object
}

func TestAToolIsKnownByItsMarks(t *testing.T) {
	const (
		flux      = "kustomize.toolkit.fluxcd.io/name: a"
		helm      = "app.kubernetes.io/managed-by: Helm"
		release   = "meta.helm.sh/release-name: a"
		instance  = "app.kubernetes.io/instance: a"
		hash, set = "objectset.rio.cattle.io/hash: a", "objectset.rio.cattle.io/id: a"
	)
	for _, c := range []struct {
		name, labels, annotations, manager string
		want                               fleet.Tool
	}{
		{"a Kustomization", flux, "", "", fleet.Flux},
		{"reconciling is disabled", flux, "kustomize.toolkit.fluxcd.io/reconcile: Disabled", "", ""},
		{"Flux ignores it", flux, "kustomize.toolkit.fluxcd.io/ssa: Ignore", "", ""},
		{"Flux only creates it", flux + ", kustomize.toolkit.fluxcd.io/ssa: ifnotpresent", "", "", ""},
		{"Flux merges it", flux, "kustomize.toolkit.fluxcd.io/ssa: Merge", "", fleet.Flux},
		{"a HelmRelease, which heeds no Kustomization's opt-out", helm + ", helm.toolkit.fluxcd.io/name: a", release + ", kustomize.toolkit.fluxcd.io/ssa: Ignore", "", fleet.Flux},
		{"a release", helm, release, "helm", fleet.Helm},
		{"the output of helm template", helm + ", " + instance, "", "kubectl-client-side-apply", ""},
		{"a chart that Argo CD 2 renders", helm + ", " + instance, "", "argocd-controller", fleet.ArgoCD},
		{"an early Argo CD 2", instance, "", "argocd-application-controller", fleet.ArgoCD},
		{"an edit in Argo CD's pages", instance, "", "argocd-server", ""},
		{"what Argo CD has let go", "", "", "argocd-controller", ""},
		{"its own tracking ID", "", "argocd.argoproj.io/tracking-id: 'a:cluster.x-k8s.io/Cluster:default/prod'", "", fleet.ArgoCD},
		{"another object's tracking ID", "", "argocd.argoproj.io/tracking-id: 'a:example.com/Claim:default/prod'", "", ""},
		{"a bundle of Fleet", helm + ", " + hash, release + ", " + set, "", fleet.RancherFleet},
		{"an add-on of K3s", hash, set + ", objectset.rio.cattle.io/owner-gvk: 'k3s.cattle.io/v1, Kind=Addon'", "", ""},
		{"half of Fleet's marks", hash, "", "", ""},
	} {
		// A cache, which trims the object, must come to the same answer as a read.
		object := withMetadata(t, "labels: {"+c.labels+"}, annotations: {"+c.annotations+"}, managedFields: [{manager: '"+c.manager+"'}, {manager: manager}]")
		var read, trimmed struct {
			Meta Meta `json:"metadata"`
		}
		must(t, decode(&unstructured.Unstructured{Object: object}, &read))
		trimManagedFields(object)
		must(t, decode(&unstructured.Unstructured{Object: object}, &trimmed))
		if got, cached := read.Meta.Tool("Cluster"), trimmed.Meta.Tool("Cluster"); got != c.want || cached != c.want || len(trimmed.Meta.Managers) > 1 {
			t.Errorf("%s: got %q, and %q from %v, want %q", c.name, got, cached, trimmed.Meta.Managers, c.want)
		}
	}
}

func TestTheAppliedVersionIsThatOfTheToolsLastWrite(t *testing.T) {
	const (
		applied    = `annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion": "g/applied"}'}, `
		controller = "{manager: manager, apiVersion: g/other, time: '2026-03-01T00:00:00Z'}"
	)
	for _, c := range []struct {
		tool           fleet.Tool
		metadata, want string
	}{
		{fleet.Flux, applied + "managedFields: [" + controller + ", {manager: kustomize-controller, apiVersion: g/v1}]", "g/v1"},
		{fleet.Helm, "managedFields: [{manager: helm, apiVersion: g/v1, time: '2026-01-01T00:00:00Z'}, {manager: helm, apiVersion: g/v2, time: '2026-02-01T00:00:00Z'}]", "g/v2"},
		{fleet.Helm, "managedFields: [" + controller + ", {manager: a-program, apiVersion: g/v1, fieldsV1: {'f:metadata': {'f:annotations': {'f:meta.helm.sh/release-name': {}}}}}]", "g/v1"},
		{fleet.ArgoCD, applied + "managedFields: [" + controller + ", {manager: argocd-controller, apiVersion: g/v1, subresource: status}]", "g/applied"},
		{"Pulumi", "managedFields: [{manager: pulumi-kubernetes-1a2b, apiVersion: g/v1}]", "g/v1"},
		{fleet.Flux, "annotations: {kubectl.kubernetes.io/last-applied-configuration: '{'}, managedFields: [" + controller + "]", ""},
	} {
		wantEqual(t, Document(withMetadata(t, c.metadata)).AppliedVersion(c.tool), c.want)
	}
}
