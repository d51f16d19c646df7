//go:build e2e

package bench

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"slipway/handlers/api"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
)

// pageCost is what a cluster's page takes: the bytes of a socket's first message and of a change, and the CPU of one view.
type pageCost struct {
	first, change float64
	cpu           time.Duration
}

func BenchmarkClusterPage(b *testing.B) {
	const few, many = 50, 5000
	small, large := measureClusterPage(b, few), measureClusterPage(b, many)
	work := fmt.Sprintf("A cluster's page at %d Nodes: ", many)
	for _, size := range []struct {
		of           string
		small, large float64
	}{{"the first message", small.first, large.first}, {"a Node fails", small.change, large.change}} {
		record(row{
			work:     work + size.of,
			measured: fmt.Sprintf("%.1f kB, %.2fx", size.large/1000, size.large/size.small),
			baseline: fmt.Sprintf("%.1f kB at %d", size.small/1000, few),
			target:   "at most 2x", held: size.large <= 2*size.small,
		})
	}
	record(row{
		work:     work + "CPU for a view",
		measured: fmt.Sprintf("%s, %.2fx", ms(large.cpu), ratio(large.cpu, small.cpu)),
		baseline: fmt.Sprintf("%s at %d", ms(small.cpu), few),
		target:   "at most 2x", held: large.cpu <= 2*small.cpu,
	})
}

func measureClusterPage(b *testing.B, nodes int) (cost pageCost) {
	simulation, err := sandbox.Start(time.Second)
	must(b, err)
	defer simulation.Close()
	management := simulation.AddManagement("mgmt", "v1beta2")
	simulated := management.AddCluster(capisim.ClusterSpec{
		Name: "big", Version: "v1.33.5", CNI: "cilium", ControlPlane: 3, Workers: []capisim.Pool{{Name: "general", Replicas: nodes - 3}},
	})
	s := newInstall(b, simulation.AWS().URL, "{}").serve(b, "--check-interval=24h")
	defer s.stop()
	s.importCluster(management.Name, api.Credentials{Kubeconfig: string(management.Kubeconfig())})
	await(b, "the first check", func() bool { return s.count("/clusters?kind=capi&state=stable") == 1 })
	s.awaitRest()
	c := s.clusters("kind=capi")[0]
	if listed := s.count("/clusters/" + c.ID + "/nodes?limit=1"); listed != nodes {
		b.Fatalf("Slipway has %d of the %d Nodes", listed, nodes)
	}

	const views = 500
	page, before := "/clusters/"+c.ID, s.metrics()[cpuSeconds]
	for range views {
		s.view(page)
	}
	cost.cpu = time.Duration((s.metrics()[cpuSeconds] - before) / views * float64(time.Second))

	tab := s.openTab(page, asBrowser, s.token)
	cost.first = float64(tab.received.Load())
	simulated.StopKubelet(simulated.Nodes("general")[nodes/2], true)
	s.refresh(c)
	must(b, tab.SetReadDeadline(time.Now().Add(time.Minute)))
	for message := []byte(nil); !bytes.Contains(message, []byte("Nodes not ready")); {
		_, message, err = tab.ReadMessage()
		must(b, err)
	}
	cost.change = float64(tab.received.Load()) - cost.first
	return cost
}
