package web

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"slipway/internal/account"
	"slipway/internal/testkit"
)

func TestAnOldSetupLinkStaysDeadWhenTheProviderDemotesTheLastAdmin(t *testing.T) {
	t.Parallel()
	f := federate(t)
	token := testkit.Must(f.Accounts.SetupToken(t.Context()))
	f.signIn(person("ada", "platform"))
	f.signIn(person("ada", "staff"))
	f.anonymous().post("/setup", fields{"token": token, "name": "eve", "password": password}).want(http.StatusForbidden, "not valid")
}

func TestAnIDTokenForAnotherClientOrForNobodySignsNobodyIn(t *testing.T) {
	t.Parallel()
	var f federated
	f = federate(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			testkit.Check(r.ParseForm())
			r.Form.Set("client_id", f.provider.ClientID)
			next.ServeHTTP(w, r)
		})
	})
	nobody := person("ada", "platform")
	nobody.Subject = ""
	f.begin(nobody, "/").finish().wantRefusedSignIn(http.StatusUnauthorized, "not for this sign-in")

	f.sso.ClientID = "another"
	f.begin(person("ada", "platform"), "/").finish().wantRefusedSignIn(http.StatusUnauthorized, "audience")
}

func TestAnEmailThatIsNotVerifiedNamesNoAccount(t *testing.T) {
	t.Parallel()
	info := testkit.Must(json.Marshal(object{"sub": "id-of-eve", "groups": "staff", "email_verified": false, "preferred_username": "just-eve"}))
	f := federate(t, answering(mockoidc.UserinfoEndpoint, info))
	f.signIn(&mockoidc.MockUser{Subject: "id-of-eve", Email: "boss@example.com"}).get("/account").want(http.StatusOK, "just-eve").wantNot("boss@")
}

func TestOneSubjectAtTwoProvidersIsTwoPeople(t *testing.T) {
	t.Parallel()
	id := func() string {
		f := federate(t)
		f.signIn(person("ada", "staff"))
		return testkit.Must(f.DB.UserNamed(t.Context(), "ada@example.com")).ID
	}
	if first, second := id(), id(); first == second {
		t.Errorf("both have the ID %s", first)
	}
}

func TestTheCookieOfAnAttemptIsUsedOnceAndLeadsNowhereElse(t *testing.T) {
	t.Parallel()
	f := federate(t)
	a := f.begin(person("ada", "staff"), "/clusters")
	cookie := a.header.Get("Cookie")
	a.client = a.with("Cookie", strings.Replace(cookie, url.QueryEscape("/clusters"), url.QueryEscape("//elsewhere"), 1))
	back := a.finish().want(http.StatusSeeOther)
	if got := back.headers.Get("Location"); got != "/" {
		t.Errorf("it led to %s", got)
	}
	if first := (&http.Response{Header: back.headers}).Cookies()[0]; !strings.HasPrefix(cookie, first.Name+"=") || first.MaxAge >= 0 {
		t.Errorf("the attempt's cookie is not removed: %v", back.headers)
	}
}

func TestAnAccountFromTheProviderHasNoPasswordToChange(t *testing.T) {
	t.Parallel()
	f := federate(t)
	typed := fields{"present": "a guess", "password": password, "again": password}
	f.signIn(person("ada", "staff")).post("/account/password", typed).want(http.StatusConflict, "no password here")
	f.program(account.Admin).call("GET /audit?action=user.password", nil).wantJSON(fields{"total": "0"})
}
