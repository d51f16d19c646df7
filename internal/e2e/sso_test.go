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
func (p *provider) signIn(b browser, page, name string, groups ...string) {
	p.t.Helper()
	p.QueueUser(&mockoidc.MockUser{Subject: "id-of-" + name, Email: name + "@example.com", EmailVerified: true, Groups: groups})
	b.open(page)
	b.follow("#sso")
}

// requirePKCE checks the last sign-in. The provider itself refuses a verifier that does not fit the challenge.
func (p *provider) requirePKCE(redirectURI string) {
	p.t.Helper()
	if asked := *p.asked.Load(); asked.Get("code_challenge_method") != "S256" || asked.Get("code_challenge") == "" || asked.Get("redirect_uri") != redirectURI {
		p.t.Errorf("the browser asked for %v, want PKCE and a return to %s", asked, redirectURI)
	}
}

// serveWithoutPasswords starts a Slipway that only the provider lets people into.
func (p *provider) serveWithoutPasswords() *server {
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
	slipway := newBinary(p.t)
	slipway.env = append(slipway.env, noAWS(p.t)...)
	return slipway.start("serve", "--listen", "127.0.0.1:0", "--config", config)
}

func sendKeys(selector, text string) chromedp.Action[chromedp.Void] {
	return chromedp.SendKeys(chromedp.CSS(selector), text)
}

// createToken uses the account's page.
func (b browser) createToken(page string) string {
	b.t.Helper()
	b.open(page)
	b.do(sendKeys(`form[action="/account/tokens"] [name=name]`, "laptop"))
	b.follow(`form[action="/account/tokens"] button`)
	return b.text("#new-token pre")
}

// requireListed takes all the names that the page's list must have now.
func (b browser) requireListed(want ...string) {
	b.t.Helper()
	b.sees("#list")
	if got := evaluate[[]string](b, `[...document.querySelectorAll("#list a.name")].map((a) => a.innerText)`); !slices.Equal(got, want) {
		b.t.Errorf("the page lists %q, want %q", got, want)
	}
}

func TestWithLocalSignInOffOnlyAMappedGroupOfTheProviderGetsIn(t *testing.T) {
	t.Parallel()
	provider := startProvider(t)
	server := provider.serveWithoutPasswords()
	b := newBrowser(t)
	b.open(server.url)
	b.reads("#sso", "Sign in with Example ID")
	if evaluate[bool](b, `Boolean(document.querySelector('form[action="/login"], [type=password]'))`) {
		t.Error("the page asks for a password")
	}

	provider.signIn(b, server.url, "eve", "choir")
	b.reads("main", "eve@example.com is in no group that has a role here: ask an admin")
	b.reads("main", "named choir")
	b.open(server.url + "/clusters")
	b.sees("#sso")

	provider.signIn(b, server.url+"/users", "ada", "platform")
	provider.requirePKCE(server.url + "/login/oidc/callback")
	b.requireListed("ada@example.com")
}

func TestAPersonLimitedByLabelSeesOnlyTheirClustersLive(t *testing.T) {
	t.Parallel()
	simulation := testkit.Must(sandbox.Start(time.Second))
	t.Cleanup(simulation.Close)
	provider := startProvider(t)
	server := provider.serveWithoutPasswords()
	ada, ben := newBrowser(t), newBrowser(t)
	provider.signIn(ada, server.url, "ada", "platform")
	admin := program{t, server.url + "/api/v1", ada.createToken(server.url + "/account")}
	add := func(name, team string) string {
		return call[struct{ ID string }](admin, http.StatusCreated, "POST /clusters", encode(map[string]any{
			"name": name, "labels": map[string]string{"team": team}, "kubeconfig": string(simulation.AddStandalone(name, oldVersion, 1).Kubeconfig()),
		})).ID
	}
	ledger, shop := add("ledger", "finance"), add("shop", "retail")

	provider.signIn(ben, server.url+"/clusters", "ben", "retail")
	ben.requireListed("shop")
	ben.sees(".if-live")
	evaluate[bool](ben, "window.neverReloaded = true")

	// The rendering that brings the second would have brought the first.
	add("payroll", "finance")
	ben.sees("#cluster-" + add("till", "retail"))
	ben.requireListed("shop", "till")
	call[struct{}](admin, http.StatusNoContent, "DELETE /clusters/"+shop, "")
	ben.await(fmt.Sprintf("window.neverReloaded && !document.getElementById(%q)", "cluster-"+shop))
	ben.requireListed("till")
	ada.open(server.url + "/clusters")
	ada.requireListed("ledger", "payroll", "till")

	for _, page := range []string{"/", "/clusters/" + ledger, "/warnings", "/audit"} {
		ben.open(server.url + page)
		if evaluate[bool](ben, `/ledger|payroll/.test(document.documentElement.outerHTML)`) {
			t.Errorf("%s names a cluster of another team:\n%s", page, ben.text("body"))
		}
	}
	ben.reads("#list", "till")
}
