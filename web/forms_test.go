package web

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/views"
)

var newToken = regexp.MustCompile(`slipway_[0-9a-f]{64}`)

func (r reply) reload() reply { return r.client.get(r.address()) }

// twice sends a form as a double click does, with the page's nonce both times. It follows neither answer.
func (r reply) twice(ending string, typed fields) (first, second reply) {
	r.client.t.Helper()
	form, _ := r.mustForm(ending)
	same := fields{views.NonceField: valuesOf(form)[views.NonceField]}
	maps.Copy(same, typed)
	r.client = r.client.staying()
	return r.submit(ending, same).want(http.StatusSeeOther), r.submit(ending, same).want(http.StatusSeeOther)
}

func TestEveryFormRedirectsToAPageAndItsActionLeadsToOne(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{simulated: true})
	w, other := s.workload(), s.user("other", account.Viewer)
	ids := map[string]string{"clusters": w.id, "upgrades": s.requested(w), "users": other.ID}
	secret := s.secret("never to be shown again")
	walked := 0
	for _, route := range s.server.echo.Routes() {
		if route.Method != http.MethodPost || strings.HasPrefix(route.Path, "/api/") {
			continue
		}
		walked++
		id, known := ids[strings.Split(route.Path, "/")[1]]
		if !known || strings.HasSuffix(route.Path, "/remove") {
			id = "x"
		}
		action := strings.NewReplacer(":id", id, ":ticket", "x").Replace(route.Path)
		for who, c := range map[string]client{"a stranger": s.anonymous(), "a viewer": s.browser(account.Viewer), "an admin": s.browser(account.Admin)} {
			c = c.staying()
			answer := c.post(action, fields{"password": secret, "present": secret, "again": secret, "kubeconfig": secret, "proxyUrl": "http://a:" + secret + "@["})
			if answer.status != http.StatusSeeOther {
				t.Errorf("POST %s as %s: status %d, and no redirect", action, who, answer.status)
				continue
			}
			for _, page := range []reply{answer, c.get(action)} {
				for page.status == http.StatusSeeOther {
					page = page.follow()
				}
				if lost := strings.Contains(page.body, "nothing at this address"); lost || page.status == http.StatusMethodNotAllowed || page.status >= 500 {
					t.Errorf("%s as %s leads to %s, with the status %d", action, who, page.address(), page.status)
				}
			}
		}
	}
	if walked < 40 {
		t.Errorf("only %d forms were found", walked)
	}
}

func TestEveryFormOnEveryPageHasANonce(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	ids := map[string]string{"clusters": w.id, "upgrades": s.requested(w), "users": s.user("other", account.Viewer).ID}
	admin, forms := s.browser(account.Admin), 0
	for _, route := range s.server.echo.Routes() {
		if route.Method != http.MethodGet || strings.HasPrefix(route.Path, "/api/") {
			continue
		}
		page := admin.get(strings.ReplaceAll(route.Path, ":id", ids[strings.Split(route.Path, "/")[1]]))
		for _, form := range elements(page.document(), "form") {
			if attr(form, "method") != "post" {
				continue
			}
			if forms++; valuesOf(form)[views.NonceField] == "" {
				t.Errorf("%s: the form for %s has no nonce", route.Path, attr(form, "action"))
			}
		}
	}
	if forms < 20 {
		t.Errorf("only %d forms were found", forms)
	}
}

func TestARefusedFormIsShownAgainAtEachReloadUntilItHasWorked(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	operator, path := s.browser(account.Operator), "/clusters/"+w.id
	refused := operator.get(path).submit("/upgrades", fields{"version": "v1.40.0"})
	if !strings.HasPrefix(refused.address(), path+"?sent=") {
		t.Errorf("the refusal is at %s", refused.address())
	}
	refused.reload().want(http.StatusUnprocessableEntity, "That did not work").wantKept("/upgrades", fields{"version": "v1.40.0"})

	// The address shows nothing to anyone else, or on any other page.
	s.browser(account.Admin).get(refused.address()).want(http.StatusOK).wantKept("/upgrades", fields{"version": ""})
	operator.get(strings.Replace(refused.address(), path, "/clusters", 1)).want(http.StatusOK).wantNot("did not work")

	refused.submit("/upgrades", fields{"version": "v1.34.1"}).follow().want(http.StatusOK)
	refused.reload().want(http.StatusOK, "Open the upgrade").wantNot("did not work")
}

func TestAFormThatFailsInsideSlipwayKeepsItsTextAndNamesTheRequest(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{adjust: func(s *Server) {
		s.echo.POST("/users", func(echo.Context) error { panic("only for the log") })
	}})
	page := s.browser(account.Admin).staying().get("/users").submit("/users", fields{"name": "ben"})
	page.follow().want(http.StatusInternalServerError, page.headers.Get(echo.HeaderXRequestID)).wantNot("only for the log").wantKept("/users", fields{"name": "ben"})
}

func TestAReloadNeitherShowsANewTokenAgainNorMakesAnother(t *testing.T) {
	t.Parallel()
	s := start(t)
	viewer := s.browser(account.Viewer)
	created := viewer.get("/account").submit("/account/tokens", fields{"name": "laptop"}).want(http.StatusOK, "Your new token")
	if !strings.HasPrefix(created.request, "GET /account?") || strings.Contains(created.request, "slipway_") {
		t.Errorf("the token is shown by %s", created.request)
	}
	created.reload().want(http.StatusOK, "laptop").wantNot("slipway_")
	s.bearer(newToken.FindString(created.body)).call("GET /account/tokens", nil).wantJSON(fields{"items.#": "1"})
}

func TestADoubleClickActsOnceAndShowsNoError(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	admin := s.browser(account.Admin)
	click := func(page reply, ending string, typed fields) reply {
		t.Helper()
		_, second := page.twice(ending, typed)
		return second.follow().want(http.StatusOK).wantNot("did not work")
	}
	upgrade := click(admin.get("/clusters/"+w.id), "/upgrades", fields{"version": "v1.34.1"})
	click(upgrade, "/cancel", nil)
	user := click(admin.get("/users"), "/users", fields{"name": "ben", "password": s.secret(password)})
	click(user, "/remove", nil)
	click(admin.get("/clusters/import"), "/clusters", fields{"name": "lab", "file": s.kubeconfig(s.sandbox.AddStandalone("lab", "v1.33.5", 1))})

	// The first click on these takes away the access with which the second is sent.
	otherAdmin := s.user("heir", account.Admin)
	click(s.withSession(testkit.Must(s.Accounts.SignIn(t.Context(), otherAdmin, ""))).get("/users/"+otherAdmin.ID), "/roles", fields{"role": "viewer"})
	click(admin.get("/"), "/logout", nil).want(http.StatusOK, "Sign in").wantNot("nothing was changed")

	s.withPassword("ada")
	click(s.anonymous().get("/login"), "/login", fields{"name": "ada", "password": password}).client.get("/account").wantNot("End all others")
}

func TestADoubleClickShowsItsOneTokenEvenIfTheFirstAnswerWasLoaded(t *testing.T) {
	t.Parallel()
	s := start(t)
	page := s.browser(account.Viewer).get("/account")
	form, _ := page.mustForm("/account/tokens")
	typed := fields{"name": "laptop", views.NonceField: valuesOf(form)[views.NonceField]}
	unseen, seen := page.submit("/account/tokens", typed), page.submit("/account/tokens", typed)
	token := newToken.FindString(seen.body)
	if token != newToken.FindString(unseen.body) {
		t.Error("the two clicks show different tokens")
	}
	s.bearer(token).call("GET /account/tokens", nil).wantJSON(fields{"items.#": "1"})
	seen.reload().wantNot("slipway_")
}

func TestASecondClickWaitsForTheFirstWhichTheBrowserHasAbandoned(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	entered, release, hungUp := make(chan struct{}), make(chan struct{}), make(chan context.Context, 2)
	s := startWith(t, setting{adjust: func(s *Server) {
		s.echo.Pre(func(next echo.HandlerFunc) echo.HandlerFunc {
			return func(c echo.Context) error { hungUp <- c.Request().Context(); return next(c) }
		})
		s.echo.POST("/users", func(c echo.Context) error {
			if calls.Add(1) == 1 {
				close(entered)
			}
			if <-release; c.Request().Context().Err() != nil {
				return c.Request().Context().Err()
			}
			return c.Redirect(http.StatusSeeOther, "/done")
		})
	}})
	admin := s.browser(account.Admin).with("Content-Type", "application/x-www-form-urlencoded")
	body := url.Values{"csrf": {auth.FormToken(admin.session)}, views.NonceField: {"one"}}.Encode()
	post := func(ctx context.Context) (location string) {
		request := testkit.Must(http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/users", strings.NewReader(body)))
		request.Header, request.Close = admin.header, true
		if response, err := http.DefaultTransport.RoundTrip(request); err == nil {
			location = response.Header.Get("Location")
			_ = response.Body.Close()
		}
		return location
	}
	first, abandon := context.WithCancel(t.Context())
	go func() { <-entered; abandon() }()
	post(first)
	<-(<-hungUp).Done()
	go func() { <-hungUp; close(release) }()
	if location := post(t.Context()); location != "/done" || calls.Load() != 1 {
		t.Errorf("the second click leads to %q, after %d calls", location, calls.Load())
	}
}

func TestTheSameFormCountsAgainAfterAnotherOrAfterAWhile(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin := s.browser(account.Admin)
	pause := func() {
		t.Helper()
		admin.post("/fleet/pause", fields{"reason": "an incident", views.NonceField: "one"}).follow().want(http.StatusOK, "All upgrades are paused")
	}
	pause()
	admin.post("/fleet/resume", fields{views.NonceField: "one"})
	pause()
	s.program(account.Admin).call("POST /fleet/resume", nil).want(http.StatusOK)
	s.skew.Add(int64(time.Minute))
	pause()
}

func TestTypedTextSurvivesANewSignInAndIsNotSentUnasked(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.withPassword("ada")
	otherAdmin := s.user("heir", account.Admin)
	for path, tc := range map[string]struct {
		action      string
		typed, kept fields
	}{
		"/":             {"/fleet/pause", fields{"reason": "an incident"}, fields{"reason": "an incident"}},
		"/users":        {"/users", fields{"name": "ben", "password": s.secret("the password of ben")}, fields{"name": "ben", "password": ""}},
		"/rollouts/new": {"/rollouts", fields{"version": "1.34", "wave.1.selector": "env=prod"}, fields{"version": "1.34", "wave.1.selector": "env=prod"}},
		"/clusters/import": {
			"/clusters", fields{"name": "lab", "kubeconfig": s.secret("token: of lab"), "proxyUrl": "http://proxy.example:3128"},
			fields{"name": "lab", "kubeconfig": "", "proxyUrl": "http://proxy.example:3128"},
		},
	} {
		signIn := func() *http.Cookie {
			return &http.Cookie{Name: handlers.SessionCookie, Value: testkit.Must(s.Accounts.SignIn(t.Context(), otherAdmin, ""))}
		}
		if path == "/" {
			s.workload() // an empty fleet has nothing to pause
		}
		page := s.anonymous().withCookie(signIn()).get(path)
		page.client.post("/logout", nil)
		login := page.submit(tc.action, tc.typed).follow().want(http.StatusOK, "Sign in to return to what you typed")
		form, _ := login.mustForm("/login")
		next := valuesOf(form)["next"]
		login.client.withCookie(signIn()).get(next).want(http.StatusConflict, "you were signed out").wantKept(tc.action, tc.kept)
		s.anonymous().withCookie(signIn()).get(next).want(http.StatusOK) // another browser

		// In another tab, the form still has the token of the session that ended.
		page.client = s.anonymous().withCookie(signIn())
		page.submit(tc.action, tc.typed).want(http.StatusForbidden, "not from your present session").wantKept(tc.action, tc.kept)
	}
	for _, event := range testkit.Must(s.DB.Audit(t.Context(), fleet.Query{})).Items {
		if slices.Contains([]string{"fleet.pause", "user.add", "rollout.request"}, event.Action) && event.Actor == otherAdmin.Name {
			t.Errorf("a form took effect: %s", event.Message)
		}
	}
}

func TestAWrongPasswordDoesNotLoseTheWayBackToAForm(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.withPassword("ada")
	login := s.anonymous().post("/account/tokens", fields{"name": "laptop"}).follow()
	login = login.submit("/login", fields{"name": "ada", "password": s.secret("a wrong guess")}).want(http.StatusUnauthorized).wantKept("/login", fields{"name": "ada"})
	login.submit("/login", fields{"password": password}).follow().want(http.StatusConflict, "None yet").wantKept("/account/tokens", fields{"name": "laptop"})
}

func TestAFormFromAnotherSiteIsNotHeld(t *testing.T) {
	t.Parallel()
	answer := start(t).anonymous().with("Sec-Fetch-Site", "cross-site").post("/users", fields{"name": "eve"}).want(http.StatusUnauthorized)
	if cookies := answer.headers.Values("Set-Cookie"); len(cookies) > 0 {
		t.Errorf("it got the cookies %q", cookies)
	}
}

func TestBackFindsTheWavesOfARolloutAsTheyWereLastSent(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.workload()
	blank := s.browser(account.Operator).get("/rollouts/new")
	typed := fields{"version": "v1.34.1", "wave.0.clusters": "prod", "wave.0.soak": "30m"}
	one := blank.submit("&wave=1", typed)
	one.reload().wantKept("/rollouts", typed).wantNot("Wave 2")

	typed["wave.0.name"] = "Canary"
	one.submit("/rollouts", typed).follow().want(http.StatusOK, "1 cluster in 1 wave")
	blank.reload().want(http.StatusOK).wantKept("/rollouts", typed).wantNot("Wave 2")
	blank.client.get("/rollouts/new").wantKept("/rollouts", fields{"version": "", "wave.0.clusters": ""})
}
