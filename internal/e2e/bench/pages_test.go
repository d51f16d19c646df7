//go:build e2e

package bench

import (
	"fmt"
	"testing"

	"slipway/handlers/api"
)

var pages = []string{"/", "/clusters", "/warnings", "/upgrades", "/rollouts", "/vpcs", "/eks-clusters", "/audit", "/readiness", "/addons"}

// measurePages alternates between the fleets, so that both get the same noise.
func measurePages(b *testing.B, smallFleet, largeFleet *fleet) {
	viewer := func(f *fleet) func(*timings, string) {
		s := f.serveAtRest(b)
		c := s.clusters("kind=capi")[0]
		return func(into *timings, page string) {
			s.recheck(c)
			*into = append(*into, timed(func() { s.view(page) }))
		}
	}
	viewSmall, viewLarge := viewer(smallFleet), viewer(largeFleet)
	for _, page := range pages {
		var small, large timings
		for range 101 {
			viewSmall(&small, page)
			viewLarge(&large, page)
		}
		growth := ratio(large.median(), small.median())
		record(row{
			work:     fmt.Sprintf("Page %s at %d clusters", page, *largeSize),
			measured: fmt.Sprintf("%s, %.2fx", ms(large.median()), growth),
			baseline: fmt.Sprintf("%s at %d", ms(small.median()), *smallSize),
			target:   "at most 2x", held: growth <= 2,
		})
	}
}

func measureCalls(b *testing.B, f *fleet) {
	s := f.serveAtRest(b)
	first := func(list string) string { return get[api.List[struct{ ID string }]](s, list).Items[0].ID }
	all := append([]string{
		"/clusters/" + first("/clusters?kind=capi"), "/clusters/" + first("/clusters?kind=eks"), "/clusters/" + first("/clusters?q=mgmt"),
		"/upgrades/" + first("/upgrades"), "/rollouts/" + first("/rollouts"), "/vpcs/" + first("/vpcs"), "/search?q=prod",
	}, pages...)

	const rounds = 10
	before := s.metrics()[outsideCalls]
	for range rounds {
		for _, page := range all {
			s.view(page)
		}
	}
	s.awaitRest() // a page might only have queued its call
	calls := s.metrics()[outsideCalls] - before
	record(row{
		work:     "Calls to clusters or AWS",
		measured: fmt.Sprintf("%.0f in %d page views", calls, rounds*len(all)),
		baseline: fmt.Sprintf("%.0f at the start", before),
		target:   "0", held: calls == 0 && before > 0,
	})
}
