package web

import (
	"net/http"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/testkit"
)

// makeToken returns a client with a token that this client's token has made, and that token's ID.
func (c client) makeToken(name string) (client, string) {
	made := c.call("POST /account/tokens", object{"name": name}).want(http.StatusCreated)
	return c.bearer(made.at("token")), made.at("id")
}

func TestRevokingATokenRevokesAllThatWereMadeWithIt(t *testing.T) {
	t.Parallel()
	s := start(t)
	root := s.program(account.Operator)
	leaked, leakedID := root.makeToken("leaked")
	sibling, _ := root.makeToken("sibling")
	child, childID := leaked.makeToken("child")
	grandchild, _ := child.makeToken("grandchild")
	root.call("GET /account/tokens", nil).wantJSON(fields{"total": "5", "items.0.name": "grandchild", "items.0.parentId": childID})
	s.browser(account.Operator).get("/account").want(http.StatusOK, "and ends with it")
	page := grandchild.watch("/clusters")
	page.until("Clusters")

	root.call("DELETE /account/tokens/"+leakedID, nil).want(http.StatusNoContent)
	for _, revoked := range []client{leaked, child, grandchild} {
		revoked.call("GET /account", nil).problem(http.StatusUnauthorized, "revoked")
	}
	page.wantClosed(closeSignedOut)
	sibling.call("GET /account/tokens", nil).wantJSON(fields{"total": "2"})
	s.program(account.Admin).call("GET /audit", nil).want(http.StatusOK, "leaked, and 2 tokens made with it: child and grandchild", "grandchild, with the token child")
}

func TestATokenOutlastsTheSessionThatMadeItAndHasOnlyItsOwnersPresentRole(t *testing.T) {
	t.Parallel()
	s := start(t)
	ada := s.user("ada", account.Approver)
	browser := s.withSession(testkit.Must(s.Accounts.SignIn(t.Context(), ada, "192.0.2.1")))
	session := testkit.Must(s.DB.Tokens(t.Context(), ada.ID, account.SessionToken, s.Now()))[0]
	secret, _, err := s.Accounts.CreateToken(t.Context(), ada, session, "laptop", 30)
	testkit.Check(err)
	child, _ := s.bearer(secret).makeToken("child")

	browser.get("/").submit("/logout", nil).want(http.StatusSeeOther)
	s.program(account.Admin).call("PUT /users/"+ada.ID+"/roles", object{"roles": []object{{"role": "viewer"}}}).want(http.StatusOK)
	child.call("GET /account", nil).wantJSON(fields{"role": "viewer"})
}

func TestTheTokensOfAnAccountFromSingleSignOnStopUntilItsOwnerSignsInAgain(t *testing.T) {
	t.Parallel()
	for configured, lasts := range map[time.Duration]time.Duration{0: 7 * 24 * time.Hour, 36 * time.Hour: 36 * time.Hour} {
		f := federate(t)
		f.sso.TokensStopAfter = configured
		f.signIn(person("ada", "staff"))
		laptop, local := f.bearer(testkit.Must(f.Accounts.CreateTokenFor(t.Context(), "ada@example.com", "laptop", 90))), f.program(account.Viewer)

		// Neither use, nor a new token, nor a restart counts as a sign-in.
		f.skew.Store(int64(lasts - time.Hour))
		child, _ := laptop.makeToken("child")
		f.allow(auth.SignInMethods{SSO: f.sso})
		page := child.watch("/clusters")
		page.until("Clusters")
		if stops := testkit.Must(time.Parse(time.RFC3339, child.call("GET /account", nil).at("tokensStopAt"))); stops.Sub(f.Now()).Round(time.Hour) != time.Hour {
			t.Errorf("at %s, they are said to stop at %s", f.Now(), stops)
		}

		f.skew.Store(int64(lasts))
		for _, stopped := range []client{laptop, child} {
			stopped.call("GET /account", nil).problem(http.StatusUnauthorized, "works again once ada@example.com signs in")
		}
		ada := testkit.Must(f.DB.UserNamed(t.Context(), "ada@example.com"))
		f.browser(account.Admin).get("/users/"+ada.ID).want(http.StatusOK, "These tokens have stopped")
		local.makeToken("still works")
		page.wantClosed(closeSignedOut)

		f.signIn(person("ada", "staff")).get("/account").want(http.StatusOK, "Tokens stop in")
		child.call("GET /account", nil).want(http.StatusOK)
	}
}
