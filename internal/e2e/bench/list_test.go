//go:build e2e

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"slipway/handlers/api"
	"slipway/internal/sandbox"
)

func measureList(b *testing.B, m management) {
	n := *smallSize
	addKubeconfigs(b, m, n-1)
	for _, resource := range []schema.GroupVersionResource{clusters, controlPlanes, machineDeployments} {
		copyOriginal(b, m, resource, n-1)
	}
	s := m.serveAtRest(b)
	await(b, "every copy to answer", func() bool { return s.count("/clusters?kind=capi&state=stable") == n })
	s.awaitRest()
	listed := s.clusters("kind=capi")

	var ours, theirs, ourCPU, theirCPU timings
	for range 21 {
		var table string
		// The group is spelled out, since EKS Anywhere has clusters too.
		list := m.shell(b, "kubectl get clusters.cluster.x-k8s.io,kubeadmcontrolplanes,machinedeployments -A")
		theirs = append(theirs, timed(func() { table = output(b, list) }))
		if rows := strings.Count(table, "\ndefault "); rows != 3*n {
			b.Fatalf("kubectl listed %d objects, want %d", rows, 3*n)
		}
		theirCPU = append(theirCPU, list.ProcessState.UserTime()+list.ProcessState.SystemTime())
		s.recheck(listed[0])
		before := s.onCPU()
		ours = append(ours, timed(func() { s.view(fmt.Sprintf("%s/clusters?kind=capi&limit=%d", api.Prefix, n)) }))
		ourCPU = append(ourCPU, s.onCPU()-before)
	}
	b.Logf("CPU: %s in Slipway, and %s in kubectl, without its API server", ms(ourCPU.median()), ms(theirCPU.median()))
	speedup := ratio(theirs.median(), ours.median())
	record(row{
		work:     fmt.Sprintf("List %d real Cluster API clusters", n),
		measured: fmt.Sprintf("%s, %.0fx faster", ms(ours.median()), speedup),
		baseline: ms(theirs.median()) + " kubectl",
		target:   "100x faster", held: speedup >= 100,
	})
}

func copyName(i int) string { return fmt.Sprintf("copy-%03d", i) }

// addKubeconfigs gives each copy a simulated API server, since Clusters that lead to one server are one cluster.
func addKubeconfigs(b *testing.B, m management, copies int) {
	simulation, err := sandbox.Start(time.Hour)
	must(b, err)
	b.Cleanup(simulation.Close)
	for i := range copies {
		var secret unstructured.Unstructured
		must(b, secret.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": %q}, "stringData": {"value": %q}}`,
			copyName(i)+"-kubeconfig", simulation.AddStandalone(copyName(i), "v1.34.0", 2).Kubeconfig())))
		create(b, m.objects(secrets), &secret)
	}
}

// copyOriginal repeats what the real controllers wrote, status and all, under other names.
// The copies are paused and have no infrastructure, so the controllers leave them alone. They have no Machines, which neither list shows.
func copyOriginal(b *testing.B, m management, resource schema.GroupVersionResource, copies int) {
	found, err := m.objects(resource).List(b.Context(), metav1.ListOptions{})
	must(b, err)
	for _, object := range found.Items {
		if object.SetResourceVersion(""); resource == clusters {
			must(b, unstructured.SetNestedField(object.Object, true, "spec", "paused"))
			unstructured.RemoveNestedField(object.Object, "status", "initialization")
		}
		text, err := object.MarshalJSON()
		must(b, err)
		for i := range copies {
			var twin unstructured.Unstructured
			must(b, twin.UnmarshalJSON(bytes.ReplaceAll(text, []byte(original), []byte(copyName(i)))))
			create(b, m.objects(resource), &twin)
		}
	}
}

// create takes two writes, since the first drops the status.
func create(b *testing.B, objects dynamic.ResourceInterface, object *unstructured.Unstructured) {
	_, err := objects.Create(b.Context(), object, metav1.CreateOptions{})
	must(b, err)
	if status, has := object.Object["status"]; has {
		patch, err := json.Marshal(status)
		must(b, err)
		patch = regexp.MustCompile(`"observedGeneration":\d+`).ReplaceAll(patch, []byte(`"observedGeneration":1`))
		_, err = objects.Patch(b.Context(), object.GetName(), types.MergePatchType, fmt.Appendf(nil, `{"status": %s}`, patch), metav1.PatchOptions{}, "status")
		must(b, err)
	}
}
