//go:build e2e

package bench

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"slipway/handlers/api"
)

var pages = []string{"/", "/clusters", "/warnings", "/upgrades", "/rollouts", "/vpcs", "/eks-clusters", "/images", "/audit", "/readiness", "/addons"}

// Each of these is the first page of a list. The words are common, rare and absent.
var (
	sortedPages = withQueries(map[string]string{
		"/clusters": "sort=-name sort=kind sort=state sort=-version sort=-seen", "/warnings": "sort=cluster sort=-since",
		"/upgrades": "sort=cluster sort=state sort=requester", "/rollouts": "sort=name sort=version sort=state sort=requester",
		"/vpcs": "sort=id sort=name sort=region sort=state", "/eks-clusters": "sort=account sort=region sort=version",
		"/images": "sort=cluster sort=image", "/readiness": "sort=-name",
	})
	filteredPages = withQueries(map[string]string{
		"/clusters": "selector=env%3Dprod minor=1.33 state=stable state=upgrading kind=capi calendar=upstream acceptsInstallations=false",
		"/warnings": "selector=env%3Dprod minor=1.33 state=active", "/upgrades": "selector=env minor=1.34 state=cancelled",
		"/rollouts": "selector=env minor=1.34 state=cancelled", "/vpcs": "state=free", "/eks-clusters": "state=not-imported",
		"/images": "selector=env%3Dprod state=behind", "/readiness": "selector=env%3Dprod", "/addons": "selector=env%3Dprod",
	})
	searchedPages = withQueries(map[string]string{
		"/clusters": "q=capi q=env%3Dprod q=00017 q=absent", "/warnings": "q=support q=00017 q=absent", "/upgrades": "q=capi q=00017 q=absent",
		"/rollouts": "q=capi q=absent", "/vpcs": "q=eks q=absent", "/eks-clusters": "q=eks q=absent", "/images": "q=capi q=absent",
		"/readiness": "q=capi q=absent", "/addons": "q=capi", "/search": "q=capi q=00017 q=absent",
	})
)

func withQueries(queries map[string]string) (pages []string) {
	for _, path := range slices.Sorted(maps.Keys(queries)) {
		for query := range strings.FieldsSeq(queries[path]) {
			pages = append(pages, path+"?"+query)
		}
	}
	return pages
}

// measurePages alternates between the fleets, so that both get the same noise.
func measurePages(b *testing.B, smallFleet, largeFleet *fleet) {
	small, large := smallFleet.serveAtRest(b), largeFleet.serveAtRest(b)
	smallOne, largeOne := small.clusters("kind=capi")[0], large.clusters("kind=capi")[0]
	measure := func(what string, pages []string, smallViewer, largeViewer server) {
		var cases []growth
		for _, page := range pages {
			var onSmall, onLarge timings
			for range 21 {
				small.recheck(smallOne)
				onSmall = append(onSmall, timed(func() { smallViewer.view(page) }))
				large.recheck(largeOne)
				onLarge = append(onLarge, timed(func() { largeViewer.view(page) }))
			}
			cases = append(cases, growth{page, onSmall.median(), onLarge.median()})
		}
		recordWorst(b, fmt.Sprintf("%s at %d clusters", what, *largeSize), fmt.Sprintf("at %d", *smallSize), 2, cases)
	}
	measure("First pages", pages, small, large)
	measure("Sorted pages", sortedPages, small, large)
	measure("Filtered pages", filteredPages, small, large)
	measure("Searches", searchedPages, small, large)
	// This role sees two thirds of the fleet, so that most of its pages are full at both sizes.
	const role = "env in (prod,staging)"
	measure("Pages of a limited role", slices.Concat(pages, []string{"/clusters?q=capi", "/clusters?sort=-seen", "/search?q=capi"}),
		smallFleet.asLimited(small, role), largeFleet.asLimited(large, role))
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
