//go:build e2e

package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"slipway/handlers/api"
	"slipway/internal/loopback"
	"slipway/internal/sandbox/apiserver"
)

var levels = []struct {
	name, metric string
	unit         float64
}{
	{"goroutines", "go_goroutines", 1},
	{"file descriptors", "process_open_fds", 1},
	{"MiB of heap", "go_memstats_heap_alloc_bytes", 1 << 20},
}

// BenchmarkChurn takes the small fleet, since a leak would hide in the large one's own size.
func BenchmarkChurn(b *testing.B) {
	f := newFleet(b, *smallSize)
	s := f.serve(b, "--check-interval=10s")
	var scrapes []map[string]float64
	for round, pace, began := 0, time.Tick(2*time.Second), time.Now(); time.Since(began) < *churnLength; round++ {
		churnFleet(s, f, round)
		churnPages(s, f, round)
		<-pace
		scrapes = append(scrapes, s.metrics())
	}
	succeeded, failed := s.count("/upgrades?state=succeeded"), s.count("/upgrades?state=failed")
	b.Logf("%d clusters were replaced; %d upgrades succeeded, and %d lost their cluster", len(scrapes), succeeded, failed)

	third := len(scrapes) / 3 // the first is for filling caches and pools
	for _, level := range levels {
		var values samples[float64]
		for _, scrape := range scrapes {
			values = append(values, scrape[level.metric]/level.unit)
		}
		middle, last := values[third:2*third].median(), values[2*third:].median()
		record(row{
			work:     fmt.Sprintf("Churn for %s: %s", *churnLength, level.name),
			measured: fmt.Sprintf("%.0f in the last third, %.2fx", last, last/middle),
			baseline: fmt.Sprintf("%.0f in the middle one", middle),
			target:   "at most 1.1x", held: last <= 1.1*middle,
		})
	}
}

// churnFleet replaces the oldest cluster, upgrades one that has 40 s left, and passes an outage on to the next.
func churnFleet(s server, f *fleet, round int) {
	f.managerOf(round).Delete("Cluster", "default", f.clusters[round].Name)
	f.addCluster(s.b)
	for _, c := range s.clusters("state=missing") { // those with a history wait for an admin
		s.send(http.MethodDelete, api.Prefix+"/clusters/"+c.ID, nil)
	}

	doomed := f.clusters[round+20]
	if round%5 == 0 {
		doomed.SetTick(100 * time.Millisecond) // it finishes, where the others are deleted in mid-roll
	}
	await(s.b, doomed.Name+" to answer", func() bool { return s.count("/clusters?state=stable&q="+doomed.Name) == 1 })
	s.startUpgrade(s.clusters("q=" + doomed.Name)[0], nextVersion)

	newest := f.clusters[len(f.clusters)-1]
	newest.SetFault([]apiserver.Fault{apiserver.Hang, apiserver.Down}[round%2])
	f.clusters[len(f.clusters)-6].SetFault(apiserver.Healthy)
}

// churnPages opens each page and a cluster's, and drops its socket without a goodbye.
func churnPages(s server, f *fleet, round int) {
	c := get[api.List[api.Cluster]](s, "/clusters?q="+f.clusters[round+10].Name).Items[0]
	for _, page := range append([]string{"/clusters/" + c.ID}, pages...) {
		s.view(page)
		conn := s.openSocket(&websocket.Dialer{Proxy: loopback.Proxy(nil)}, page, s.token)
		_, _, err := conn.ReadMessage()
		must(s.b, err)
		must(s.b, conn.Close())
	}
}
