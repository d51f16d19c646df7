//go:build e2e

package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"slipway/handlers/api"
)

// BenchmarkLargeCheck checks a real API server with the most Nodes that Kubernetes supports.
func BenchmarkLargeCheck(b *testing.B) {
	const nodes = 5000
	m := newManagement(b, startBare(b))
	client := kubernetes.NewForConfigOrDie(m.rig.Admin).CoreV1().Nodes()
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range nodes {
		creating.Go(func() error { _, err := client.Create(b.Context(), realNode(i), metav1.CreateOptions{}); return err })
	}
	must(b, creating.Wait())
	stored, err := client.Get(b.Context(), realNode(0).Name, metav1.GetOptions{})
	must(b, err)
	text, err := json.Marshal(stored)
	must(b, err)

	s := m.serveAtRest(b)
	s.importCluster("large", api.Credentials{Kubeconfig: string(m.kubeconfig)})
	s.awaitRest()
	received := func(read func()) float64 {
		before := m.link.received.Load()
		read()
		return float64(m.link.received.Load()-before) / 1e6
	}
	// The Nodes in JSON, 500 at a time and compressed, as a check that reads them whole would get them.
	whole := received(func() { output(b, m.shell(b, "kubectl get nodes -o name")) })

	m.link.roundTrip.Store(int64(100 * time.Millisecond))
	m.link.bitsPerSecond.Store(10e6)
	c := s.clusters("")[0]
	var took time.Duration
	checked := received(func() { took = timed(func() { s.recheck(c) }) })
	c = s.clusters("")[0]
	result := fmt.Sprintf("%.1f s", took.Seconds())
	completed := cmp.Or(c.Problem, c.Failing.Why) == "" && c.NodesReady == nodes
	if !completed {
		result = "incomplete after " + result
	}
	record(row{
		work:     fmt.Sprintf("Check %d Nodes of %.1f kB at 100 ms, 10 Mbit/s", nodes, float64(len(text))/1000),
		measured: fmt.Sprintf("%.1f MB, %.2fx; %s", checked, checked/whole, result),
		baseline: fmt.Sprintf("%.1f MB whole", whole),
		target:   "at most 0.25x, and completes", held: checked <= whole/4 && completed,
	})
}
