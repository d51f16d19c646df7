package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/eksa"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// countOf returns the number that a link stands for: one in its own text, in its heading, or beside it in a chart.
func countOf(link *html.Node) (int, bool) {
	if n, ok := lastNumber(textOf(link)); ok {
		return n, true
	}
	if link.Parent.Data == "h2" {
		return lastNumber(textOf(link.Parent))
	}
	for sibling := range link.Parent.ChildNodes() {
		if sibling.Data == "progress" {
			return lastNumber(attr(sibling, "value"))
		}
	}
	return 0, false
}

// followCounts follows each counted link to a list. It returns their addresses, and what was wrong.
func (c client) followCounts(pages []string) (followed, wrong []string) {
	lists := []string{"/clusters", "/eks-clusters", "/vpcs", "/warnings", "/upgrades", "/rollouts", "/audit", "/users"}
	for _, page := range pages {
		for _, link := range elements(c.get(page).want(http.StatusOK).document(), "a") {
			href := attr(link, "href")
			if count, ok := countOf(link); ok && slices.Contains(lists, testkit.Must(url.Parse(href)).Path) {
				followed = append(followed, href)
				if got := c.get(href).listed(); got != count {
					wrong = append(wrong, fmt.Sprintf("%s counts %d, and its link %s lists %d", page, count, href, got))
				}
			}
		}
	}
	return followed, wrong
}

func TestEachCountLinksToExactlyWhatItCounts(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	shop, _, _ := s.teams() // its rollouts have upgrades that await no approval of their own
	s.requested(workload{id: shop["idle"]})
	add := func(n int, kind fleet.Kind, version string, change func(*fleet.Cluster)) {
		for i := range n {
			c := fleet.Cluster{
				ID: fleet.NewID(), Kind: kind, Version: version, Report: fleet.Report{Identity: fleet.NewID()}, CheckedAt: s.Now(),
				Labels: map[string]string{"team": []string{"shop", "zebra"}[i%2], "was": "v1.33.0"},
			}
			c.Name = "shop-" + c.ID
			change(&c)
			s.update(func(tx db.Tx) error { return tx.AddCluster(t.Context(), c) })
		}
	}
	standardEndsIn := func(days int) func(*fleet.Cluster) {
		return func(c *fleet.Cluster) {
			c.Hosted.Kind = ekstypes.Kind
			c.Hosted.Name, c.Hosted.Support.StandardEnd, c.Hosted.Support.ExtendedEnd = c.Name, s.Now().AddDate(0, 0, days), s.Now().AddDate(1, 0, days)
		}
	}
	add(5, ekstypes.Kind, "v1.31.9-eks-a1b2c3", standardEndsIn(-10))
	add(6, ekstypes.Kind, "v1.32.4-eks-a1b2c3", standardEndsIn(10))
	add(2, eksa.Kind, "v1.33.1-eks-1-33-9", func(*fleet.Cluster) {})
	add(3, fleet.External, "v1.33.1-eks-1-33-9", func(*fleet.Cluster) {})
	add(1, fleet.External, "v1.3.3", func(*fleet.Cluster) {})
	add(9, fleet.External, "", func(c *fleet.Cluster) { c.Problem = "it does not answer" })
	add(10, fleet.External, "v1.32.0", func(c *fleet.Cluster) { c.Problem, c.MissingSince = "it is gone", s.Now() })

	pages := []string{"/", "/clusters", "/search?q=1.33+shop", "/search/suggestions?q=shop", "/vpcs", "/warnings", "/upgrades", "/account", "/clusters/" + shop["clusters"]}
	check := func(c client, pages []string, kinds ...string) {
		t.Helper()
		var followed, wrong []string
		// A first check may still be adding warnings. A link that is wrong stays so.
		if !testkit.Eventually(waitTimeout, func() bool { followed, wrong = c.followCounts(pages); return len(wrong) == 0 }) {
			t.Error(strings.Join(wrong, "\n"))
		}
		for _, kind := range kinds {
			if !strings.Contains(strings.Join(followed, " "), kind) {
				t.Errorf("no counted link has %s: %v", kind, followed)
			}
		}
	}
	limited, _ := s.member("ben", shopApprover)
	check(limited, pages, "minor=v1.33", "/upgrades?q=")
	management := testkit.Must(s.DB.Cluster(t.Context(), shop["clusters"])).ManagementID
	check(s.browser(account.Admin), append(pages, "/clusters/"+management, "/users", "/users/"+s.user("ben", "").ID),
		"calendar=upstream", "calendar=eks-d", "calendar=eks-anywhere", "minor=unknown", "extendedSupport=now", "extendedSupport=soon",
		"state=awaiting-approval", "state=missing", "/clusters?cluster=", "/warnings?cluster=", "/vpcs?q=")
}
