//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/oauth2-proxy/mockoidc"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
	"slipway/internal/sandbox"
	"slipway/internal/testkit"
)

// provider is an OpenID Connect provider on loopback.
type provider struct {
	*mockoidc.MockOIDC
	t     *testing.T
	asked atomic.Pointer[url.Values] // by the last browser that came
}

func startProvider(t *testing.T) *provider {
	p := &provider{MockOIDC: testkit.Must(mockoidc.NewServer(nil)), t: t}
	p.ClientID = "slipway"
	must(t, p.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == mockoidc.AuthorizationEndpoint {
				p.asked.Store(new(r.URL.Query()))
			}
			next.ServeHTTP(w, r)
		})
	}))
	must(t, p.Start(testkit.Must(net.Listen("tcp", "127.0.0.1:0")), nil))
	t.Cleanup(func() { must(t, p.Server.Close()) })
	return p
}

// signIn opens a page, and goes through the provider as NAME@example.com.
func (p *provider) signIn(b browser.Browser, page, name string, groups ...string) {
	p.t.Helper()
	p.QueueUser(&mockoidc.MockUser{Subject: "id-of-" + name, Email: name + "@example.com", EmailVerified: true, Groups: groups})
	b.Open(page)
	b.Follow("#sso")
}

// requirePKCE checks the last sign-in. The provider itself refuses a verifier that does not fit the challenge.
func (p *provider) requirePKCE(redirectURI string) {
	p.t.Helper()
	if asked := *p.asked.Load(); asked.Get("code_challenge_method") != "S256" || asked.Get("code_challenge") == "" || asked.Get("redirect_uri") != redirectURI {
		p.t.Errorf("the browser asked for %v, want PKCE and a return to %s", asked, redirectURI)
	}
}

// serveWithoutPasswords starts a Slipway that only the provider lets people into.
func (p *provider) serveWithoutPasswords() *binary.Server {
	config := filepath.Join(p.t.TempDir(), "slipway.yaml")
	must(p.t, os.WriteFile(config, fmt.Appendf(nil, `
localSignIn: false
oidc:
  name: Example ID
  issuer: %s
  clientId: slipway
  clientSecret: %q
  roles: [{group: platform, role: admin}, {group: retail, role: viewer, selector: team=retail}]
`, p.Issuer(), p.ClientSecret), 0o600))
	slipway := binary.New(p.t)
	slipway.Env = append(slipway.Env, binary.NoAWS(p.t)...)
	return slipway.Start("serve", "--listen", "127.0.0.1:0", "--config", config)
}

func sendKeys(selector, text string) chromedp.Action[chromedp.Void] {
	return chromedp.SendKeys(chromedp.CSS(selector), text)
}

// createToken uses the account's page.
func createToken(b browser.Browser, page string) string {
	b.T.Helper()
	b.Open(page)
	b.Do(sendKeys(`form[action="/account/tokens"] [name=name]`, "laptop"))
	b.Follow(`form[action="/account/tokens"] button`)
	return b.Text("#new-token pre")
}

// requireListed takes all the names that the page's list must have now.
func requireListed(b browser.Browser, want ...string) {
	b.T.Helper()
	b.Sees("#list")
	if got := browser.Evaluate[[]string](b, `[...document.querySelectorAll("#list a.name")].map((a) => a.innerText)`); !slices.Equal(got, want) {
		b.T.Errorf("the page lists %q, want %q", got, want)
	}
}

func TestWithLocalSignInOffOnlyAMappedGroupOfTheProviderGetsIn(t *testing.T) {
	t.Parallel()
	provider := startProvider(t)
	server := provider.serveWithoutPasswords()
	b := browser.New(t)
	b.Open(server.URL)
	b.Reads("#sso", "Sign in with Example ID")
	if browser.Evaluate[bool](b, `Boolean(document.querySelector('form[action="/login"], [type=password]'))`) {
		t.Error("the page asks for a password")
	}

	provider.signIn(b, server.URL, "eve", "choir")
	b.Reads("main", "eve@example.com is in no group that has a role here: ask an admin")
	b.Reads("main", "named choir")
	b.Open(server.URL + "/clusters")
	b.Sees("#sso")

	provider.signIn(b, server.URL+"/users", "ada", "platform")
	provider.requirePKCE(server.URL + "/login/oidc/callback")
	requireListed(b, "ada@example.com")
}

func TestAPersonLimitedByLabelSeesOnlyTheirClustersLive(t *testing.T) {
	t.Parallel()
	simulation := testkit.Must(sandbox.Start(time.Second))
	t.Cleanup(simulation.Close)
	provider := startProvider(t)
	server := provider.serveWithoutPasswords()
	ada, ben := browser.New(t), browser.New(t)
	provider.signIn(ada, server.URL, "ada", "platform")
	admin := binary.Program{T: t, URL: server.URL + "/api/v1", Token: createToken(ada, server.URL+"/account")}
	add := func(name, team string) string {
		return binary.Call[struct{ ID string }](admin, http.StatusCreated, "POST /clusters", encode(map[string]any{
			"name": name, "labels": map[string]string{"team": team}, "kubeconfig": string(simulation.AddStandalone(name, oldVersion, 1).Kubeconfig()),
		})).ID
	}
	ledger, shop := add("ledger", "finance"), add("shop", "retail")

	provider.signIn(ben, server.URL+"/clusters", "ben", "retail")
	requireListed(ben, "shop")
	ben.Sees(".if-live")
	browser.Evaluate[bool](ben, "window.neverReloaded = true")

	// The rendering that brings the second would have brought the first.
	add("payroll", "finance")
	ben.Sees("#cluster-" + add("till", "retail"))
	requireListed(ben, "shop", "till")
	binary.Call[struct{}](admin, http.StatusNoContent, "DELETE /clusters/"+shop, "")
	ben.Await(fmt.Sprintf("window.neverReloaded && !document.getElementById(%q)", "cluster-"+shop))
	requireListed(ben, "till")
	ada.Open(server.URL + "/clusters")
	requireListed(ada, "ledger", "payroll", "till")

	for _, page := range []string{"/", "/clusters/" + ledger, "/warnings", "/audit"} {
		ben.Open(server.URL + page)
		if browser.Evaluate[bool](ben, `/ledger|payroll/.test(document.documentElement.outerHTML)`) {
			t.Errorf("%s names a cluster of another team:\n%s", page, ben.Text("body"))
		}
	}
	ben.Reads("#list", "till")
}
