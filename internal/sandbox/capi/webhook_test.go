package capisim

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

func TestDryRunsAndStalePatchesAreValidatedButNotStored(t *testing.T) {
	t.Parallel()
	m := add(t, "v1beta2", ClusterSpec{ClusterClass: true}).Management
	m.AddCluster(ClusterSpec{Name: "edge", Version: oldVersion, ControlPlane: 1, EKSAnywhere: "vsphere"})
	client := sim.Must(dynamic.NewForConfig(sim.Must(clientcmd.RESTConfigFromKubeConfig(m.Kubeconfig()))))
	clusters := map[string]schema.GroupVersionResource{
		"prod": {Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: "clusters"},
		"edge": {Group: k8s.GroupAnywhere, Version: "v1alpha1", Resource: "clusters"},
	}
	accepted := func(err error) bool { return err == nil }
	revision := func() string {
		return sim.Must(client.Resource(clusters["prod"]).List(t.Context(), metav1.ListOptions{})).GetResourceVersion()
	}
	before := revision()

	for _, tc := range []struct {
		name, patch string
		dryRun      []string
		want        func(error) bool
	}{
		{"prod", `{"spec":{"topology":{"version":"v1.34.1"}}}`, []string{metav1.DryRunAll}, accepted},
		{"prod", `{"spec":{"topology":{"version":"v1.35.0"}}}`, []string{metav1.DryRunAll}, apierrors.IsInvalid},
		{"prod", `{"spec":{"topology":{"version":"v1.33.4"}}}`, nil, apierrors.IsInvalid},
		{"prod", `{"metadata":{"resourceVersion":"1"},"spec":{"topology":{"version":"v1.34.1"}}}`, nil, apierrors.IsConflict},
		{"edge", `{"spec":{"kubernetesVersion":"1.34"}}`, []string{metav1.DryRunAll}, accepted},
		{"edge", `{"spec":{"kubernetesVersion":"1.35"}}`, nil, apierrors.IsInvalid},
	} {
		_, err := client.Resource(clusters[tc.name]).Namespace("default").
			Patch(t.Context(), tc.name, types.MergePatchType, []byte(tc.patch), metav1.PatchOptions{DryRun: tc.dryRun})
		if !tc.want(err) {
			t.Errorf("%s: got %v", tc.patch, err)
		}
	}
	if after := revision(); after != before || len(m.Writes()) > 0 {
		t.Errorf("the store went from revision %s to %s, with the writes %v", before, after, m.Writes())
	}
}
