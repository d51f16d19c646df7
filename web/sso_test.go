package web

import (
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fault"
	"slipway/internal/loopback"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

// federated is a site whose identity provider is on loopback.
type federated struct {
	*site
	provider *mockoidc.MockOIDC
	sso      *auth.SSO
}

var groupRoles = []account.RoleMapping{
	{Group: "platform", Grant: account.Grant{Role: account.Admin, Selector: selector.Everything}},
	{Group: "staff", Grant: account.Grant{Role: account.Viewer, Selector: selector.Everything}},
	{Group: "shop", Grant: account.Grant{Role: account.Approver, Selector: "team=shop"}},
}

func federate(t *testing.T, middleware ...func(http.Handler) http.Handler) federated {
	provider := testkit.Must(mockoidc.NewServer(nil))
	for _, each := range middleware {
		testkit.Check(provider.AddMiddleware(each))
	}
	testkit.Check(provider.Start(testkit.Must(net.Listen("tcp", "127.0.0.1:0")), nil))
	t.Cleanup(func() { testkit.Check(provider.Shutdown()) })
	s := start(t)
	sso := &auth.SSO{Name: "Acme", Roles: groupRoles, Provider: &auth.Provider{
		Issuer: provider.Issuer(), ClientID: provider.ClientID, ClientSecret: s.secret(provider.ClientSecret),
		RedirectURL: s.url + handlers.SSOReturnPath, GroupsClaim: "groups",
	}}
	s.allow(auth.SignInMethods{SSO: sso})
	return federated{s, provider, sso}
}

func (s *site) allow(methods auth.SignInMethods) {
	testkit.Check(s.Accounts.SetSignInMethods(s.t.Context(), methods))
}

func person(name string, groups ...string) *mockoidc.MockUser {
	return &mockoidc.MockUser{Subject: "id-of-" + name, Email: name + "@example.com", EmailVerified: true, Groups: groups}
}

// attempt is a browser on its way back from the provider.
type attempt struct {
	client
	asked, answer url.Values
}

func (f federated) begin(who mockoidc.User, next string, meddle ...func(url.Values)) attempt {
	f.t.Helper()
	f.provider.QueueUser(who)
	sent := f.anonymous().get(handlers.SSOPath + "?next=" + url.QueryEscape(next)).want(http.StatusSeeOther)
	location := testkit.Must(url.Parse(sent.headers.Get("Location")))
	asked := location.Query()
	for _, change := range meddle {
		change(asked)
	}
	location.RawQuery = asked.Encode()
	response, err := (&http.Transport{Proxy: loopback.Proxy(nil), DisableKeepAlives: true}).RoundTrip(testkit.Must(http.NewRequestWithContext(f.t.Context(), http.MethodGet, location.String(), nil)))
	testkit.Check(err)
	defer response.Body.Close()
	return attempt{f.anonymous().with("Cookie", sent.cookie().Name+"="+sent.cookie().Value), asked, testkit.Must(response.Location()).Query()}
}

func (a attempt) finish() reply {
	a.t.Helper()
	return a.get(handlers.SSOReturnPath + "?" + a.answer.Encode())
}

// session returns the secret of the session that a reply begins, or "".
func (r reply) session() string {
	for _, cookie := range (&http.Response{Header: r.headers}).Cookies() {
		if cookie.Name == handlers.SessionCookie {
			return cookie.Value
		}
	}
	return ""
}

func (f federated) signIn(who mockoidc.User) client {
	f.t.Helper()
	return f.withSession(f.begin(who, "/").finish().want(http.StatusSeeOther).session())
}

func (r reply) wantRefusedSignIn(status int, cause string) {
	r.client.t.Helper()
	if r.want(status, cause, "Sign in with Acme").session() != "" {
		r.client.t.Error("it began a session")
	}
}

func TestSingleSignOnUsesPKCEAndLeadsToThePageThatWasAskedFor(t *testing.T) {
	t.Parallel()
	f := federate(t)
	f.anonymous().get("/clusters").follow().want(http.StatusOK, "Sign in with Acme", "Password")
	for next, want := range map[string]string{"/clusters?q=a b": "/", "/clusters?q=env=prod": "/clusters?q=env=prod", "//elsewhere": "/"} {
		a := f.begin(person("o'hara", "staff", "shop", "choir"), next)
		if a.asked.Get("code_challenge_method") != "S256" || a.asked.Get("code_challenge") == "" || a.asked.Get("nonce") == "" {
			t.Errorf("it asked for %v", a.asked)
		}
		back := a.finish().want(http.StatusSeeOther)
		if got := back.headers.Get("Location"); got != want {
			t.Errorf("asked for %s, it led to %s", next, got)
		}
		f.withSession(back.session()).get("/account").want(http.StatusOK, "o_hara@example.com", "approver for team=shop", "viewer", "choir", "Single sign-on")
	}
	f.program(account.Admin).call("GET /users?q=hara", nil).wantJSON(fields{"total": "1", "items.0.issuer": f.provider.Issuer()})
}

func TestAnAnswerThatIsNotForThisAttemptSignsNobodyIn(t *testing.T) {
	t.Parallel()
	f := federate(t)
	ada := person("ada", "platform")

	mine, theirs := f.begin(ada, "/"), f.begin(ada, "/")
	attempt{client: f.anonymous(), answer: theirs.answer}.finish().wantRefusedSignIn(http.StatusUnauthorized, "did not begin in this browser")
	attempt{client: mine.client, answer: theirs.answer}.finish().wantRefusedSignIn(http.StatusUnauthorized, "start again at "+f.url)
	noCookie := url.Values{"state": {auth.HashToken("state ")}, "code": {"any"}}
	attempt{client: f.anonymous(), answer: noCookie}.finish().wantRefusedSignIn(http.StatusUnauthorized, "did not begin in this browser")

	mine.answer.Set("code", theirs.answer.Get("code")) // only the verifier gives this one away
	mine.finish().wantRefusedSignIn(http.StatusUnauthorized, "would not complete the sign-in (invalid_grant)")
	f.begin(ada, "/", func(asked url.Values) { asked.Set("nonce", "another") }).finish().wantRefusedSignIn(http.StatusUnauthorized, "not for this sign-in")

	used := f.begin(ada, "/")
	used.finish().want(http.StatusSeeOther)
	used.finish().wantRefusedSignIn(http.StatusUnauthorized, "would not complete")

	denied := f.begin(ada, "/")
	denied.answer = url.Values{"state": denied.answer["state"], "error": {"access_denied"}, "error_description": {"<b>not assigned</b>"}}
	denied.finish().wantRefusedSignIn(http.StatusUnauthorized, "refused the sign-in: <b>not assigned</b>")
}

func TestAProviderThatIsSetUpWronglyGetsOneLineThatSaysWhatToDo(t *testing.T) {
	t.Parallel()
	for cause, breakIt := range map[string]func(federated){
		"check oidc.clientId and the client's secret": func(f federated) { f.sso.ClientSecret = f.secret("a-secret-that-is-wrong") },
		"has expired: sign in again":                  func(f federated) { f.provider.FastForward(-time.Hour) },
		"token is not valid":                          func(f federated) { f.provider.Keypair = testkit.Must(mockoidc.RandomKeypair(2048)) },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			keys := testkit.Must(testkit.Must(mockoidc.DefaultKeypair()).JWKS())
			f := federate(t, answering(mockoidc.JWKSEndpoint, keys))
			breakIt(f)
			f.begin(person("ada", "platform"), "/").finish().wantRefusedSignIn(http.StatusUnauthorized, cause)
		})
	}
	for suffix, cause := range map[string]string{"/": "set oidc.issuer to exactly that", "/realm": "that oidc.issuer is its issuer URL"} {
		f := federate(t)
		f.sso.Issuer += suffix
		if page := f.anonymous().get(handlers.SSOPath); page.status < 400 {
			t.Errorf("with the issuer %s, the status is %d", f.sso.Issuer, page.status)
		} else {
			page.wantRefusedSignIn(page.status, cause)
		}
	}
}

// answering stands in for one of the provider's endpoints.
func answering(path string, body []byte) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != path {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(body)
		})
	}
}

func TestGroupsThatATokenLacksComeFromUserInfoOfTheSameSubject(t *testing.T) {
	t.Parallel()
	info := testkit.Must(json.Marshal(object{"sub": "id-of-ada", "groups": "platform", "email": "other@example.com"}))
	f := federate(t, answering(mockoidc.UserinfoEndpoint, info))
	f.signIn(person("ada")).get("/users").want(http.StatusOK, "ada@example.com")
	f.begin(person("ben"), "/").finish().wantRefusedSignIn(http.StatusServiceUnavailable, "oidc.groupsClaim")
}

func TestRolesFollowGroupsAndTheConfigEvenForTokens(t *testing.T) {
	t.Parallel()
	f := federate(t)
	f.begin(person("eve", "Platform", "choir"), "/").finish().wantRefusedSignIn(http.StatusForbidden, "is in no group that has a role here")
	f.program(account.Admin).call("GET /users?q=eve", nil).wantJSON(fields{"total": "0"})

	browser := f.signIn(person("ada", "platform"))
	ada := testkit.Must(f.DB.UserNamed(t.Context(), "ada@example.com"))
	program := f.anonymous().with("Authorization", "Bearer "+testkit.Must(f.Accounts.CreateTokenFor(t.Context(), ada.Name, "laptop", 90)))
	program.call("GET /account", nil).wantJSON(fields{"role": "admin"})
	program.call("POST /account/tokens", object{"name": "long", "days": 91}).problem(http.StatusUnprocessableEntity, "between 1 and 90 days")
	program.call("PUT /users/"+ada.ID+"/roles", object{"roles": []object{{"role": "viewer"}}}).problem(http.StatusConflict, "follow their groups")
	f.program(account.Admin).call("PUT /users/"+ada.ID+"/password", object{"password": password}).problem(http.StatusConflict, "no password here")
	f.anonymous().post("/login", fields{"name": ada.Name, "password": ""}).want(http.StatusUnauthorized)
	if _, err := f.Accounts.CreateTokenFor(t.Context(), ada.Name, "for ever", 0); fault.CodeOf(err) != fault.Invalid {
		t.Errorf("a token that never expires: %v", err)
	}

	renamed := person("ada", "staff")
	renamed.Email = "lovelace@example.com"
	f.signIn(renamed)
	program.call("GET /account", nil).wantJSON(fields{"role": "viewer", "id": ada.ID, "name": ada.Name})

	configured := f.sso
	for _, sso := range []*auth.SSO{nil, {Provider: configured.Provider}, {Provider: &auth.Provider{Issuer: "another"}, Roles: groupRoles}} {
		f.allow(auth.SignInMethods{SSO: sso})
		program.call("GET /account", nil).problem(http.StatusUnauthorized, "no longer has a role")
		f.allow(auth.SignInMethods{SSO: configured})
		program.call("GET /account", nil).wantJSON(fields{"role": "viewer"})
	}

	f.begin(person("ada", "alumni"), "/").finish().wantRefusedSignIn(http.StatusForbidden, "named alumni")
	program.call("GET /account", nil).problem(http.StatusUnauthorized, "no longer has a role")
	browser.get("/").want(http.StatusSeeOther)
	f.program(account.Admin).call("GET /audit?action=user.grant", nil).want(http.StatusOK, "from admin to viewer", "from viewer to no role")
}

func TestANameAtTheProviderTakesNoOtherAccount(t *testing.T) {
	t.Parallel()
	f := federate(t)
	f.user("root@example.com", account.Admin)
	f.begin(person("ROOT", "staff"), "/").finish().wantRefusedSignIn(http.StatusConflict, "another account already has the name")
}

func TestWithLocalSignInOffNoPasswordOrOldSessionWorks(t *testing.T) {
	t.Parallel()
	f := federate(t)
	f.withPassword("ada")
	before, program := f.browser(account.Viewer), f.program(account.Viewer)
	f.allow(auth.SignInMethods{SSO: f.sso, NoPasswords: true})

	if form := f.anonymous().get("/login").want(http.StatusOK, "Sign in with Acme"); strings.Contains(form.body, "password") {
		t.Error("the page asks for a password")
	}
	f.anonymous().post("/login", fields{"name": "ada", "password": password}).wantRefusedSignIn(http.StatusForbidden, "turned off")
	if token := testkit.Must(f.Accounts.SetupToken(t.Context())); token != "" {
		t.Error("there is a link that creates a local admin")
	}
	before.get("/").want(http.StatusSeeOther)
	program.call("GET /clusters", nil).want(http.StatusOK)
	f.signIn(person("ben", "staff")).get("/").want(http.StatusOK)
}

func TestFailedSingleSignOnsAreLimited(t *testing.T) {
	t.Parallel()
	f := federate(t)
	for range 100 {
		if f.anonymous().get(handlers.SSOReturnPath).status == http.StatusTooManyRequests {
			return
		}
	}
	t.Error("100 were let through")
}
