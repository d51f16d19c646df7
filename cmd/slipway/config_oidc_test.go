package main

import (
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"slipway/handlers"
	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

// unusedIssuer is only parsed. A test that serves puts its own provider in its place.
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

func checkConfig(t *testing.T, text string) command {
	return command{args: []string{"config", "check", "--config", configFile(t, text)}, env: map[string]string{"CLIENT_SECRET": "hush\r\n", "BLANK": " "}}
}

func TestABadSignInSettingNamesItsKeyOnOneLineAndRepeatsNoSecret(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{ssoConfig, "localSignIn: false", "localSignIn: with that off and no oidc"},
		{ssoConfig, "localSignIn: false\noidc:", "localSignIn: with that off and no oidc"},
		{ssoConfig, "oidc: hush", "oidc: line 1: expected a set of keys"},
		{ssoConfig, "oidc: {issuer: " + unusedIssuer + ", clientId: a}", "oidc.roles: give at least one group a role"},
		{ssoConfig, "oidc: {clientSecret:hush}", `oidc: line 1: unknown key "clientSecret:"`},
		{"false", "never", "localSignIn: line 1: expected true or false"},
		{"clientId", "clientID", `oidc: line 5: unknown key "clientID"`},
		{"slipway", `" "`, "oidc.clientId: it is required"},
		{unusedIssuer, "", "oidc.issuer: it must be the provider's issuer URL"},
		{unusedIssuer, "hush", "oidc.issuer: it must be the provider's issuer URL"},
		{"https://", "https://slipway:hush@", "oidc.issuer: it must be the provider's issuer URL"},
		{"/realm", "/realm?secret=hush", "oidc.issuer: it must be the provider's issuer URL"},
		{unusedIssuer, "http://login.example.com", "oidc.issuer: it must use https"},
		{"hush", "hush\n  clientSecretFromEnv: CLIENT_SECRET", "oidc.clientSecret: give exactly one"},
		{"hush", "hush\n  clientSecret: hush", `"clientSecret" is given twice`},
		{"hush", "[hush]", "oidc.clientSecret: it must be text"},
		{"hush", "{hush}", "oidc.clientSecret: it must be text"},
		{"hush", "", "oidc.clientSecret: it is empty"},
		{"hush", "!hush", "oidc.clientSecret: it is empty"},
		{"hush", "&hush", "oidc.clientSecret: it is empty"},
		{"hush", "#hush", "oidc.clientSecret: it is empty"},
		{"hush", "*hush", "quote a value that starts with a symbol"},
		{"hush", "@hush", "line 6"},
		{"clientSecret: hush", "clientSecretFromEnv: MISSING", "oidc.clientSecretFromEnv: the environment variable MISSING is not set"},
		{"clientSecret: hush", "clientSecretFromEnv: BLANK", "oidc.clientSecretFromEnv: it is required"},
		{"clientSecret: hush", "clientSecretFromEnv: hush", "oidc.clientSecretFromEnv"},
		{"[email, groups]", "email", "oidc.scopes: line 7: expected a list"},
		{"upn", "[upn]", "oidc.nameClaim: line 8: expected text"},
		{"teams", "[teams]", "oidc.groupsClaim: line 9: expected text"},
		{"group: Platform, ", "", "oidc.roles[0].group: it is required"},
		{"group: Platform", "group: Platform, domain: example.com", "oidc.roles[0].group: name only one of"},
		{"group: Platform", `email: "*@example.com"`, "oidc.roles[0].email: it must be one whole address"},
		{"group: Platform", "email: example.com", "oidc.roles[0].email: it must be one whole address"},
		{"group: Platform", `domain: "*"`, "oidc.roles[0].domain: it must be the domain of one Google Workspace"},
		{"group: Platform", "domain: Gmail.com", "oidc.roles[0].domain: anyone can have a Gmail account"},
		{"nameClaim: upn", "tokensStopAfter: never", "oidc.tokensStopAfter: it must be a duration"},
		{"nameClaim: upn", "tokensStopAfter: 0", "oidc.tokensStopAfter: it must be a duration"},
		{"admin", "owner", "oidc.roles[0].role: "},
		{", role: admin", "", "oidc.roles[0].role: "},
		{"approver", "admin", "oidc.roles[1].role: an admin manages accounts"},
		{"team=shop", `""`, "oidc.roles[1].selector: it is empty"},
		{"team=shop", "", "oidc.roles[1].selector: it is empty"},
		{"team=shop", "team in (shop", "oidc.roles[1].selector: "},
		{"team=shop", `"team=shop,team=bank"`, "oidc.roles[1].selector: no cluster can match"},
		{"selector", "labels", `oidc.roles[1]: line 12: unknown key "labels"`},
	} {
		if said := checkConfig(t, ssoWith(c[0], c[1])).start(t).exits(1, c[2]); strings.Contains(said, "hush") {
			t.Errorf("with %q, the secret is in %q", c[1], said)
		}
	}
}

func TestConfigCheckGivesTheWaysInAndNoClientSecret(t *testing.T) {
	t.Parallel()
	const sso = unusedIssuer + " as the client slipway, with 2 roles"
	for text, want := range map[string]string{
		"localSignIn: true": "Sign-in: passwords AWS:",
		ssoConfig:           "Sign-in: only " + sso,
		ssoWith("false", "true", "clientSecret: hush", "clientSecretFromEnv: CLIENT_SECRET"): "Sign-in: passwords, or " + sso,
	} {
		said := checkConfig(t, text).start(t).exits(0, "")
		if wantTexts(t, said, want); strings.Contains(said, "hush") {
			t.Errorf("the secret is in:\n%s", said)
		}
	}
}

func startProvider(t *testing.T) *mockoidc.MockOIDC {
	provider := testkit.Must(mockoidc.NewServer(nil))
	provider.ClientID = "slipway"
	testkit.Check(provider.Start(testkit.Must(net.Listen("tcp", "127.0.0.1:0")), nil))
	t.Cleanup(func() { testkit.Check(provider.Server.Close()) })
	return provider
}

func serveWithIssuer(t *testing.T, issuer string) command {
	return serveIn(t.TempDir(), "--log-level", "debug", "--config", configFile(t, ssoWith(unusedIssuer, issuer)))
}

func TestAnIssuerThatTheProviderDoesNotCallItselfStopsTheStart(t *testing.T) {
	t.Parallel()
	issuer := startProvider(t).Issuer()
	r := serveWithIssuer(t, issuer+"/").start(t)
	said := r.exits(1, `calls itself "`+issuer+`", not "`+issuer+`/": set oidc.issuer to exactly that`)
	if said != r.err.Error() || strings.Contains(said, "hush") {
		t.Errorf("it must print that line alone:\n%s", said)
	}
}

func TestAProviderThatDoesNotAnswerIsLoggedOnceAndTheServerRuns(t *testing.T) {
	t.Parallel()
	missing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, strings.Repeat("<p>There is no such realm.</p>\n", 1000), http.StatusNotFound)
	}))
	defer missing.Close()
	down := httptest.NewServer(nil)
	down.Close()

	for issuer, cause := range map[string]string{down.URL: "connection refused", missing.URL: "404 Not Found"} {
		s := serveWithIssuer(t, issuer).serves(t)
		loud := slices.DeleteFunc(slices.Collect(strings.Lines(s.stderr.String())), func(line string) bool {
			return strings.Contains(line, "level=DEBUG") || strings.Contains(line, "level=INFO")
		})
		if len(loud) != 1 || len(loud[0]) > 600 {
			t.Fatalf("want one short line, and the log is:\n%s", &s.stderr)
		}
		const advice = "check that it is up, and that oidc.issuer is its issuer URL"
		wantTexts(t, loud[0], "level=ERROR", issuer, cause, advice)
		await(t, "the server to be ready", func() bool {
			response, err := http.Get(s.address + "/readyz")
			testkit.Check(err)
			defer response.Body.Close()
			return response.StatusCode == http.StatusOK
		})
		page := s.call(http.StatusServiceUnavailable, "GET "+handlers.SSOPath, "", nil)
		wantTexts(t, page, advice)
		if s.stop(); strings.Contains(page+s.stdout.String()+s.stderr.String(), "hush") {
			t.Errorf("the secret is in the page or the log:\n%s", &s.stderr)
		}
	}
}

func TestAClientSecretThatTheProviderRefusesAndRepeatsReachesNeitherPageNorLog(t *testing.T) {
	t.Parallel()
	s := serveWithIssuer(t, startProvider(t).Issuer()).serves(t)
	browser := http.Client{Jar: testkit.Must(cookiejar.New(nil)), Transport: &http.Transport{Proxy: loopback.Proxy(nil), DisableKeepAlives: true}}
	response, err := browser.Get(s.address + handlers.SSOPath)
	testkit.Check(err)
	defer response.Body.Close()
	page := string(testkit.Must(io.ReadAll(response.Body)))
	wantTexts(t, page, "invalid_client", "check oidc.clientId")
	s.call(http.StatusForbidden, "POST /login", "", url.Values{"name": {"ada"}, "password": {"correct horse"}})
	s.stop()
	wantTexts(t, s.stderr.String(), "single sign-on is ready", s.address+handlers.SSOReturnPath, "failed single sign-on")
	if strings.Contains(page+s.stderr.String(), "hush") || s.stdout.String() != "Slipway is at "+s.address+"\n" {
		t.Errorf("it must show no secret, and no link that creates a local admin:\n%s%s", &s.stdout, &s.stderr)
	}
}
