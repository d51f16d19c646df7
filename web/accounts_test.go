package web

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/loopback"
	"slipway/internal/testkit"
	"slipway/jobs/accounts"
)

func (s *site) signedIn(name, password string) client {
	s.t.Helper()
	return s.anonymous().post("/login", fields{"name": name, "password": password}).follow().want(http.StatusOK).client
}

func (s *site) bearer(token string) client {
	return s.anonymous().with("Authorization", "Bearer "+token)
}

func TestAnAdminAddsLimitsAndRemovesAUser(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin := s.browser(account.Admin)
	typed := fields{"name": "Ben", "password": s.secret(password), "role": "admin", "selector": " team = shop "}
	refused := admin.get("/users").want(http.StatusOK).wantInert().submit("/users", typed).want(http.StatusUnprocessableEntity, "takes no selector")
	refused.wantKept("/users", fields{"name": "Ben", "password": "", "selector": " team = shop "})
	typed["role"] = "approver"
	page := refused.submit("/users", typed).follow().want(http.StatusOK, "approver for team=shop").wantInert()
	path := strings.TrimPrefix(page.request, "GET ")
	ben := s.signedIn("ben", password)

	admin.post(path+"/roles", fields{"role": "", "selector": "team=shop"}).want(http.StatusUnprocessableEntity, "between 1 and")
	admin.post(path+"/roles", fields{"role": "operator"}).follow().want(http.StatusOK, "The roles are saved")
	ben.get("/rollouts/new").want(http.StatusOK)

	page.submit("/password", fields{"password": s.secret("a second password")}).follow().want(http.StatusOK, "The password is changed")
	ben.get("/").want(http.StatusSeeOther)
	ben = s.signedIn("ben", "a second password")
	page.submit("/remove", nil).follow().want(http.StatusOK).wantNot("Ben")
	ben.get("/").want(http.StatusSeeOther)
	admin.get("/audit?actor=admin").want(http.StatusOK, "Added Ben as approver for team=shop", "from approver for team=shop to operator", "Changed the password of Ben", "Removed Ben")
}

func TestTheLastAdminCanBeNeitherRemovedNorDemoted(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin := s.program(account.Admin)
	path, demotion := "/users/"+admin.call("GET /account", nil).at("id"), object{"roles": []object{{"role": "approver"}}}
	admin.call("DELETE "+path, nil).problem(http.StatusConflict, "the last admin")
	admin.call("PUT "+path+"/roles", demotion).problem(http.StatusConflict, "the last admin")
	admin.call("GET "+path, nil).wantJSON(fields{"role": "admin"})

	admin.call("POST /users", object{"name": "heir", "password": s.secret(password), "roles": []object{{"role": " Admin "}}}).want(http.StatusCreated)
	admin.call("PUT "+path+"/roles", demotion).wantJSON(fields{"role": "approver"})
	admin.call("GET /users", nil).problem(http.StatusForbidden, "admin role")
}

func TestChangingAPasswordTakesThePresentOneAndEndsTheOtherSessions(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.withPassword("ada")
	here, elsewhere := s.signedIn("ada", password), s.signedIn("ada", password)
	page, next := here.get("/account").wantInert(), s.secret("a second password")
	for cause, typed := range map[string]fields{
		"the present password is wrong": {"present": "a guess", "password": next, "again": next},
		"differ":                        {"present": password, "password": next, "again": "a slip"},
		"between 8 and":                 {"present": password, "password": "short", "again": "short"},
	} {
		page.submit("/password", typed).want(http.StatusUnprocessableEntity, cause)
	}
	elsewhere.get("/").want(http.StatusOK)

	page.submit("/password", fields{"present": password, "password": next, "again": next}).follow().want(http.StatusOK, "The password is changed")
	elsewhere.get("/").want(http.StatusSeeOther)
	s.anonymous().post("/login", fields{"name": "ada", "password": password}).want(http.StatusUnauthorized)
	s.signedIn("ada", next)

	admin := s.program(account.Admin)
	admin.call("PUT /users/"+admin.call("GET /account", nil).at("id")+"/password", object{"password": next}).problem(http.StatusForbidden, "takes the present one")
}

func TestGuessesAtThePresentPasswordAreLimited(t *testing.T) {
	t.Parallel()
	s := startWith(t, setting{frozen: true})
	s.withPassword("ada")
	ada := s.bearer(testkit.Must(s.Accounts.CreateTokenFor(t.Context(), "ada", "stolen", 1)))
	guess := object{"present": "a guess", "password": "a second password"}
	for range 10 {
		ada.call("PUT /account/password", guess).problem(http.StatusUnprocessableEntity, "wrong")
	}
	ada.call("PUT /account/password", guess).problem(http.StatusTooManyRequests, "try again")
}

func TestATokenIsShownOnceAndWorksUntilItExpiresOrIsRevoked(t *testing.T) {
	t.Parallel()
	s := start(t)
	viewer := s.browser(account.Viewer)
	create := func(name string) (string, client) {
		token := regexp.MustCompile(`slipway_[0-9a-f]{64}`).FindString(viewer.get("/account").submit("/account/tokens", fields{"name": name, "days": "1"}).want(http.StatusOK).body)
		return token, s.bearer(token)
	}
	token, laptop := create("laptop")
	laptop.call("GET /account", nil).wantJSON(fields{"name": "viewer"})
	id := laptop.call("GET /account/tokens", nil).wantJSON(fields{"total": "1", "items.0.name": "laptop"}).at("items.0.id")
	viewer.get("/account").want(http.StatusOK, "laptop", "expires in 23 h").wantNot(token).submit(id+"/revoke", nil).follow().want(http.StatusOK, "The token is revoked")
	laptop.call("GET /account", nil).problem(http.StatusUnauthorized, "revoked")

	viewer.post("/account/tokens", fields{"name": "old", "days": "3651"}).want(http.StatusUnprocessableEntity, "between 1 and 3650 days").wantNot("slipway_")
	_, pipeline := create("pipeline")
	child := s.bearer(pipeline.call("POST /account/tokens", object{"name": "child", "days": 365}).want(http.StatusCreated).at("token"))
	child.call("GET /account", nil).want(http.StatusOK)
	s.skew.Store(int64(24 * time.Hour))
	pipeline.call("GET /account", nil).problem(http.StatusUnauthorized, "expired on")
	child.call("GET /account", nil).problem(http.StatusUnauthorized, "create a new one")
	if strings.Contains(s.log.String(), token) {
		t.Error("the token is in the log")
	}
}

func TestASecretOfOneKindIsNoTokenOfTheOther(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.bearer(s.browser(account.Viewer).session).call("GET /account", nil).problem(http.StatusUnauthorized, "wrong")
	s.withSession(testkit.Must(s.Accounts.CreateTokenFor(t.Context(), "viewer", "test", 0))).get("/").want(http.StatusSeeOther)
}

func TestOnlyTheirOwnerOrAnAdminEndsSessionsAndTokens(t *testing.T) {
	t.Parallel()
	s := start(t)
	first, second, third, program := s.browser(account.Viewer), s.browser(account.Viewer), s.browser(account.Viewer), s.program(account.Viewer)
	newest := program.call("GET /account/sessions", nil).wantJSON(fields{"total": "3"}).at("items.0.id")
	token, path := program.call("GET /account/tokens", nil).at("items.0.id"), "/users/"+program.call("GET /account", nil).at("id")

	other := s.program(account.Approver)
	other.call("DELETE /account/sessions/"+newest, nil).problem(http.StatusNotFound, "no such session")
	other.call("DELETE /account/tokens/"+token, nil).problem(http.StatusNotFound, "no such token")

	first.get("/account").want(http.StatusOK, "this browser").submit(newest+"/revoke", nil).follow()
	third.get("/").want(http.StatusSeeOther)
	second.get("/").want(http.StatusOK)
	first.get("/account").submit("/sessions/revoke", nil).follow().want(http.StatusOK, "The sessions have ended")
	second.get("/").want(http.StatusSeeOther)

	admin := s.program(account.Admin)
	admin.call("DELETE "+path+"/sessions", nil).want(http.StatusNoContent)
	first.get("/").want(http.StatusSeeOther)
	admin.call("GET "+path+"/tokens", nil).wantJSON(fields{"total": "1"})
	s.browser(account.Admin).get(path).wantNoForm("/tokens").submit(token+"/revoke", nil).follow()
	program.call("GET /account", nil).problem(http.StatusUnauthorized, "revoked")
}

func TestATokenIsNoSecondPersonForItsOwnersRequest(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	first := s.program(account.Approver)
	second := s.bearer(first.call("POST /account/tokens", object{"name": "another"}).at("token"))
	u := first.call("POST /clusters/"+w.id+"/upgrades", object{"version": "v1.34.1"}).want(http.StatusCreated)
	second.call("POST /upgrades/"+u.at("id")+"/approve", object{"planHash": u.at("planHash")}).problem(http.StatusForbidden, "someone else must approve")
}

func TestAnAccountHasOnlySoManyTokens(t *testing.T) {
	t.Parallel()
	viewer := start(t).program(account.Viewer)
	for range accounts.MaxTokens - 1 {
		testkit.Must(viewer.Accounts.CreateTokenFor(t.Context(), "viewer", "many", 1))
	}
	viewer.call("POST /account/tokens", object{"name": "more"}).problem(http.StatusConflict, "revoke some")
}

func TestOnlyTheHostMakesATokenThatNeverExpires(t *testing.T) {
	t.Parallel()
	viewer := start(t).browser(account.Viewer)
	for _, days := range []string{"", "0", "-1"} {
		viewer.post("/account/tokens", fields{"name": "for ever", "days": days}).want(http.StatusUnprocessableEntity, "between 1 and").wantNot("slipway_")
	}
}

// lateBody does something before it yields its first byte.
type lateBody struct {
	io.Reader
	first func()
}

func (b lateBody) Read(p []byte) (int, error) { b.first(); return b.Reader.Read(p) }

func TestARequestWhoseBodyComesLateHasTheRoleOfThatMoment(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.user("heir", account.Admin)
	admin, id := s.program(account.Admin), s.user("admin", account.Admin).ID
	demote := sync.OnceFunc(func() {
		testkit.Must(s.Accounts.SetGrants(t.Context(), accounts.Host, id, []account.Grant{fleetViewer}))
	})
	body := lateBody{strings.NewReader(`{"roles": [{"role": "admin"}]}`), demote}
	request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodPut, s.url+"/api/v1/users/"+id+"/roles", body))
	// With this, the body waits until the server has admitted the request and asks for it.
	request.Header = admin.with("Content-Type", "application/json").with("Expect", "100-continue").header
	response, err := (&http.Transport{Proxy: loopback.Proxy(nil), DisableKeepAlives: true, ExpectContinueTimeout: waitTimeout}).RoundTrip(request)
	testkit.Check(err)
	defer response.Body.Close()
	admin.read("the late request", response).problem(http.StatusForbidden, "admin role")
	admin.call("GET /account", nil).wantJSON(fields{"role": "viewer"})
}

func TestWhatIsUnderWayWhenAPasswordIsResetLeavesNoWayBackIn(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	s.withPassword("ada")
	proof := testkit.Must(s.Accounts.Authenticate(ctx, "ada", password, "127.0.0.1", ""))
	ada, session, err := s.Accounts.BySession(ctx, testkit.Must(s.Accounts.SignInWith(ctx, proof, "127.0.0.1")))
	testkit.Check(err)
	testkit.Check(s.Accounts.ResetPassword(ctx, accounts.Host, ada.ID, password)) // the same one, so that ChangePassword gets as far as its write

	_, signIn := s.Accounts.SignInWith(ctx, proof, "127.0.0.1")
	_, _, token := s.Accounts.CreateToken(ctx, ada, session, "parting gift", 30)
	_, change := s.Accounts.ChangePassword(ctx, ada, session, password, "a second password")
	for what, err := range map[string]error{"a sign-in": signIn, "a new token": token, "a new password": change} {
		if fault.CodeOf(err) != fault.Unauthenticated {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func TestEndingAnAccountsSessionsEndsNobodyElses(t *testing.T) {
	t.Parallel()
	s := start(t)
	other, viewer := s.browser(account.Operator), s.program(account.Viewer)
	viewer.call("GET /account/sessions", nil).wantJSON(fields{"total": "0"})
	viewer.call("DELETE /account/sessions", nil).want(http.StatusNoContent)
	other.get("/").want(http.StatusOK)
}

func TestASetupLinkThatIsUsedTwiceAtOnceMakesOneAdmin(t *testing.T) {
	t.Parallel()
	s := start(t)
	token := testkit.Must(s.Accounts.SetupToken(t.Context()))
	var both sync.WaitGroup
	for _, name := range []string{"ada", "eve"} {
		both.Go(func() { s.anonymous().post("/setup", fields{"token": token, "name": name, "password": password}) })
	}
	both.Wait()
	s.program(account.Viewer).call("GET /audit?action=user.add", nil).wantJSON(fields{"total": "1"})
}
