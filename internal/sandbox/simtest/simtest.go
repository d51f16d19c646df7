// Package simtest has helpers for the simulators' own tests.
package simtest

import (
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/sandbox/k8s"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
)

// NewHost returns a host whose controllers move only when the test calls Step.
func NewHost(t *testing.T) *sim.Host {
	t.Helper()
	host := sim.Must(sim.Start(time.Hour, func(h http.Handler) http.Handler { return h }))
	t.Cleanup(host.Close)
	return host
}

// Client returns a client-go client for a kind.
func Client(s *kubesim.Server, kind string) dynamic.NamespaceableResourceInterface {
	config := sim.Must(clientcmd.RESTConfigFromKubeConfig(s.Kubeconfig()))
	typ := s.API.TypeOf(kind)
	gvk := typ.GroupVersionKind()
	return sim.Must(dynamic.NewForConfig(config)).Resource(k8s.GroupResource(gvk).WithVersion(gvk.Version))
}

// All lists objects through client-go. It fails the test if an object has a field that T lacks.
func All[T any](t *testing.T, s *kubesim.Server, kind, fields string) []T {
	t.Helper()
	found := sim.Must(Client(s, kind).List(t.Context(), metav1.ListOptions{FieldSelector: fields})).Items
	items := make([]T, len(found))
	for i, u := range found {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(u.Object, &items[i], true); err != nil {
			t.Fatal(err)
		}
	}
	return items
}

// One fails the test unless exactly one object matches.
func One[T any](t *testing.T, s *kubesim.Server, kind, fields string) T {
	t.Helper()
	items := All[T](t, s, kind, fields)
	if len(items) != 1 {
		t.Fatalf("want one %s with %q, got %+v", kind, fields, items)
	}
	return items[0]
}

// CountNodes counts the Nodes that run that kubelet version.
func CountNodes(s *kubesim.Server, version string) (n int) {
	for _, node := range s.Store.List(k8s.KindNode) {
		n += sim.Count(node.Status.NodeInfo.KubeletVersion == version)
	}
	return n
}
