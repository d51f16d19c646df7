package config

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/account"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

// unusedIssuer is only parsed.
const unusedIssuer = "https://127.0.0.1/realm"

const ssoConfig = `localSignIn: false
oidc:
  name: Example ID
  issuer: ` + unusedIssuer + `
  clientId: slipway
  clientSecret: hush
  scopes: [email, groups]
  nameClaim: upn
  groupsClaim: teams
  roles:
    - {group: Platform, role: admin}
    - {group: shop leads, role: approver, selector: team=shop}
`

// ssoWith takes pairs of a text in ssoConfig and what is typed in its place.
func ssoWith(changes ...string) string { return strings.NewReplacer(changes...).Replace(ssoConfig) }

func TestSingleSignOnAsPeopleTypeItReadsTheSame(t *testing.T) {
	t.Parallel()
	wantRoles := []account.RoleMapping{
		{Group: "Platform", Grant: account.Grant{Role: account.Admin, Selector: selector.Everything}},
		{Group: "shop leads", Grant: account.Grant{Role: account.Approver, Selector: "team=shop"}},
	}
	want := []string{"Example ID", unusedIssuer, "slipway", "hush", "upn", "teams", "openid", "email", "groups"}
	for name, text := range map[string]string{
		"plain":                      ssoConfig,
		"CRLF and a byte-order mark": "\ufeff" + ssoWith("\n", "\r\n"),
		"letter case":                ssoWith("admin", "ADMIN", "approver", "Approver", "false", "False"),
		"stray spaces": ssoWith("Example ID", `" Example ID "`, unusedIssuer, `" `+unusedIssuer+` "`, "slipway", `" slipway "`, "hush", `" hush "`,
			"upn", `"upn "`, "teams", `" teams"`, "Platform", `" Platform "`, "admin", `" admin "`, "team=shop", `" team = shop "`),
		"the URL of discovery":     ssoWith("/realm", "/realm/.well-known/openid-configuration"),
		"scopes in one text":       ssoWith("[email, groups]", "[email openid  groups]"),
		"a map of labels":          ssoWith("team=shop", "{team: shop}"),
		"a secret in a variable":   ssoWith("clientSecret: hush", "clientSecretFromEnv: CLIENT_SECRET"),
		"a secret as a text block": ssoWith("hush", "|\n    hush"),
	} {
		s, err := Read(configFile(t, text), func(string) string { return "hush\r\n" })
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		sso := s.SignIn.SSO
		got := append([]string{sso.Name, sso.Issuer, sso.ClientID, sso.ClientSecret, sso.NameClaim, sso.GroupsClaim}, sso.Scopes...)
		if diff := cmp.Diff(want, got) + cmp.Diff(wantRoles, sso.Roles); diff != "" || !s.SignIn.NoPasswords {
			t.Errorf("%s: passwords are off: %t (-want +got):\n%s", name, s.SignIn.NoPasswords, diff)
		}
	}
}

func TestTheLeastSingleSignOnIsAPublicClientBesidePasswords(t *testing.T) {
	t.Parallel()
	s := testkit.Must(configured(t, "oidc: {issuer: "+unusedIssuer+"/, clientId: 0123, roles: [{group: 007, role: viewer}]}"))
	sso := s.SignIn.SSO
	got := append([]string{sso.Name, sso.Issuer, sso.ClientID, sso.ClientSecret, sso.GroupsClaim, sso.Roles[0].Group}, sso.Scopes...)
	if want := []string{"single sign-on", unusedIssuer + "/", "0123", "", "groups", "007"}; !slices.Equal(got, want) || s.SignIn.NoPasswords {
		t.Errorf("got %q, want %q; passwords are off: %t", got, want, s.SignIn.NoPasswords)
	}
}

func TestEmailsDomainsAndTheStopOfTokensAreReadAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	text := ssoWith("group: Platform", `email: " Ada@example.com "`, "group: shop leads", `domain: "@Example.com "`, "nameClaim: upn", "tokensStopAfter: 14 D")
	sso := testkit.Must(configured(t, text)).SignIn.SSO
	if sso.Roles[0].Email != "Ada@example.com" || sso.Roles[1].Domain != "example.com" || sso.TokensStopAfter != 14*24*time.Hour {
		t.Errorf("the roles are %+v, and tokens stop after %s", sso.Roles, sso.TokensStopAfter)
	}
}
