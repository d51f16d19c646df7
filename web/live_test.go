package web

import (
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/labstack/echo/v4"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// tab is an open page that takes deltas, as a browser's does.
type tab struct {
	client
	page string
	html *atomic.Pointer[string]
}

func (c client) open(page string) tab {
	c.t.Helper()
	socket, handshake := c.dial(page, "delta=1")
	handshake.want(http.StatusSwitchingProtocols)
	t := tab{c, page, new(atomic.Pointer[string])}
	t.html.Store(new(string))
	go func() {
		for html := ""; ; {
			kind, message, err := socket.conn.ReadMessage()
			if err != nil {
				return
			}
			if kind == websocket.BinaryMessage {
				html = applyDelta(html, message)
			} else if len(message) > 0 {
				html = string(message)
			}
			t.html.Store(new(html))
		}
	}()
	return t
}

// byTheClock matches the ages, which a browser keeps counting by itself, and the time of day, which the hub follows at each recheck.
var byTheClock = regexp.MustCompile(`\b\d+ (s|min)( ago|</time>)|It is now [^<]+`)

func (t tab) wantWhatAReloadShows(after string) {
	t.t.Helper()
	var shown, reload string
	if !testkit.Eventually(waitTimeout, func() bool {
		reload = byTheClock.ReplaceAllString(nonceValue.ReplaceAllString(t.get(t.page).body, "$1"), "")
		shown = byTheClock.ReplaceAllString(*t.html.Load(), "")
		return shown != "" && strings.Contains(reload, shown)
	}) {
		t.t.Fatalf("after %s, the socket of %s shows\n%s\nand a reload\n%s", after, t.page, shown, reload)
	}
}

// renderings counts how often the hub has rendered a route, or with "", any.
func (s *site) renderings(route string) int {
	if route != "" {
		route += " "
	}
	return strings.Count(strings.ReplaceAll(s.log.String(), "\n", " "), "msg=render route="+route)
}

// recheck moves the clock on, and has a cluster checked.
func (s *site) recheck(id string) {
	s.skew.Add(int64(time.Second))
	asked := s.Now().Truncate(time.Millisecond)
	testkit.Must(s.Clusters.Refresh(s.t.Context(), id))
	s.awaitCluster(id, "to be checked", func(c fleet.Cluster) bool { return !c.CheckedAt.Before(asked) })
}

func TestEveryLivePageShowsWhatAReloadWouldAfterEachKindOfChange(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	shop, _, _ := s.teams()
	admin := s.program(account.Admin)
	limited, _ := s.member("sam", shopOperator)
	onAWS := func(team string) string { return admin.call("GET /clusters?q="+team+"-aws", nil).at("items.0.id") }

	pages := []string{"/clusters?sort=-seen&limit=2", "/search?q=shop", "/clusters/" + onAWS("shop"), "/clusters/" + shop["idle"]}
	for route, rule := range s.server.rules {
		if collection, _, _ := strings.Cut(route.path[1:], "/"); rule.live {
			pages = append(pages, strings.Replace(route.path, ":id", shop[collection], 1))
		}
	}
	var tabs []tab
	for _, person := range []client{s.browser(account.Admin), limited} {
		for _, page := range pages {
			tabs = append(tabs, person.open(page))
		}
	}

	var upgrade string
	for _, step := range []struct {
		name   string
		change func()
	}{
		{"opening", func() {}},
		{"checks that find nothing new", func() {
			for _, id := range testkit.Must(s.DB.ClusterIDs(t.Context())) {
				s.recheck(id)
			}
		}},
		{"a snooze", func() {
			admin.call("POST /warnings/"+shop["warnings"]+"/snooze", object{"reason": "known"}).want(http.StatusOK)
		}},
		{"a pause of the fleet", func() { testkit.Must(s.Upgrades.PauseAll(t.Context(), s.user("admin", account.Admin), "an incident")) }},
		{"the end of the pause", func() { testkit.Check(s.Upgrades.ResumeAll(t.Context(), s.user("admin", account.Admin))) }},
		{"a request", func() { upgrade = s.requested(workload{id: shop["idle"]}) }},
		{"an upgrade", func() { s.decide(upgrade, fleet.Approve); s.awaitState(upgrade, fleet.Succeeded) }},
		{"a cancelled rollout", func() { admin.call("POST /rollouts/"+shop["rollouts"]+"/cancel", object{}).want(http.StatusOK) }},
		{"a scan", func() { s.scanned("shop-new", "shop", "v1.33.5") }},
		{"a cluster joining the team", func() {
			admin.call("PATCH /clusters/"+onAWS("zebra"), object{"labels": object{"team": "shop"}}).want(http.StatusOK)
		}},
		{"a removal", func() { admin.call("DELETE /clusters/"+onAWS("zebra"), nil).want(http.StatusNoContent) }},
		{"a new limit", func() {
			grants := []account.Grant{{Role: account.Viewer, Selector: "team=zebra"}}
			testkit.Must(s.Accounts.SetGrants(t.Context(), s.user("admin", account.Admin), s.user("sam", "").ID, grants))
		}},
	} {
		step.change()
		for _, each := range tabs {
			each.wantWhatAReloadShows(step.name)
		}
	}
}

func TestOnlyThePagesWhoseDataChangedAreRenderedAgain(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true})
	id := s.imported(s.inSecret("prod")).ID
	viewer := s.browser(account.Viewer)
	list, cluster, audit := viewer.open("/clusters"), viewer.open("/clusters/"+id), viewer.open("/audit")
	settle := func(after string) {
		for _, each := range []tab{audit, list, cluster} {
			each.wantWhatAReloadShows(after)
		}
	}
	s.recheck(id)
	settle("opening")

	before, audits := s.renderings(""), s.renderings("/audit")
	s.recheck(id)
	settle("a check")
	s.announce("news")
	settle("an event")
	s.recheck(id) // the pages take changes in order, so they have then judged the event
	settle("another check")
	if all, audits := s.renderings("")-before, s.renderings("/audit")-audits; all != 1 || audits != 1 {
		t.Errorf("%d pages were rendered, %d of them the audit trail", all, audits)
	}
}

func TestACheckCostsABrowserASmallMessageAndAnyOtherClientTheWholePage(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true})
	id := s.imported(s.inSecret("prod")).ID
	viewer := s.browser(account.Viewer)
	deltas, _ := viewer.dial("/clusters", "delta=1")
	whole, first := viewer.watch("/clusters"), deltas.until("prod")

	s.recheck(id)
	now := s.Now().UTC().Format(time.RFC3339)
	if change, page := deltas.until(now), whole.until(now); len(change) > 200 || applyDelta(first, []byte(change)) != page {
		t.Errorf("the delta %s does not lead to %s", change, page)
	}
}

func TestPagesFollowTheClock(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true, adjust: func(s *Server) { s.hub.recheck = time.Millisecond }})
	e := s.external()
	e.Deploy("pgbouncer", "pgbouncer", 1, 0)
	s.recheck(e.id)
	warning := testkit.Must(s.DB.Cluster(t.Context(), e.id)).Warnings[0]
	testkit.Must(s.Clusters.Snooze(t.Context(), s.user("olga", account.Operator), warning.ID, "known", time.Hour))
	upgrade := s.requested(s.workload())
	viewer := s.browser(account.Viewer)
	viewer.watch("/upgrades/" + upgrade)
	s.await("an unfinished upgrade to be rendered with no commit", func() bool { return s.renderings("/upgrades/:id") > 3 })

	snoozed := viewer.watch("/warnings?state=snoozed")
	snoozed.until("Snoozed by olga")
	s.skew.Add(int64(time.Hour))
	snoozed.until("Nothing matches")
}

func TestAPageThatFailedIsRenderedAgainWithNoCommit(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	s := startWith(t, setting{frozen: true, adjust: func(s *Server) {
		s.hub.recheck = time.Millisecond
		addLivePage(s, "/flaky", func(c echo.Context) error {
			if calls.Add(1) == 1 {
				return c.String(http.StatusInternalServerError, "failed")
			}
			return c.String(http.StatusOK, "recovered")
		})
	}})
	s.browser(account.Viewer).watch("/flaky").until("recovered")
}
