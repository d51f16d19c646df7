package web

import (
	"io"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/labstack/echo/v4"
	"go.uber.org/goleak"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/jobs"
	"slipway/jobs/accounts"
)

// addLivePage adds a page that a socket may follow.
func addLivePage(s *Server, path string, handler echo.HandlerFunc) {
	s.rules[route{http.MethodGet, path}] = rule{role: account.Viewer, live: true}
	s.echo.GET(path, handler)
}

func (s *site) openViews() int {
	s.server.hub.mu.Lock()
	defer s.server.hub.mu.Unlock()
	return len(s.server.hub.views)
}

func TestASocketFromAnotherOriginIsRefused(t *testing.T) {
	t.Parallel()
	s := start(t)
	viewer := s.browser(account.Viewer)
	for _, origin := range []string{"https://elsewhere.example", "http://127.0.0.1:1", "null"} {
		_, handshake := viewer.with("Origin", origin).dial("/")
		handshake.problem(http.StatusForbidden, "another site")
	}
	viewer.get("/ws").problem(http.StatusUnprocessableEntity, "only a WebSocket handshake")
	viewer.with("Origin", s.url).watch("/").until("Overview")
}

var nonceValue = regexp.MustCompile(`(name="nonce" value=")\w+`)

func TestANewSocketGetsAllThatAReloadWouldShow(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true})
	w := s.workload()
	id := s.requested(w)
	approver := s.browser(account.Approver)
	for _, page := range []string{"/", "/clusters", "/clusters?q=prod&sort=-name", "/clusters/" + w.id, "/upgrades", "/upgrades/" + id, "/audit"} {
		reload := approver.get(page)
		var follows string
		for _, n := range elements(reload.document()) {
			follows += attr(n, "data-live")
		}
		for range 2 { // the second joins a view that has been rendered already
			frame := testkit.Must(approver.watch(follows).next())
			if !strings.Contains(frame, "prod") || strings.Contains(frame, "<html") || !strings.Contains(nonceValue.ReplaceAllString(reload.body, "$1"), frame) {
				t.Errorf("the first frame of %s is not the page's content: %s", page, frame)
			}
		}
	}
}

func TestAnOpenPageFollowsAnUpgradeToItsEnd(t *testing.T) {
	t.Parallel()
	s := start(t)
	id := s.requested(s.workload())
	page := s.browser(account.Viewer).watch("/upgrades/" + id)
	page.until(`data-state="awaiting-approval"`)
	s.decide(id, fleet.Approve)
	page.until(`data-state="succeeded"`)
}

func TestEachSocketIsShownItsOwnCallersPage(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, as := range []func(account.Role) client{s.browser, s.program} {
		as(account.Admin).watch("/clusters").until("/clusters/import")
		if frame := testkit.Must(as(account.Viewer).watch("/clusters").next()); strings.Contains(frame, "/clusters/import") {
			t.Error("a viewer was sent the admin's page")
		}
	}
}

func TestASocketEndsWithTheRightToSeeItsPage(t *testing.T) {
	t.Parallel()
	s := start(t)
	leaving, staying, program := s.browser(account.Viewer), s.browser(account.Viewer), s.program(account.Viewer)
	left, stayed, byToken := leaving.watch("/audit"), staying.watch("/audit"), program.watch("/audit")
	left.until("Audit")

	leaving.post("/logout", nil).want(http.StatusSeeOther)
	left.wantClosed(closeSignedOut)
	stayed.until("Signed out")

	testkit.Check(s.Accounts.Revoke(t.Context(), accounts.Host, s.user("viewer", account.Viewer).ID))
	stayed.wantClosed(closeSignedOut)
	byToken.wantClosed(closeSignedOut)
	_, handshake := staying.dial("/audit")
	handshake.problem(http.StatusUnauthorized, "session has ended")
}

func TestASocketEndsWhenItsSessionDoesUnannounced(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{adjust: func(s *Server) { s.hub.recheck = time.Millisecond }})
	revoked, expired := s.browser(account.Operator).watch("/"), s.browser(account.Viewer).watch("/")
	revoked.until("Overview")
	expired.until("Overview")

	commandLine := testkit.Must(db.Open(t.Context(), filepath.Join(s.dir, "slipway.db")))
	defer commandLine.Close()
	testkit.Check(accounts.New(jobs.Env{DB: commandLine, Log: s.Log, Now: s.Now}).Revoke(t.Context(), accounts.Host, s.user("operator", account.Operator).ID))
	revoked.wantClosed(closeSignedOut)

	s.skew.Add(int64(accounts.SessionLifetime + time.Second))
	expired.wantClosed(closeSignedOut)
}

func TestASocketReadsNothingButLivePages(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin := s.program(account.Admin)
	for _, page := range []string{
		"/api/v1/clusters", "/api/v1/openapi.json", "/ws", "/ws?page=/", "/clusters/import", "/login", "/setup", "/healthz", "/static/live.js",
		"/logout", "/upgrades/x/approve", "/nowhere", "clusters", "//clusters", s.url + "/clusters", "*",
	} {
		_, handshake := admin.dial(page)
		handshake.problem(http.StatusUnprocessableEntity, "page must be the path of a page")

		// The hub's own request is refused too, should the handshake ever let one through.
		if got := s.server.hub.render(t.Context(), viewKey{page: page, authorization: admin.header.Get("Authorization")}); got.status == http.StatusOK && page[0] == '/' {
			t.Errorf("the hub can read %s", page)
		}
	}
}

func TestAMessageFromTheClientDoesNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	id := s.requested(s.workload())
	page := s.browser(account.Admin).watch("/audit")
	before := s.audited()

	// The pong shows that the server has read all that came before the ping.
	page.conn.SetPongHandler(func(string) error { s.announce("heard"); return nil })
	testkit.Check(page.conn.WriteJSON(object{"action": "approve", "id": id, "planHash": s.upgrade(id).Plan.Hash(), "page": "/clusters"}))
	testkit.Check(page.conn.WriteMessage(websocket.BinaryMessage, make([]byte, 64<<10)))
	testkit.Check(page.conn.WriteMessage(websocket.PingMessage, nil))
	page.until("heard")
	if state := s.upgrade(id).State; state != fleet.AwaitingApproval || s.audited() != before+1 {
		t.Errorf("the upgrade is %s, and %d things happened", state, s.audited()-before-1)
	}
}

func TestBytesThatAreNotUTF8NeverReachASocket(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.announce("caf\xe9")
	viewer := s.browser(account.Viewer)
	viewer.watch("/audit").until("caf\ufffd")
	viewer.watch("/clusters?q=th%E9").until("th\ufffd")
}

func TestAClientThatStopsReadingDelaysNoJobNoOtherSocketAndNoStop(t *testing.T) {
	t.Parallel()
	// One frame is more than the kernel will buffer, so the write to a client that does not read is stuck.
	padding := strings.Repeat("x", 8<<20)
	s := startWith(t, setting{adjust: func(s *Server) {
		addLivePage(s, "/big/:id", func(c echo.Context) error {
			u, err := s.pages.DB.Upgrade(c.Request().Context(), c.Param("id"))
			if err != nil {
				return err
			}
			return c.String(http.StatusOK, string(u.State)+padding)
		})
	}})
	id := s.requested(s.workload())
	viewer := s.browser(account.Viewer)
	stalled, reading := viewer.watch("/big/"+id), viewer.watch("/big/"+id)
	testkit.Check(stalled.conn.NetConn().(*net.TCPConn).SetReadBuffer(256 << 10)) // a smaller one than loopback packets would take minutes to drain
	_, begun, err := stalled.conn.NextReader()
	testkit.Check(err)

	s.decide(id, fleet.Approve)
	reading.until(string(fleet.Succeeded))
	s.server.hub.mu.Lock()
	open := s.server.hub.sockets[s.user("viewer", account.Viewer).ID]
	s.server.hub.mu.Unlock()
	if open != 2 {
		t.Errorf("%d sockets are open: the news waited until the stalled one was dropped", open)
	}

	s.stop()
	if n, err := io.Copy(io.Discard, begun); err == nil {
		t.Errorf("the write was never stuck: all %d bytes arrived", n)
	}
}

func TestSocketsOnOneViewShareOneRendering(t *testing.T) {
	t.Parallel()
	var renders atomic.Int64
	s := startWith(t, setting{adjust: func(s *Server) {
		addLivePage(s, "/counter", func(c echo.Context) error {
			testkit.Must(s.pages.DB.Audit(c.Request().Context(), fleet.Query{}))
			return c.String(http.StatusOK, "rendering "+strconv.FormatInt(renders.Add(1), 10))
		})
	}})
	viewer := s.browser(account.Viewer)
	var sockets []socket
	for range 20 {
		sockets = append(sockets, viewer.watch("/counter"))
	}
	for _, want := range []string{"rendering 1", "rendering 2"} {
		for _, each := range sockets {
			if got := testkit.Must(each.next()); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		if want == "rendering 1" {
			s.announce("a change")
		}
	}

	for _, each := range sockets {
		testkit.Check(each.conn.Close())
	}
	s.await("the view to end with its last socket", func() bool { return s.openViews() == 0 })
}

func TestOpenPagesAreRenderedAFewAtATime(t *testing.T) {
	t.Parallel()
	var began atomic.Int64
	release := make(chan struct{})
	s := startWith(t, setting{adjust: func(s *Server) {
		addLivePage(s, "/slow/:n", func(c echo.Context) error {
			began.Add(1)
			select {
			case <-release:
			case <-c.Request().Context().Done():
			}
			return c.String(http.StatusOK, "done")
		})
	}})
	viewer := s.browser(account.Viewer)
	var sockets []socket
	for i := range 20 {
		sockets = append(sockets, viewer.watch("/slow/"+strconv.Itoa(i)))
	}
	s.await("the first renderings", func() bool { return began.Load() >= maxRenders })
	viewer.get("/").want(http.StatusOK)
	if n := began.Load(); n != maxRenders {
		t.Errorf("%d renderings are under way", n)
	}
	close(release)
	for _, each := range sockets {
		each.until("done")
	}
}

func TestOneUserCannotOpenSocketsWithoutEnd(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{adjust: func(s *Server) { s.hub.maxSockets = 2 }})
	first := s.browser(account.Viewer).watch("/")
	s.program(account.Viewer).watch("/audit")
	_, handshake := s.browser(account.Viewer).dial("/")
	handshake.problem(http.StatusTooManyRequests, "viewer already has 2 sockets open")

	testkit.Check(first.conn.Close())
	s.await("the first socket to leave", func() bool { return s.openViews() == 1 })
	s.browser(account.Viewer).watch("/")
}

// It is not parallel, so that every goroutine that appears is its own.
func TestStoppingEndsEverySocketAndLeaksNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	s := start(t)
	viewer := s.browser(account.Viewer)
	sockets := []socket{viewer.watch("/"), viewer.watch("/"), viewer.watch("/audit")}
	for _, each := range sockets {
		testkit.Must(each.next())
	}
	s.stop()
	if n := s.openViews(); n != 0 {
		t.Errorf("%d views are still open", n)
	}
	for _, each := range sockets {
		each.wantClosed(websocket.CloseAbnormalClosure)
	}
	if _, _, err := s.server.hub.join(account.User{}, viewKey{page: "/"}); fault.CodeOf(err) != fault.Unavailable {
		t.Errorf("a socket that comes late gets %v", err)
	}
	s.sandbox.Close()
	testkit.Check(s.DB.Close())
	s.await("the goroutines to end", func() bool { return goleak.Find(before) == nil })
}

func TestASocketFollowsARoleThatTheCommandLineChanges(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true, adjust: func(s *Server) { s.hub.recheck = time.Millisecond }})
	page := s.browser(account.Operator).watch("/wave-patterns")
	page.until("Patterns")

	commandLine := testkit.Must(db.Open(t.Context(), filepath.Join(s.dir, "slipway.db")))
	defer commandLine.Close()
	host := accounts.New(jobs.Env{DB: commandLine, Log: s.Log, Now: s.Now})
	testkit.Must(host.SetGrants(t.Context(), accounts.Host, s.user("operator", account.Operator).ID, []account.Grant{fleetViewer}))
	page.until("takes the operator role")
}

func TestASocketEndsWithItsSessionWithinTheMinute(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true, adjust: func(s *Server) { s.hub.recheck = time.Millisecond }})
	s.skew.Add(int64(s.Now().Truncate(time.Minute).Add(90 * time.Second).Sub(s.Now()))) // a new minute would render the page in any case
	viewer := s.browser(account.Viewer)
	s.skew.Add(int64(accounts.SessionLifetime - time.Second))
	page := viewer.watch("/")
	page.until("Overview")
	s.skew.Add(int64(2 * time.Second))
	page.wantClosed(closeSignedOut)
}
