package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/account"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

// lastNumber returns the last word of a text that is a whole number.
func lastNumber(text string) (int, bool) {
	for _, word := range slices.Backward(strings.Fields(text)) {
		if n, err := strconv.Atoi(word); err == nil {
			return n, true
		}
	}
	return 0, false
}

// listed returns how many rows a list has on all its pages.
func (r reply) listed() (total int) {
	r.client.t.Helper()
	for _, footer := range elements(r.want(http.StatusOK).document(), "footer") {
		if attr(footer, "id") == "pager" {
			total, _ = lastNumber(textOf(footer))
		}
	}
	return total
}

func TestEachListTakesASelectorAndAMinorOnItsPageAndInTheAPI(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	s.teams()
	s.region().AddEKSCluster(awssim.EKSSpec{Name: "shop-eks", Version: "1.32", Tags: map[string]string{"team": "shop"}})
	s.VPCs.Refresh()
	browser, program := s.browser(account.Viewer), s.program(account.Viewer)
	s.await("shop-eks to be listed", func() bool { return program.call("GET /eks-clusters?q=shop-eks", nil).at("total") == "1" })
	limited, _ := s.member("ben", account.Grant{Role: account.Viewer, Selector: "team in (bank,shop),team notin (zebra)"})

	shop := "?selector=" + url.QueryEscape("team in (bank, shop)")
	for path, want := range map[string]int{
		"/clusters" + shop: 4, "/clusters?selector=!team": 2, "/clusters?selector=*": 10, "/clusters?selector=team%3DShop": 0,
		"/upgrades" + shop: 2, "/rollouts" + shop: 2, "/vpcs" + shop: 1, "/eks-clusters" + shop: 1, "/audit" + shop + "&action=cluster.discover": 3,
		"/warnings?selector=team%3Dbank": 0, "/warnings?minor=1.3": 0,
		"/clusters" + shop + "&minor=+V1.33&kind=capi": 3, "/clusters?minor=1.3": 0, "/eks-clusters?minor=v1.32": 1,
		"/upgrades?minor=1.34": 4, "/upgrades?minor=1.33": 0, "/rollouts?minor=1.34": 3, "/rollouts?minor=1.33": 0,
	} {
		program.call("GET "+path, nil).want(http.StatusOK).wantJSON(fields{"total": strconv.Itoa(want)})
		if got := browser.get(path).listed(); got != want {
			t.Errorf("the page %s lists %d, want %d", path, got, want)
		}
	}
	browser.get("/warnings"+shop).want(http.StatusOK, "shop-aws").wantNot("zebra")

	// A selector narrows what a role reaches, and never widens it.
	for path, want := range map[string]int{"/clusters": 4, "/clusters?selector=team": 4, "/upgrades?selector=team%3Dzebra": 0, "/audit?selector=team!%3Dshop": 0} {
		if got := limited.get(path).listed(); got != want {
			t.Errorf("for a limited role, %s lists %d, want %d", path, got, want)
		}
	}
}

func TestNoListIgnoresAFilterThatItCannotUse(t *testing.T) {
	t.Parallel()
	s := start(t)
	browser, program := s.browser(account.Admin), s.program(account.Admin)
	pages := []string{"/clusters", "/eks-clusters", "/vpcs", "/warnings", "/upgrades", "/rollouts", "/audit", "/audit/export", "/users"}
	for query, cause := range map[string]string{"label=env%3Dprod": `no filter "label": it takes q`, "q=a&q=b": "q is given more than once", "q=100%": "cannot be read"} {
		for _, path := range pages {
			browser.get(path+"?"+query).want(http.StatusUnprocessableEntity, cause)
			program.call("GET "+path+"?"+query, nil).problem(http.StatusUnprocessableEntity, cause)
		}
	}
	for path, cause := range map[string]string{
		"/vpcs?minor=1.33": `no filter "minor"`, "/upgrades?kind=eks": `no filter "kind"`, "/clusters?minor=1.33.5": "is not a minor", "/clusters?calendar=x": "is not a calendar",
		"/clusters?extendedSupport=true": "choose one of now, soon", "/upgrades?waitsForRollout=1": "choose one of true, false", "/audit/export?selector=a+b": "cannot be read",
	} {
		browser.get(path).want(http.StatusUnprocessableEntity, cause)
		program.call("GET "+path, nil).problem(http.StatusUnprocessableEntity, cause)
	}
	program.call("GET /wave-patterns?q=x", nil).problem(http.StatusUnprocessableEntity, `no filter "q"`)
	program.call("GET /wave-patterns?limit=500", nil).want(http.StatusOK)

	page := browser.get("/clusters?q=shop&selector=env+in+(a").want(http.StatusUnprocessableEntity, "cannot be read", "Selector: env in (a").wantNot("Nothing matches")
	if form := page.filterForm(); form.Get("selector") != "env in (a" || form.Get("q") != "shop" {
		t.Errorf("the form holds %v", form)
	}
}

// filterForm returns what the form above a list would send.
func (r reply) filterForm() url.Values {
	values := url.Values{}
	for _, form := range elements(r.document(), "form") {
		if attr(form, "id") != "filters" {
			continue
		}
		for _, e := range elements(form, "input", "option") {
			_, checked := attribute(e, "checked")
			_, selected := attribute(e, "selected")
			switch value := attr(e, "value"); {
			case selected:
				values.Add(attr(e.Parent, "name"), value)
			case e.Data == "input" && value != "" && (checked || attr(e, "type") != "checkbox"):
				values.Add(attr(e, "name"), value)
			}
		}
	}
	return values
}

func TestEachFilterInForceIsShownKeptByTheFormAndCanBeRemovedAlone(t *testing.T) {
	t.Parallel()
	s := start(t)
	id := s.imported(s.sandbox.AddStandalone("mgmt", "v1.33.5", 1)).ID
	admin := s.browser(account.Admin)
	for address, shown := range map[string]string{
		"/clusters?q=a&selector=env&minor=1.33&state=stable&kind=eks&calendar=eks-d&extendedSupport=now&acceptsInstallations=true&cluster=" + id: "Managed by: mgmt",
		"/upgrades?state=running&minor=1.34&waitsForRollout=false&cluster=" + id:                                                                 "Cluster: mgmt",
		"/warnings?check=nodes&state=active&cluster=" + id:                                                                                       "Cluster: mgmt",
		"/audit?action=a.b&action=cluster.import&kind=vpc&actor=ben&clusterName=x&since=2020-01-01&until=2020-02-01T10:00:00Z&cluster=nobody":    "Cluster: nobody",
		"/vpcs?state=free&selector=env": "State: Free", "/rollouts?minor=1.34": "To minor: 1.34", "/users?q=a": "Search: a",
	} {
		page := admin.get(address+"&limit=7").want(http.StatusOK, shown)
		filters := testkit.Must(url.Parse(address)).Query()
		var want, removed []string
		for name, values := range filters {
			for _, value := range values {
				want = append(want, name+"="+value)
			}
		}
		for _, link := range elements(page.document(), "a") {
			if attr(link, "class") == "chip" {
				rest := testkit.Must(url.Parse(attr(link, "href"))).Query()
				removed = append(removed, slices.DeleteFunc(slices.Clone(want), func(pair string) bool {
					name, value, _ := strings.Cut(pair, "=")
					return slices.Contains(rest[name], value)
				})...)
			}
		}
		slices.Sort(want)
		if slices.Sort(removed); !slices.Equal(removed, want) {
			t.Errorf("the chips of %s remove %v", address, removed)
		}
		if filters.Set("limit", "7"); page.filterForm().Encode() != filters.Encode() {
			t.Errorf("the form of %s would send %s", address, page.filterForm().Encode())
		}
	}
}

func TestSeveralAuditActionsAreOneFilter(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.record(fleet.Event{Action: "vpc.claim", Message: "row-a"}, fleet.Event{Action: "vpc.claimed", Message: "row-b"}, fleet.Event{Action: "fleet.pause", Message: "row-c"})
	viewer := s.program(account.Viewer)
	for _, query := range []string{"action=vpc.claim&action=fleet.pause", "action=VPC.claim,+fleet.pause,"} {
		for _, path := range []string{"/audit", "/audit/export", api.Prefix + "/audit", api.Prefix + "/audit/export"} {
			viewer.get(path+"?"+query).want(http.StatusOK, "row-a", "row-c").wantNot("row-b")
		}
	}
	viewer.get("/audit?action=fleet.pause").want(http.StatusOK, "vpc.claimed")
	limited, _ := s.member("ben", shopApprover)
	limited.get("/audit").want(http.StatusOK).wantNot("vpc.claimed")
}

func TestARemovedClustersAddressLeadsToItsHistoryForThoseWhoMaySeeIt(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin := s.program(account.Admin)
	path := "/clusters/" + admin.call("POST /clusters", object{
		"name": "shop-old", "kubeconfig": s.kubeconfig(s.sandbox.AddStandalone("old", "v1.33.5", 1)), "labels": object{"team": "shop"},
	}).want(http.StatusCreated).at("id")
	own, _ := s.member("ben", shopApprover)
	other, _ := s.member("zoe", account.Grant{Role: account.Viewer, Selector: "team=zebra"})
	history := "/audit?cluster=" + strings.TrimPrefix(path, "/clusters/")
	own.get(history).want(http.StatusOK, "Cluster: shop-old").wantNot("no longer in Slipway")
	admin.call("DELETE "+path, nil).want(http.StatusNoContent)

	for _, c := range []client{s.browser(account.Viewer), own} {
		c.get(path).follow().want(http.StatusOK, "shop-old is no longer in Slipway", "Cluster: shop-old", "cluster.import", "cluster.remove")
	}
	own.get("/audit?selector=team%3Dshop").want(http.StatusOK, "cluster.remove")
	other.get(path).want(http.StatusNotFound).wantNot("shop-old")
	other.get(history).want(http.StatusOK).wantNot("shop-old")
	own.get("/clusters/" + fleet.NewID()).want(http.StatusNotFound)
	admin.call("GET "+path, nil).want(http.StatusNotFound)
}
