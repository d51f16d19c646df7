package web

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/handlers/api"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/jobs/accounts"
	"slipway/static"
)

// leastRole is written out by hand, so that a new route or a changed rule has to be decided twice.
var leastRole = map[string]string{
	"GET /healthz":             "anyone",
	"HEAD /healthz":            "anyone",
	"GET /readyz":              "anyone",
	"HEAD /readyz":             "anyone",
	"GET /static/*":            "anyone",
	"GET /login":               "anyone",
	"POST /login":              "anyone",
	"GET /login/oidc":          "anyone",
	"GET /login/oidc/callback": "anyone",
	"GET /setup":               "anyone",
	"POST /setup":              "anyone",
	"GET /api/v1/openapi.json": "anyone",

	"GET /":                       "viewer",
	"GET /metrics":                "viewer",
	"GET /ws":                     "viewer",
	"POST /logout":                "viewer",
	"GET /search":                 "viewer",
	"GET /search/suggestions":     "viewer",
	"GET /audit":                  "viewer",
	"GET /audit/export":           "viewer",
	"GET /clusters":               "viewer",
	"GET /clusters/:id":           "viewer",
	"GET /upgrades":               "viewer",
	"GET /upgrades/:id":           "viewer",
	"POST /clusters/:id/refresh":  "operator",
	"POST /clusters/:id/upgrades": "operator",
	"POST /upgrades/:id/pause":    "operator",
	"POST /upgrades/:id/resume":   "operator",
	"POST /upgrades/:id/retry":    "operator",
	"POST /upgrades/:id/cancel":   "operator",
	"POST /upgrades/:id/approve":  "approver",
	"POST /upgrades/:id/reject":   "approver",
	"GET /clusters/import":        "admin",
	"POST /clusters":              "admin",
	"POST /clusters/:id/remove":   "admin",

	"GET /vpcs":                      "viewer",
	"GET /vpcs/:id":                  "viewer",
	"GET /warnings":                  "viewer",
	"POST /vpcs/refresh":             "operator",
	"POST /warnings/:id/snooze":      "operator",
	"POST /warnings/:id/wake":        "operator",
	"POST /clusters/test":            "admin",
	"POST /clusters/:id/adopt":       "admin",
	"POST /clusters/:id/settings":    "admin",
	"POST /clusters/:id/labels":      "admin",
	"GET /clusters/:id/credentials":  "admin",
	"POST /clusters/:id/credentials": "admin",
	"POST /clusters/:id/vpc":         "admin",
	"POST /vpcs/:id/claim":           "admin",
	"POST /vpcs/:id/release":         "admin",
	"POST /vpcs/:id/repair":          "admin",

	"GET /eks-clusters":                 "viewer",
	"GET /api/v1/eks-clusters":          "viewer",
	"GET /api/v1/extended-support":      "viewer",
	"POST /eks-clusters/refresh":        "operator",
	"POST /api/v1/eks-clusters/refresh": "operator",
	"POST /eks-clusters":                "admin",
	"POST /api/v1/eks-clusters/import":  "admin",

	"GET /causes":                        "viewer",
	"GET /upgrades/:id/report":           "viewer",
	"GET /api/v1/upgrades/:id/report":    "viewer",
	"POST /upgrades/:id/override":        "approver",
	"POST /api/v1/upgrades/:id/override": "approver",

	"GET /images":                  "viewer",
	"GET /config":                  "admin",
	"GET /wave-patterns":           "operator",
	"GET /clusters/:id/nodes":      "viewer",
	"GET /upgrades/:id/checks":     "viewer",
	"GET /rollouts/:id/report":     "viewer",
	"POST /upgrades/:id/revert":    "operator",
	"POST /rollouts/:id/revert":    "operator",
	"POST /wave-patterns/schedule": "operator",
	"POST /rollouts/:id/waive":     "approver",
	"POST /config/reload":          "admin",

	"GET /readiness":               "viewer",
	"GET /addons":                  "viewer",
	"GET /clusters/:id/readiness":  "viewer",
	"POST /clusters/:id/readiness": "operator",
	"POST /readiness/refresh":      "operator",
	"POST /readiness/rollout":      "operator",

	"GET /clusters/:id/request":       "operator",
	"POST /clusters/:id/request":      "operator",
	"POST /upgrades/:id/waive":        "approver",
	"POST /api/v1/upgrades/:id/waive": "approver",

	"GET /api/v1/audit":                  "viewer",
	"GET /api/v1/audit/export":           "viewer",
	"GET /api/v1/clusters":               "viewer",
	"GET /api/v1/clusters/:id":           "viewer",
	"GET /api/v1/clusters/:id/nodes":     "viewer",
	"GET /api/v1/upgrades":               "viewer",
	"GET /api/v1/upgrades/:id":           "viewer",
	"GET /api/v1/upgrades/:id/timeline":  "viewer",
	"POST /api/v1/clusters/:id/refresh":  "operator",
	"POST /api/v1/clusters/:id/upgrades": "operator",
	"POST /api/v1/upgrades/:id/pause":    "operator",
	"POST /api/v1/upgrades/:id/resume":   "operator",
	"POST /api/v1/upgrades/:id/retry":    "operator",
	"POST /api/v1/upgrades/:id/cancel":   "operator",
	"POST /api/v1/upgrades/:id/approve":  "approver",
	"POST /api/v1/upgrades/:id/reject":   "approver",
	"POST /api/v1/clusters":              "admin",
	"DELETE /api/v1/clusters/:id":        "admin",

	"GET /api/v1/rollouts":                      "viewer",
	"GET /api/v1/rollouts/:id":                  "viewer",
	"GET /api/v1/rollouts/:id/timeline":         "viewer",
	"GET /api/v1/fleet":                         "viewer",
	"POST /api/v1/rollouts":                     "operator",
	"POST /api/v1/rollouts/:id/pause":           "operator",
	"POST /api/v1/rollouts/:id/resume":          "operator",
	"POST /api/v1/rollouts/:id/retry":           "operator",
	"POST /api/v1/rollouts/:id/cancel":          "operator",
	"POST /api/v1/rollouts/:id/skip":            "operator",
	"GET /api/v1/wave-patterns":                 "operator",
	"PUT /api/v1/wave-patterns/:name":           "operator",
	"DELETE /api/v1/wave-patterns/:name":        "operator",
	"POST /api/v1/fleet/pause":                  "operator",
	"POST /api/v1/rollouts/:id/approve":         "approver",
	"POST /api/v1/rollouts/:id/reject":          "approver",
	"POST /api/v1/rollouts/:id/override-window": "admin",
	"POST /api/v1/upgrades/:id/override-window": "admin",
	"POST /api/v1/fleet/resume":                 "admin",

	"GET /api/v1/images":                       "viewer",
	"GET /api/v1/config":                       "viewer",
	"GET /api/v1/upgrades/:id/checks":          "viewer",
	"GET /api/v1/rollouts/:id/report":          "viewer",
	"POST /api/v1/upgrades/:id/revert":         "operator",
	"POST /api/v1/rollouts/:id/revert":         "operator",
	"PUT /api/v1/wave-patterns/:name/schedule": "operator",
	"POST /api/v1/rollouts/:id/waive":          "approver",
	"POST /api/v1/config/reload":               "admin",

	"GET /readiness/export":           "viewer",
	"GET /api/v1/readiness":           "viewer",
	"GET /api/v1/readiness/summary":   "viewer",
	"GET /api/v1/readiness/export":    "viewer",
	"GET /api/v1/addons":              "viewer",
	"GET /api/v1/clusters/:id/addons": "viewer",
	"POST /api/v1/readiness/refresh":  "operator",

	"GET /rollouts":                      "viewer",
	"GET /rollouts/:id":                  "viewer",
	"GET /rollouts/new":                  "operator",
	"POST /rollouts/new":                 "operator",
	"POST /rollouts":                     "operator",
	"POST /rollouts/:id/pause":           "operator",
	"POST /rollouts/:id/resume":          "operator",
	"POST /rollouts/:id/retry":           "operator",
	"POST /rollouts/:id/cancel":          "operator",
	"POST /rollouts/:id/skip":            "operator",
	"POST /fleet/pause":                  "operator",
	"POST /rollouts/:id/approve":         "approver",
	"POST /rollouts/:id/reject":          "approver",
	"POST /rollouts/:id/override-window": "admin",
	"POST /fleet/resume":                 "admin",
	"POST /upgrades/:id/override-window": "admin",

	"GET /notifications":                              "admin",
	"POST /notifications/test":                        "admin",
	"GET /api/v1/notifications/receivers":             "admin",
	"POST /api/v1/notifications/receivers/:name/test": "admin",
	"GET /api/v1/notifications/deliveries":            "admin",

	"GET /api/v1/aws/regions":              "viewer",
	"GET /api/v1/clusters/:id/metadata":    "viewer",
	"GET /api/v1/clusters/:id/resources":   "viewer",
	"GET /api/v1/vpcs":                     "viewer",
	"GET /api/v1/vpcs/:id":                 "viewer",
	"GET /api/v1/warnings":                 "viewer",
	"POST /api/v1/vpcs/refresh":            "operator",
	"POST /api/v1/warnings/:id/snooze":     "operator",
	"DELETE /api/v1/warnings/:id/snooze":   "operator",
	"POST /api/v1/clusters/:id/adopt":      "admin",
	"POST /api/v1/clusters/test":           "admin",
	"PATCH /api/v1/clusters/:id":           "admin",
	"PUT /api/v1/clusters/:id/credentials": "admin",
	"GET /api/v1/clusters/:id/vpc/preview": "viewer",
	"POST /api/v1/clusters/:id/vpc":        "admin",
	"DELETE /api/v1/clusters/:id/vpc":      "admin",
	"POST /api/v1/vpcs/:id/repair":         "admin",

	"GET /account":                              "viewer",
	"POST /account/password":                    "viewer",
	"POST /account/tokens":                      "viewer",
	"POST /account/tokens/:ticket/revoke":       "viewer",
	"POST /account/sessions/:ticket/revoke":     "viewer",
	"POST /account/sessions/revoke":             "viewer",
	"GET /api/v1/account":                       "viewer",
	"PUT /api/v1/account/password":              "viewer",
	"POST /api/v1/account/tokens":               "viewer",
	"GET /api/v1/account/tokens":                "viewer",
	"DELETE /api/v1/account/tokens/:ticketId":   "viewer",
	"GET /api/v1/account/sessions":              "viewer",
	"DELETE /api/v1/account/sessions":           "viewer",
	"DELETE /api/v1/account/sessions/:ticketId": "viewer",

	"GET /users":                                  "admin",
	"POST /users":                                 "admin",
	"GET /users/:id":                              "admin",
	"POST /users/:id/roles":                       "admin",
	"POST /users/:id/password":                    "admin",
	"POST /users/:id/remove":                      "admin",
	"POST /users/:id/tokens/:ticket/revoke":       "admin",
	"POST /users/:id/sessions/:ticket/revoke":     "admin",
	"POST /users/:id/sessions/revoke":             "admin",
	"GET /api/v1/users":                           "admin",
	"POST /api/v1/users":                          "admin",
	"GET /api/v1/users/:id":                       "admin",
	"DELETE /api/v1/users/:id":                    "admin",
	"PUT /api/v1/users/:id/roles":                 "admin",
	"PUT /api/v1/users/:id/password":              "admin",
	"GET /api/v1/users/:id/tokens":                "admin",
	"DELETE /api/v1/users/:id/tokens/:ticketId":   "admin",
	"GET /api/v1/users/:id/sessions":              "admin",
	"DELETE /api/v1/users/:id/sessions":           "admin",
	"DELETE /api/v1/users/:id/sessions/:ticketId": "admin",
}

func TestEveryRouteAdmitsExactlyTheRolesInTheTable(t *testing.T) {
	t.Parallel()
	// The handlers are cut off, so that "admitted" has one status and no call changes what the next one finds.
	const admitted = http.StatusTeapot
	s := startWith(t, setting{adjust: func(s *Server) {
		s.echo.Use(func(echo.HandlerFunc) echo.HandlerFunc {
			return func(c echo.Context) error { return c.NoContent(admitted) }
		})
	}})
	ranks := []string{"anyone", "viewer", "operator", "approver", "admin"}
	type caller struct {
		client
		name   string
		rank   int
		cookie bool
	}
	callers := []caller{
		{client: s.anonymous(), name: "a stranger"},
		{client: s.withSession(auth.NewToken()), name: "a made-up cookie"},
		{client: s.anonymous().with("Authorization", "Bearer "+auth.NewToken()), name: "a made-up token"},
	}
	for _, role := range account.Roles {
		rank := slices.Index(ranks, string(role))
		callers = append(callers, caller{s.browser(role), string(role) + " by cookie", rank, true}, caller{s.program(role), string(role) + " by token", rank, false})
	}

	routes := s.server.echo.Routes()
	if len(routes) != len(leastRole) {
		t.Errorf("there are %d routes, and %d in the table", len(routes), len(leastRole))
	}
	for _, route := range routes {
		name := route.Method + " " + route.Path
		need := slices.Index(ranks, leastRole[name])
		if need < 0 {
			t.Errorf("%s is not in the table", name)
			continue
		}
		forPrograms := strings.HasPrefix(route.Path, "/api/")
		for _, c := range callers {
			unknown := c.rank == 0 || c.cookie && forPrograms
			want := http.StatusForbidden
			switch {
			case need == 0 || !unknown && c.rank >= need:
				want = admitted
			case route.Method == http.MethodPost && !forPrograms && c.header.Get("Authorization") == "":
				want = http.StatusSeeOther // back to the form
			case unknown && route.Method == http.MethodGet && !forPrograms && route.Path != "/ws" && route.Path != "/metrics":
				want = http.StatusSeeOther
			case unknown:
				want = http.StatusUnauthorized
			}
			form := strings.NewReader("csrf=" + auth.FormToken(c.session))
			got := c.staying().send(route.Method, strings.NewReplacer(":id", "x", "*", "x").Replace(route.Path), "application/x-www-form-urlencoded", form)
			if got.status != want {
				t.Errorf("%s as %s: status %d, want %d", name, c.name, got.status, want)
			}
		}
	}
}

func TestARouteAddedWithNoRuleServesNobody(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{adjust: func(s *Server) {
		serve := func(c echo.Context) error { return c.NoContent(http.StatusOK) }
		for _, path := range []string{"/forgotten", api.Prefix + "/forgotten", "/blank"} {
			s.echo.GET(path, serve)
		}
		s.rules[route{http.MethodGet, "/blank"}] = rule{}
	}})
	s.anonymous().get("/forgotten").want(http.StatusSeeOther)
	s.browser(account.Admin).get("/forgotten").want(http.StatusNotFound)
	s.program(account.Admin).call("GET /forgotten", nil).problem(http.StatusNotFound, "nothing at this address")
	s.browser(account.Admin).get("/blank").want(http.StatusForbidden)
}

func TestTheAPIIgnoresCookiesAndSaysHowToSendAToken(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin := s.browser(account.Admin)
	refused := admin.call("GET /clusters", nil)
	refused.problem(http.StatusUnauthorized, "Authorization: Bearer")
	if got := refused.headers.Get("WWW-Authenticate"); got != "Bearer" {
		t.Errorf("WWW-Authenticate is %q", got)
	}
	admin.with("Authorization", "Bearer "+admin.session).call("GET /clusters", nil).problem(http.StatusUnauthorized, "token is wrong")

	viewer := s.program(account.Viewer).with("Cookie", admin.header.Get("Cookie"))
	viewer.call("DELETE /clusters/x", nil).problem(http.StatusForbidden, "takes the admin role, and yours is viewer")
}

func TestASessionEndsWithItsLifetime(t *testing.T) {
	t.Parallel()
	s := start(t)
	viewer := s.browser(account.Viewer)
	viewer.get("/").want(http.StatusOK)
	s.skew.Add(int64(accounts.SessionLifetime + time.Second))
	viewer.get("/").follow().want(http.StatusOK, "Sign in")
}

func TestNoFormIsTakenWithoutItsSessionsTokenOrFromAnotherSite(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin, other := s.browser(account.Admin), s.browser(account.Admin)
	before := s.audited()
	for name, role := range leastRole {
		path, isPost := strings.CutPrefix(strings.ReplaceAll(name, ":id", "x"), "POST ")
		if !isPost || strings.HasPrefix(path, "/api/") {
			continue
		}
		for _, foreign := range []client{
			admin.with("Origin", "https://elsewhere.example"),
			admin.with("Origin", "http://127.0.0.1:1"),
			admin.with("Origin", "null"),
			admin.with("Sec-Fetch-Site", "cross-site"),
			admin.with("Sec-Fetch-Site", "same-site"),
		} {
			foreign.post(path, nil).want(http.StatusForbidden, "came from another site")
		}
		if role == "anyone" {
			continue
		}
		const stale = "not from your present session"
		admin.send(http.MethodPost, path, "", nil).want(http.StatusForbidden, stale)
		admin.post(path, fields{"csrf": auth.FormToken(other.session)}).want(http.StatusForbidden, stale)
		admin.send(http.MethodPost, path+"?csrf="+auth.FormToken(admin.session), "", nil).want(http.StatusForbidden, stale)
	}
	if after := s.audited(); after != before {
		t.Errorf("%d things happened", after-before)
	}
}

func TestEveryKindOfResponseCarriesTheStrictHeaders(t *testing.T) {
	t.Parallel()
	s := start(t)
	want := fields{
		"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
			"form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
		"X-Content-Type-Options": "nosniff",
		"Referrer-Policy":        "same-origin",
		"Cache-Control":          "no-store",
	}
	viewer := s.browser(account.Viewer)
	for _, r := range []reply{
		s.anonymous().get("/"), s.anonymous().get("/login"), s.anonymous().call("GET /clusters", nil),
		viewer.get("/"), viewer.get("/nowhere"), viewer.get("/clusters/import"), s.program(account.Viewer).call("GET /clusters", nil),
	} {
		for name, value := range want {
			if got := r.headers.Get(name); got != value {
				t.Errorf("%s: %s is %q, want %q", r.request, name, got, value)
			}
		}
	}
	if got := s.anonymous().get(static.URL("live.js")).want(http.StatusOK).headers.Get("Cache-Control"); !strings.Contains(got, "immutable") {
		t.Errorf("the script's Cache-Control is %q", got)
	}
}
