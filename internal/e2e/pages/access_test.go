//go:build e2e

package pages

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
	"slipway/internal/testkit"
)

func TestAnAccountsPageSaysWhenAndWithWhatItsTokensEnd(t *testing.T) {
	t.Parallel()
	provider := testkit.Must(mockoidc.NewServer(nil))
	testkit.Check(provider.Start(testkit.Must(net.Listen("tcp", "127.0.0.1:0")), nil))
	t.Cleanup(func() { testkit.Check(provider.Server.Close()) })
	config := filepath.Join(t.TempDir(), "slipway.yaml")
	testkit.Check(os.WriteFile(config, fmt.Appendf(nil, "oidc: {issuer: %q, clientId: %q, clientSecret: %q, tokensStopAfter: 4d, roles: [{email: ada@example.com, role: admin}]}",
		provider.Issuer(), provider.ClientID, provider.ClientSecret), 0o600))
	server := binary.New(t).Start("serve", "--listen", "127.0.0.1:0", "--config", config)

	b := browser.New(t)
	provider.QueueUser(&mockoidc.MockUser{Subject: "eve", Email: "ada@example.com"})
	b.Open(server.URL + "/account")
	b.Follow("#sso")
	b.Reads("main", "no verified email")
	provider.QueueUser(&mockoidc.MockUser{Subject: "ada", Email: "ada@example.com", EmailVerified: true})
	b.Follow("#sso")
	b.Reads("#tokens-stop", "Tokens stop in 3 days")

	b.Fill("name", "laptop")
	b.Follow(`form[action="/account/tokens"] button`)
	laptop := binary.Program{T: t, URL: server.URL + "/api/v1", Token: b.Text("#new-token pre")}
	script := laptop
	script.Token = binary.Call[api.NewToken](laptop, http.StatusCreated, "POST /account/tokens", `{"name": "script"}`).Token
	b.Open(server.URL + "/account")
	b.Reads("#tokens", "and ends with it")
	b.Photograph("tokens")

	b.Follow(`[aria-label="Revoke the token laptop"]`)
	b.Reads("main", "with any that were made with it")
	b.Reads("#tokens", "None yet")
	binary.Call[struct{}](script, http.StatusUnauthorized, "GET /account", "")
}
