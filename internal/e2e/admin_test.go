//go:build e2e

package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// asAdmin bypasses Slipway, to work on the management cluster's objects of one kind.
func asAdmin(apiVersion, kind, namespace string) dynamic.ResourceInterface {
	resource := schema.FromAPIVersionAndKind(apiVersion, kind).GroupVersion().WithResource(strings.ToLower(kind) + "s")
	return dynamic.NewForConfigOrDie(management.Admin).Resource(resource).Namespace(namespace)
}

func fetch(t *testing.T, apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	t.Helper()
	object, err := asAdmin(apiVersion, kind, namespace).Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	return object
}
