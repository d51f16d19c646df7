package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"slipway/internal/account"
	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

const outside = "https://slipway.example"

var thisHost = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}

// behindProxy starts a site whose clients go through a proxy that rewrites Host and appends to X-Forwarded-For.
func behindProxy(t *testing.T, front ProxyConfig) *site {
	s := startWith(t, setting{frozen: true, adjust: func(s *Server) { s.Proxy = front }})
	target := testkit.Must(url.Parse(s.url))
	proxy := httptest.NewServer(&httputil.ReverseProxy{Transport: &http.Transport{Proxy: loopback.Proxy(nil), DisableKeepAlives: true}, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
		r.SetXForwarded()
	}})
	t.Cleanup(proxy.Close)
	s.url = proxy.URL
	return s
}

func TestFormsAndSocketsWorkFromTheExternalURLWhenAProxyRewritesTheHost(t *testing.T) {
	t.Parallel()
	s := behindProxy(t, ProxyConfig{URL: outside, Trusted: thisHost})
	s.withPassword("ada")
	cookie := s.anonymous().with("Origin", outside).with("X-Forwarded-For", "198.51.100.1, 192.0.2.7").
		post("/login", fields{"name": "ada", "password": password}).want(http.StatusSeeOther).cookie()
	if !cookie.Secure {
		t.Error("the cookie is not Secure")
	}
	s.await("the client's address in the log", func() bool { return strings.Contains(s.log.String(), "address=192.0.2.7") })

	ada := s.withSession(cookie.Value)
	socket := ada.with("Origin", outside).watch("/audit")
	s.announce("through the proxy")
	socket.until("through the proxy")
	for _, origin := range []string{"https://elsewhere.example", "http://slipway.example", outside + ".evil.example", "null"} {
		ada.with("Origin", origin).post("/logout", nil).want(http.StatusForbidden, "another site")
		_, handshake := ada.with("Origin", origin).dial("/")
		handshake.problem(http.StatusForbidden, "another site")
	}
}

func TestOnlyATrustedProxyNamesTheClientAndTheScheme(t *testing.T) {
	t.Parallel()
	listed := ProxyConfig{Trusted: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24"), netip.MustParsePrefix("203.0.113.1/32")}}
	for _, c := range []struct {
		front                 ProxyConfig
		peer, forwarded, want string
	}{
		{ProxyConfig{}, "10.0.0.1:1", "192.0.2.7", "https 10.0.0.1"},
		{listed, "10.0.0.1:1", "192.0.2.7", "https 192.0.2.7"},
		{listed, "203.0.113.1:1", "192.0.2.7:4711", "https 192.0.2.7"},
		{listed, "[::ffff:10.0.0.1]:1", "[2001:db8::1]:4711", "https 2001:db8::1"},
		{listed, "10.0.0.1:1", "198.51.100.1, 192.0.2.7, 10.0.0.2", "https 192.0.2.7"},
		{listed, "10.0.0.1:1", "192.0.2.7, nonsense", "https 10.0.0.1"},
		{listed, "10.0.0.1:1", "", "https 10.0.0.1"},
		{listed, "10.0.1.1:1", "192.0.2.7", "http 10.0.1.1"},
		{listed, "127.0.0.1:1", "192.0.2.7", "http 127.0.0.1"},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": {c.forwarded}, "X-Forwarded-Proto": {"https"}}}
		if got := fmt.Sprint(c.front.scheme(r), " ", c.front.client(r)); got != c.want {
			t.Errorf("from %s for %q: got %s, want %s", c.peer, c.forwarded, got, c.want)
		}
	}
}

func TestASignInThroughAPortForwardGetsACookieThatComesBack(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{adjust: func(s *Server) { s.Proxy.URL = outside }})
	s.withPassword("ada")
	if s.anonymous().with("Origin", s.url).post("/login", fields{"name": "ada", "password": password}).want(http.StatusSeeOther).cookie().Secure {
		t.Error("the cookie is Secure")
	}
}

func TestARequestIDIsTakenOnlyFromATrustedProxyAndOnlyIfSane(t *testing.T) {
	t.Parallel()
	trusted, untrusted := behindProxy(t, ProxyConfig{Trusted: thisHost}), behindProxy(t, ProxyConfig{})
	for _, c := range []struct {
		site  *site
		id    string
		taken bool
	}{{trusted, "abc-123", true}, {untrusted, "abc-123", false}, {trusted, `a "b"`, false}, {trusted, strings.Repeat("a", 129), false}} {
		got := c.site.anonymous().with("X-Request-Id", c.id).get("/healthz").headers.Get("X-Request-Id")
		if got == "" || (got == c.id) != c.taken {
			t.Errorf("%q became %q", c.id, got)
		}
	}
}

func TestAnInternalErrorNamesTheRequestThatTheLogHas(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{adjust: func(s *Server) { addLivePage(s, "/panics", func(echo.Context) error { panic("oops") }) }})
	answer := s.browser(account.Viewer).get("/panics")
	id := answer.headers.Get("X-Request-Id")
	answer.want(http.StatusInternalServerError, "request ID "+id)
	s.await("the failure and the request in the log", func() bool { return strings.Count(s.log.String(), "requestId="+id) == 2 })
}
