package web

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

// claimed is a person with just these claims in their ID token, whatever the scopes.
type claimed struct {
	subject string
	claims  object
}

func (c claimed) ID() string { return c.subject }

func (c claimed) Userinfo([]string) ([]byte, error) { return json.Marshal(object{"sub": c.subject}) }

func (c claimed) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	var all jwt.MapClaims
	testkit.Check(json.Unmarshal(testkit.Must(json.Marshal(base)), &all))
	maps.Copy(all, jwt.MapClaims(c.claims))
	return all, nil
}

// listing has the provider name these scopes in its discovery document.
func listing(scopes []string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != mockoidc.DiscoveryEndpoint {
				next.ServeHTTP(w, r)
				return
			}
			var document object
			usual := httptest.NewRecorder()
			next.ServeHTTP(usual, r)
			testkit.Check(json.Unmarshal(usual.Body.Bytes(), &document))
			document["scopes_supported"] = scopes
			w.Header().Set("Content-Type", "application/json")
			testkit.Check(json.NewEncoder(w).Encode(document))
		})
	}
}

func TestByDefaultOnlyScopesThatTheProviderListsAreAskedFor(t *testing.T) {
	t.Parallel()
	google := []string{"openid", "email", "profile"}
	for name, tc := range map[string]struct {
		listed, configured []string
		want               string
	}{
		"Google":              {listed: google, want: "openid profile email"},
		"Keycloak":            {listed: []string{"openid", "offline_access", "roles", "profile", "email", "microprofile-jwt"}, want: "openid profile email"},
		"Okta":                {listed: []string{"openid", "email", "profile", "address", "phone", "offline_access", "groups"}, want: "openid profile email groups"},
		"only openid":         {listed: []string{"openid"}, want: "openid"},
		"no list":             {want: "openid profile email"},
		"those of the config": {listed: google, configured: []string{"openid", "groups"}, want: "openid groups"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := federate(t, listing(tc.listed))
			f.sso.Scopes = tc.configured
			a := f.begin(claimed{"ada", object{"groups": []string{"staff"}}}, "/")
			if got := a.asked.Get("scope"); got != tc.want {
				t.Errorf("it asked for %q, want %q", got, tc.want)
			}
			a.finish().want(http.StatusSeeOther)

			a.answer = url.Values{"state": a.answer["state"], "error": {"invalid_scope"}}
			a.finish().wantRefusedSignIn(http.StatusUnauthorized, "refused the scopes \""+tc.want+"\"")
		})
	}
}

func TestAGoogleAccountGetsARoleOnlyByItsWorkspaceOrItsEmail(t *testing.T) {
	t.Parallel()
	f := federate(t, listing([]string{"openid", "email", "profile"}))
	byEmail := account.RoleMapping{Email: "ada@example.com", Grant: account.Grant{Role: account.Approver, Selector: selector.Everything}}
	f.sso.Roles = []account.RoleMapping{byEmail, {Domain: "example.com", Grant: account.Grant{Role: account.Viewer, Selector: selector.Everything}}}
	for _, outsider := range []object{
		{"email": "eve@gmail.com", "email_verified": true},
		{"email": "eve@example.com", "email_verified": true},
		{"email": "eve@example.org", "email_verified": true, "hd": "example.org"},
		{"email": "ada@example.com", "email_verified": false},
		{"email": "ada@example.com"},
	} {
		f.begin(claimed{"eve", outsider}, "/").finish().wantRefusedSignIn(http.StatusForbidden, "has no role here")
	}
	f.program(account.Admin).call("GET /users?q=@", nil).wantJSON(fields{"total": "0"})

	for name, role := range map[string]string{"ada": "approver", "ben": "viewer"} {
		f.signIn(claimed{name, object{"email": name + "@example.com", "email_verified": true, "hd": "example.com"}})
		f.allow(auth.SignInMethods{SSO: f.sso})
		f.program(account.Admin).call("GET /users?q="+name+"@", nil).wantJSON(fields{"items.0.role": role, "items.0.domain": "example.com"})
	}
	f.sso.Roles = f.sso.Roles[1:]
	f.allow(auth.SignInMethods{SSO: f.sso})
	f.program(account.Admin).call("GET /users?q=ada@", nil).wantJSON(fields{"items.0.role": "viewer"})
}

func TestEntrasOverflowOfGroupsIsExplainedAndNeitherStripsNorRenewsARole(t *testing.T) {
	t.Parallel()
	f := federate(t)
	browser := f.signIn(claimed{"ada", object{"groups": []string{"platform"}}})
	laptop := f.bearer(testkit.Must(f.Accounts.CreateTokenFor(t.Context(), "ada", "laptop", 90)))
	stops := laptop.call("GET /account", nil).at("tokensStopAt")

	f.skew.Store(int64(time.Hour))
	distributed := object{"_claim_names": object{"groups": "src1"}, "_claim_sources": object{"src1": object{"endpoint": f.provider.Issuer() + "/never-called"}}}
	for _, overflow := range []object{distributed, {"hasgroups": true}} {
		for _, subject := range []string{"ada", "newcomer"} {
			f.begin(claimed{subject, overflow}, "/").finish().wantRefusedSignIn(http.StatusForbidden, "left out your groups, as Microsoft Entra does")
		}
	}
	laptop.call("GET /account", nil).wantJSON(fields{"role": "admin", "groups.0": "platform", "tokensStopAt": stops})
	laptop.call("GET /users", nil).wantJSON(fields{"total": "1"})
	browser.get("/users").want(http.StatusOK)

	// With app roles, the groups do not matter, and someone who has lost their app role loses their role here.
	f.sso.GroupsClaim = "roles"
	f.begin(claimed{"ada", distributed}, "/").finish().wantRefusedSignIn(http.StatusForbidden, "no groups in the claim")
	laptop.call("GET /account", nil).problem(http.StatusUnauthorized, "no longer has a role")
}
