package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
)

// wantFound checks the names that both the search page and the masthead's field list for a text, in order.
func (c client) wantFound(text string, want ...string) {
	c.t.Helper()
	for _, path := range []string{"/search", "/search/suggestions"} {
		if got := c.found(path, text); !slices.Equal(got, want) {
			c.t.Errorf("%s finds %q for %q, want %q", path, got, text, want)
		}
	}
}

// found returns each result as its collection and its name, as in "clusters prod".
func (c client) found(path, text string) (results []string) {
	c.t.Helper()
	for _, n := range elements(c.get(path+"?q="+url.QueryEscape(text)).want(http.StatusOK).document(), "span") {
		if attr(n, "class") == "hit" {
			results = append(results, collectionOf(attr(n.Parent, "href"))+" "+textOf(n.FirstChild))
		}
	}
	return results
}

func TestASearchFindsClustersVPCsAndUpgrades(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(func(spec *capisim.ClusterSpec) { spec.Labels = map[string]string{"team": "shop"} })
	vpc := s.region().AddVPC(awssim.VPCSpec{Name: "prod-net"})
	s.surveyed()
	viewer := s.browser(account.Viewer)
	open := viewer.watch("/search?q=v1.34.1")
	upgrade := s.requested(w)
	open.until("/upgrades/" + upgrade)

	viewer.wantFound(" PROD ", "clusters prod", "vpcs prod-net", "upgrades prod")
	viewer.wantFound("team=shop", "clusters prod")
	viewer.wantFound(vpc.ID, "vpcs prod-net")
	viewer.wantFound("operator", "upgrades prod")
	viewer.get("/search?q=prod").wantInert().wantKept("/search", fields{"q": "prod"}).
		wantLinks("/clusters/"+w.id, "/vpcs/"+vpc.ID, "/upgrades/"+upgrade, "/clusters?q=prod", "/vpcs?q=prod", "/upgrades?q=prod")

	for _, text := range []string{"", " ", "%", "_", "'", `"><script>`, "\xff", strings.Repeat("x", 10_000)} {
		viewer.wantFound(text)
		viewer.get("/search?q=" + url.QueryEscape(text)).wantInert()
	}
	viewer.get("/search").want(http.StatusOK, "What are you looking for?")
	viewer.get("/search?q=none").want(http.StatusOK, "Nothing matches").wantNot("other teams")
}

func TestASearchPutsTheLikeliestClusterFirstAndCountsThoseLeftOut(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, name := range []string{"web-2", "web"} {
		s.imported(s.sandbox.AddStandalone(name, "v1.33.5", 1))
	}
	for i := range 4 {
		s.imported(s.sandbox.AddStandalone(fmt.Sprintf("a%d-web", i), "v1.33.5", 1))
	}
	viewer := s.browser(account.Viewer)
	want := []string{"clusters web", "clusters web-2", "clusters a0-web", "clusters a1-web", "clusters a2-web"}
	if got := viewer.found("/search/suggestions", "web"); !slices.Equal(got, want) {
		t.Errorf("it suggests %q, want %q", got, want)
	}
	viewer.get("/search/suggestions?q=web").want(http.StatusOK, "Show 6 clusters in the list", "6 results")
}

func TestALimitedRoleFindsAndCountsOnlyWhatItReaches(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	_, zebra, _ := s.teams()
	ada, _ := s.member("ada", shopOperator)
	admin := s.browser(account.Admin)

	const rollout = "rollouts Rollout to v1.34"
	admin.wantFound("-web", "clusters shop-web", "clusters zebra-web", "upgrades zebra-web", "upgrades shop-web", rollout, rollout)
	ada.wantFound("-web", "clusters shop-web", "upgrades shop-web", rollout)
	admin.wantFound("-net", "vpcs shop-net", "vpcs zebra-net")
	ada.wantFound("-net", "vpcs shop-net")
	ada.wantFound("zebra")
	ada.wantFound(zebra["vpcs"])
	ada.get("/search/suggestions?q=-web").want(http.StatusOK, "3 results")
	ada.get("/search?q=zebra").want(http.StatusOK, "Nothing matches", "other teams")
}
