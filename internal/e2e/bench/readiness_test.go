//go:build e2e

package bench

import (
	"fmt"
	"testing"

	"slipway/handlers/api"
)

// deployAddons gives the ith cluster three add-ons. The fleet has a dozen causes between them.
func (f *fleet) deployAddons(i int) {
	if i < *upgrading { // nothing may block these
		return
	}
	c := f.clusters[i]
	c.DeployImage("cert-manager", "cert-manager", fmt.Sprintf("quay.io/jetstack/cert-manager-controller:v1.%d.1", 15+i%5), 1, 1)
	c.DeployImage("istio-system", "istiod", fmt.Sprintf("docker.io/istio/pilot:1.%d.2", 23+i%7), 1, 1)
	c.DeployImage("keda", "keda-operator", fmt.Sprintf("ghcr.io/kedacore/keda:2.%d.0", 16+i%3), 1, 1)
}

// readinessPass has every cluster checked, and returns the server's CPU seconds and calls for that.
func readinessPass(s server) (cpu, calls float64) {
	before := s.metrics()
	asked := post[api.ReadinessRefreshed](s, "/readiness/refresh", api.ReadinessRefresh{})
	var counts api.VerdictCounts
	await(s.b, "the pass", func() bool {
		counts = get[api.ReadinessSummary](s, "/readiness/summary").Counts
		return counts.Pending == 0
	})
	if asked.Pending != counts.Total || counts.Old > 0 || counts.Blocked == 0 {
		s.b.Fatalf("the pass did not check every cluster: %+v, %+v", asked, counts)
	}
	after := s.metrics()
	return after[cpuSeconds] - before[cpuSeconds], after[outsideCalls] - before[outsideCalls]
}

func measureReadiness(b *testing.B, smallFleet, largeFleet *fleet) {
	type pass struct{ seconds, cpu, calls float64 }
	measure := func(f *fleet) (p pass) {
		s := f.serveAtRest(b)
		defer s.stop()
		p.seconds = timed(func() { p.cpu, p.calls = readinessPass(s) }).Seconds()
		return p
	}
	small, large := measure(smallFleet), measure(largeFleet)
	// The wall time would flatter the large fleet, since much of the small one's is the wait for EKS's rate limit.
	perCluster := large.cpu / small.cpu * float64(*smallSize) / float64(*largeSize)
	describe := func(p pass) string { return fmt.Sprintf("%.1f s, %.1f CPU s, %.0f calls", p.seconds, p.cpu, p.calls) }
	record(row{
		work:     fmt.Sprintf("Readiness pass over %d", *largeSize),
		measured: fmt.Sprintf("%s, %.2fx the CPU per cluster", describe(large), perCluster),
		baseline: fmt.Sprintf("%s at %d", describe(small), *smallSize),
		target:   "at most 1.25x per cluster", held: perCluster <= 1.25,
	})
}
