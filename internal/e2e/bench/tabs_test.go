//go:build e2e

package bench

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"slipway/handlers/api"
	"slipway/internal/loopback"
)

var tabsFleetSize = flag.Int("tabs-fleet", 1000, "clusters in the fleet on which 30 people have a tab open")

// checkCycle is the mean time between two checks of a cluster, by default: a minute, and up to a fifth more.
const checkCycle = 66 * time.Second

// How a socket asks for its messages.
const (
	asBrowser  = "&delta=1"
	wholePages = ""
)

// countingConn counts the bytes that arrive on a TCP connection.
type countingConn struct {
	net.Conn
	received *atomic.Int64
}

func (c countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.received.Add(int64(n))
	return n, err
}

// tab is a socket that has had its first message.
type tab struct {
	*websocket.Conn
	received *atomic.Int64
}

func (s server) openTab(page, mode, token string) tab {
	t := tab{received: new(atomic.Int64)}
	t.Conn = s.openSocket(&websocket.Dialer{Proxy: loopback.Proxy(nil), NetDialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return countingConn{conn, t.received}, err
	}}, url.QueryEscape(page)+mode, token)
	_, _, err := t.ReadMessage()
	must(s.b, err)
	return t
}

// idle reads messages in the background, and returns a function that counts their bytes. It fails if the socket has ended, which would look frugal.
func (t tab) idle(b *testing.B) (received func() float64) {
	before, ended := t.received.Load(), make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			_, _, err = t.ReadMessage()
		}
		ended <- err
	}()
	return func() float64 {
		if len(ended) > 0 {
			b.Fatalf("a socket has ended: %v", <-ended)
		}
		return float64(t.received.Load() - before)
	}
}

// serveInStep starts a server on each install at the same time, with the default interval, and returns once all have checked every cluster.
func serveInStep(b *testing.B, installs ...install) (servers []server) {
	began := time.Now()
	for _, in := range installs {
		servers = append(servers, in.serve(b, "--log-level=debug"))
	}
	for _, s := range servers {
		await(b, "a check of every cluster", func() bool {
			return get[api.List[api.Cluster]](s, "/clusters?sort=seen&limit=1").Items[0].LastSeenAt.After(began)
		})
	}
	return servers
}

func BenchmarkIdleTab(b *testing.B) {
	const window = 75 * time.Second // every cluster is checked in it, and the page is rendered again
	sizes := []int{*smallSize, *largeSize}
	servers := serveInStep(b, newFleet(b, sizes[0]).install, newFleet(b, sizes[1]).install)
	var ours, whole []func() float64
	for _, s := range servers {
		ours, whole = append(ours, s.openTab("/clusters", asBrowser, s.token).idle(b)), append(whole, s.openTab("/clusters", wholePages, s.token).idle(b))
	}
	time.Sleep(window)
	for i, size := range sizes {
		rate := ours[i]() / 1000 / window.Seconds()
		record(row{
			work:     fmt.Sprintf("An idle tab on /clusters, at %d clusters", size),
			measured: fmt.Sprintf("%.2f kB/s", rate),
			baseline: fmt.Sprintf("%.1f kB/s for whole pages", whole[i]()/1000/window.Seconds()),
			target:   "under 2 kB/s", held: rate < 2,
		})
	}
}

// BenchmarkThirtyTabs runs two servers on copies of one database at the same time, so that both get the same noise.
func BenchmarkThirtyTabs(b *testing.B) {
	const window = 2 * checkCycle
	f := newFleet(b, *tabsFleetSize, (*fleet).deployAddons)
	tokens := make([]string, 30)
	for i := range tokens {
		tokens[i] = f.addPerson(b, i)
	}
	setup := f.serveAtRest(b) // so that both copies have scanned for add-ons
	pages := usualPages(setup)
	setup.stop()

	// Checks come in waves after a start, so the window begins and ends between two.
	betweenWaves := time.After(checkCycle * 2 / 3)
	servers := serveInStep(b, f.install, f.copy(b))
	watched, alone := servers[0], servers[1]
	var tabs []func() float64
	for i, token := range tokens {
		tabs = append(tabs, watched.openTab(pages[i], asBrowser, token).idle(b))
	}
	<-betweenWaves
	renders := func() int { return strings.Count(watched.log(), "msg=render ") }
	opened, watchedBefore, aloneBefore := renders(), watched.metrics(), alone.metrics()
	time.Sleep(window)
	watchedAfter, aloneAfter := watched.metrics(), alone.metrics()
	var received float64
	for _, each := range tabs {
		received += each()
	}

	// The intervals are random, so the window may hold a few more checks of one server.
	calls, aloneCalls := watchedAfter[outsideCalls]-watchedBefore[outsideCalls], aloneAfter[outsideCalls]-aloneBefore[outsideCalls]
	cpu, aloneCPU := watchedAfter[cpuSeconds]-watchedBefore[cpuSeconds], (aloneAfter[cpuSeconds]-aloneBefore[cpuSeconds])*calls/aloneCalls
	b.Logf("%.0f calls with tabs, and %.0f without; the tabs got %.0f kB", calls, aloneCalls, received/1000)
	work, rendered := fmt.Sprintf("%d people's tabs at %d clusters", len(tabs), *tabsFleetSize), renders()-opened
	record(row{
		work:     work + ": renderings",
		measured: fmt.Sprintf("%d in %s", rendered, window),
		baseline: fmt.Sprintf("about %d checks", *tabsFleetSize*int(window/checkCycle)),
		target:   "none for a check; one a minute for a tab", held: rendered <= len(tabs)*int(window/time.Minute+1),
	})
	record(row{
		work:     work + ": CPU",
		measured: fmt.Sprintf("%.2f s, %+.1f%%", cpu, 100*(cpu/aloneCPU-1)),
		baseline: fmt.Sprintf("%.2f s with no tab", aloneCPU),
		target:   "under 10% more", held: cpu < 1.1*aloneCPU,
	})
}

// addPerson adds an account, and returns a token of it. Every fifth may see only production.
func (in install) addPerson(b *testing.B, i int) string {
	name := fmt.Sprint("person-", i)
	add := in.command(b, "user", "add", name, "--role", []string{"viewer", "operator", "approver"}[i%3], "--password-stdin")
	if i%5 == 4 {
		add.Args = append(add.Args, "--selector=env=prod")
	}
	add.Stdin = strings.NewReader("correct horse battery")
	output(b, add)
	return strings.TrimSpace(output(b, in.command(b, "token", "create", "--user", name)))
}

// usualPages returns the pages that 30 people have open.
func usualPages(s server) []string {
	pages := slices.Concat(slices.Repeat([]string{"/"}, 7), slices.Repeat([]string{"/clusters"}, 6), []string{
		"/clusters?selector=team=team-3", "/clusters?sort=version", "/warnings", "/warnings", "/images", "/readiness", "/upgrades", "/rollouts", "/vpcs", "/audit",
		"/upgrades/" + get[api.List[api.Upgrade]](s, "/upgrades").Items[0].ID,
	})
	for _, c := range s.clusters("selector=env=prod")[:6] {
		pages = append(pages, "/clusters/"+c.ID)
	}
	return pages
}

// copy returns an install with a copy of the data directory. No server may be running.
func (in install) copy(b *testing.B) install {
	dir := filepath.Join(b.TempDir(), "data")
	must(b, os.CopyFS(dir, os.DirFS(in.dataDir)))
	in.dataDir = dir
	return in
}
