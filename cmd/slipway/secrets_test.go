package main

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"database/sql"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"slipway/db"
	"slipway/handlers"
	"slipway/handlers/api"
	"slipway/internal/loopback"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

var keepDatabase = flag.String("keep-database", "", "copy the database that every flow has filled to this new `file`")

func TestNoCredentialGetsOutOfAnyFlow(t *testing.T) {
	t.Parallel()
	planted := secrets{kinds: map[string]string{}}
	var notices testkit.Transcript
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(&notices, r.Body)
		if strings.HasPrefix(r.URL.Path, "/broken") {
			http.Error(w, "there is no "+r.URL.String(), http.StatusNotFound)
		}
	}))
	t.Cleanup(receiver.Close)
	provider := startProvider(t)
	o := newTour(t, fmt.Sprintf(`
oidc: {issuer: %s, clientId: slipway, clientSecret: %q, roles: [{group: shop, role: approver, selector: env=prod}]}
notifications:
- {name: chat, type: slack, url: %[3]s/broken/%[4]s}
- {name: hook, type: webhook, url: "%[3]s/hook?key=%[5]s", secret: whsec_%[6]s}
checks:
- {name: shop, type: http, url: "%[3]s/health", tokenFromEnv: CHECK_TOKEN}`,
		provider.Issuer(), planted.add("OIDC client secret", provider.ClientSecret), receiver.URL,
		planted.new("webhook URL"), planted.new("webhook URL"), base64.StdEncoding.EncodeToString([]byte(planted.new("webhook secret")))))
	o.env = remote{"CHECK_TOKEN": planted.new("check's token")}
	planted.add("check's token", string(o.simulated.Checks[0].Token))
	o.addRepositories(&planted)

	o.simulation.Intercept(planted.overhear)
	o.open()
	planted.add("API token", o.token)
	planted.add("encryption key", strings.TrimSpace(string(testkit.Must(os.ReadFile(filepath.Join(o.dir, "slipway.key"))))))
	o.useChecks(&planted)
	o.awaitStuckUpgrades()
	o.useTheForge()
	o.useAccounts(&planted, provider)
	o.useKubeconfigs(&planted)
	o.useAProxy(&planted)
	o.useTheRest()
	o.readAll()
	backup := filepath.Join(o.dir, "backup.db")
	o.client("backup", backup, "--data-dir", o.dir)
	o.client("config check --test-access --config", o.config)
	o.keepFiles() // with the journal, which a clean stop removes
	o.close()
	wantRowsInEveryTable(t, backup)
	if *keepDatabase != "" {
		testkit.Check(db.CopyNew(backup, *keepDatabase))
	}

	o.logFormat = "json"
	o.simulation.Intercept(func(w http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
		planted.overhear(w, r, func(w http.ResponseWriter) { echo(w, r, serve) })
	})
	o.open()
	o.awaitShown("/clusters", "cut short")
	o.awaitShown("/clusters", "it came with Bearer")
	o.awaitShown("/aws/regions", "it came with")
	o.requestUpgrades()
	o.client("config check --test-access --config", o.config)
	o.readAll()
	o.close()
	o.keepFiles()
	planted.mu.Lock()
	defer planted.mu.Unlock()

	var all strings.Builder
	for _, shown := range append(o.shown, output{"notice", "the notices", notices.String()}) {
		all.WriteString("\x00from " + shown.where + "\x00" + shown.text)
	}
	kinds := map[string]bool{}
	for secret, kind := range planted.kinds {
		kinds[kind] = true
		for _, spelling := range spellings(secret) {
			if before, _, found := strings.Cut(all.String(), spelling); found {
				where, _, _ := strings.Cut(before[strings.LastIndex(before, "\x00from ")+1:], "\x00")
				t.Errorf("a %s gets out %s, after %q", kind, where, before[max(len(before)-100, 0):])
				break
			}
		}
	}
	for kind := range generatedCredential {
		if !kinds[kind] {
			t.Errorf("no %s was seen on the wire, so none was searched for", kind)
		}
	}
}

// secrets are the credentials that must never get out, each with its kind.
type secrets struct {
	mu    sync.Mutex
	kinds map[string]string
}

func (s *secrets) add(kind, secret string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kinds[secret] = cmp.Or(s.kinds[secret], kind)
	return secret
}

func (s *secrets) new(kind string) string { return s.add(kind, rand.Text()) }

// generatedCredential matches the credentials that the sandbox generates, in the headers of a request or in a response.
var generatedCredential = map[string]*regexp.Regexp{
	"bearer token":             regexp.MustCompile(`Bearer \S*(\S{26})`), // the end of one for EKS is its signature
	"GitHub App's token":       regexp.MustCompile(`"token":"(ghs_\w+)`),
	"AWS access key":           regexp.MustCompile(`<AccessKeyId>([^<]+)`),
	"AWS secret key":           regexp.MustCompile(`<SecretAccessKey>([^<]+)`),
	"AWS session token":        regexp.MustCompile(`<SessionToken>([^<]+)`),
	"Secrets Manager's secret": regexp.MustCompile(`"SecretString":.*token: ([\w.-]+)`),
}

func (s *secrets) overhear(w http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
	note := func(text string) string {
		for kind, pattern := range generatedCredential {
			if match := pattern.FindStringSubmatch(text); match != nil {
				s.add(kind, match[1])
			}
		}
		return text
	}
	note(r.Header.Get("Authorization"))
	serve(rewriting{w, note})
}

// echo fails in the ways that hand a credential back: a decoder quotes what it cannot read, and a proxy may repeat the headers.
func echo(w http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
	switch {
	case strings.Contains(r.Name, "secrets"):
		serve(rewriting{w, func(reply string) string { return reply[:len(reply)-4] }})
	case r.Name == "prometheus":
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"status": "error", "errorType": "bad_data", "error": "it came with %s"}`, r.Header.Get("Authorization"))
	case r.Name == "alertmanager":
		fmt.Fprintf(w, `[{"labels": {"alertname": "it came with %s", "header": %[1]q}}]`, r.Header.Get("Authorization"))
	case strings.HasPrefix(r.Name, "sts:"), strings.HasPrefix(r.Name, "eks:"): // so that there are credentials to echo
		serve(w)
	default:
		refuseWith(w, r, "BadRequest", "it came with "+r.Header.Get("X-Amz-Security-Token")+" "+r.Header.Get("Authorization"))
	}
}

// spellings returns a secret as it is, in hexadecimal, and in base64 from each of the three places at which it can begin.
func spellings(secret string) []string {
	all := []string{secret, hex.EncodeToString([]byte(secret))}
	for skip := range 3 {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(secret[skip:][:(len(secret)-skip)/3*3])))
	}
	return all
}

func (o *tour) useAccounts(planted *secrets, provider *mockoidc.MockOIDC) {
	browser := http.Client{Jar: testkit.Must(cookiejar.New(nil)), Transport: &http.Transport{Proxy: loopback.Proxy(nil), DisableKeepAlives: true}}
	browse := func(status int, response *http.Response, err error) {
		o.t.Helper()
		testkit.Check(err)
		if got, page := o.keep(response.Request.URL.Path, response); got != status {
			o.t.Fatalf("%s: status %d, want %d: %s", response.Request.URL, got, status, page)
		}
		for _, cookie := range browser.Jar.Cookies(testkit.Must(url.Parse(o.address))) {
			planted.add("session", cookie.Value)
		}
	}
	password := planted.new("password")
	o.must(http.StatusCreated, "POST /api/v1/users", api.NewUser{Name: "ada", Password: password, Roles: []api.Grant{{Role: "viewer"}}})
	o.must(http.StatusUnprocessableEntity, "POST /users", url.Values{"name": {"<>"}, "password": {password}})
	o.must(http.StatusUnprocessableEntity, "PUT /api/v1/account/password", api.PasswordChange{Present: password, Password: planted.new("password")})
	for status, typed := range map[int]string{http.StatusUnauthorized: planted.new("password"), http.StatusOK: password} {
		response, err := browser.PostForm(o.address+"/login", url.Values{"name": {"ada"}, "password": {typed}}) //nolint:bodyclose // keep closes it
		browse(status, response, err)
	}
	provider.QueueUser(&mockoidc.MockUser{Subject: "ben", Email: "ben@example.com", EmailVerified: true, Groups: []string{"shop"}})
	response, err := browser.Get(o.address + handlers.SSOPath) //nolint:bodyclose // keep closes it
	browse(http.StatusOK, response, err)

	// The answer that hands a token over is the one place for it, so it is not kept.
	var token struct{ Token string }
	testkit.Check(json.Unmarshal([]byte(o.call(http.StatusCreated, "POST /api/v1/account/tokens", o.token, api.TokenRequest{Name: "ci", Days: 30})), &token))
	planted.add("API token", token.Token)
	o.client("cluster list --token", planted.new("API token"))
}

func (o *tour) useKubeconfigs(planted *secrets) {
	lab := o.simulation.AddStandalone("lab", "v1.33.5", 1)
	pair := keyPairFields(planted)
	kubeconfig := func() string {
		text := string(lab.Kubeconfig())
		_, token, _ := strings.Cut(text, "token: ")
		planted.add("kubeconfig's token", strings.TrimSpace(token))
		return text + pair
	}
	for _, change := range [][2]string{{"token: ", "token: ["}, {"token: ", "token: *"}, {"token: ", "token: x"}, {"token: ", "tokenFile: "}, {"token: ", "exec: "}, {"key-data: ", "key-data: x"}} {
		broken := strings.Replace(kubeconfig(), change[0], change[1], 1)
		o.ask("POST /clusters", url.Values{"name": {"lab"}, "kubeconfig": {broken}})
		o.client("cluster import lab --kubeconfig", fileWith(o.t.TempDir(), "config", broken))
	}
	o.must(http.StatusUnprocessableEntity, "POST /api/v1/clusters", map[string]string{"name": "lab", "secretName": kubeconfig()})
	o.must(http.StatusOK, "POST /clusters/test", url.Values{"name": {"lab"}, "kubeconfig": {kubeconfig()}})
	request := map[string]string{"name": "lab", "kubeconfig": kubeconfig()}
	var imported api.Cluster
	testkit.Check(json.Unmarshal([]byte(o.must(http.StatusCreated, "POST /api/v1/clusters", request)), &imported))
	o.must(http.StatusConflict, "POST /api/v1/clusters", request)
	lab.RotateToken()
	o.must(http.StatusSeeOther, "POST /clusters/"+imported.ID+"/credentials", url.Values{"kubeconfig": {kubeconfig()}})

	misplaced := planted.new("credential in a body that is refused")
	for path, methods := range o.operations() {
		for method, operation := range methods {
			if strings.Contains(string(operation), `"requestBody"`) {
				for _, body := range []string{`{"kubeconfig": ["%s"]}`, `{"password": {"a": "%s"}}`, `{"password": "%s`} {
					o.ask(strings.ToUpper(method)+" "+strings.Replace(path, "{id}", imported.ID, 1), fmt.Sprintf(body, misplaced))
				}
			}
		}
	}
}

func (o *tour) useAProxy(planted *secrets) {
	proxy := o.simulation.AddProxy()
	planted.add("proxy's password", proxy.Password)
	proxy.Hide(o.simulation.AWS().Region(awssim.DefaultAccountID, "eu-west-1").AddEKSCluster(awssim.EKSSpec{Name: "private"}))
	wrong := planted.new("proxy's password")
	for _, typed := range []string{"http://slipway:" + wrong + "@" + proxy.Address, proxy.Address + ":slipway:" + wrong, proxy.URL() + "/path"} {
		o.must(http.StatusUnprocessableEntity, "POST /clusters", url.Values{"name": {"private"}, "eksName": {"private"}, "proxyUrl": {typed}})
		o.must(http.StatusUnprocessableEntity, "POST /eks-clusters", url.Values{"only": {"default/eu-west-1/private"}, "proxyUrl": {typed}})
		o.client("cluster import private --eks-name private --proxy-url", typed)
	}
	o.must(http.StatusOK, "POST /clusters/test", url.Values{"eksName": {"private"}, "proxyUrl": {proxy.URL()}})
	o.must(http.StatusCreated, "POST /api/v1/clusters", map[string]string{"name": "private", "eksName": "private", "proxyUrl": proxy.URL()})
}

// keyPairFields returns the lines of a kubeconfig's user that hold a client certificate and its key.
func keyPairFields(planted *secrets) string {
	public, private, err := ed25519.GenerateKey(nil)
	testkit.Check(err)
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0)}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: testkit.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(private))})
	planted.add("kubeconfig's key", strings.Split(string(key), "\n")[1])
	return fmt.Sprintf("    client-certificate-data: %s\n    client-key-data: %s\n", base64.StdEncoding.EncodeToString(cert), base64.StdEncoding.EncodeToString(key))
}

// useChecks waives the alert that has halted the demo's patch, so that its soak asks again, and gets the checks' token back. It then drafts the revert.
func (o *tour) useChecks(planted *secrets) {
	defer o.simulation.Intercept(planted.overhear)
	o.simulation.Intercept(func(w http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
		// An echo about another cluster would hold that one's upgrade.
		if (r.Name == "prometheus" || r.Name == "alertmanager") && strings.Contains(r.URL.RawQuery+string(r.Body), o.simulated.Canary.Name) {
			echo(w, r, serve)
		} else {
			planted.overhear(w, r, serve)
		}
	})
	patch := "POST " + api.Prefix + "/rollouts/" + haltedPatchID(o.serving, o.token)
	var waived api.Rollout
	testkit.Check(json.Unmarshal([]byte(o.must(http.StatusOK, patch+"/waive", api.RolloutDecision{Reason: "It is only the canary"})), &waived))
	for _, message := range []string{"the query failed: it came with Bearer", "the alert it came with Bearer"} {
		o.awaitShown("/upgrades/"+waived.Waves[0].Clusters[0].UpgradeID+"/checks", message)
	}
	o.must(http.StatusCreated, patch+"/revert", api.RolloutDecision{Reason: "It still fails"})
}

// addRepositories adds the demo's repository to the config file twice more: with its token, and with a GitHub App.
func (o *tour) addRepositories(planted *secrets) {
	repository, app := o.simulated.Forge.Repository(), o.simulated.Forge.AppRepository().App
	o.env["FORGE_TOKEN"], o.env["APP_KEY"] = planted.add("forge's token", string(repository.Token)), string(app.PrivateKey)
	planted.add("GitHub App's key", strings.Split(string(app.PrivateKey), "\n")[10]) // the first lines hold its public half
	o.config = configFile(o.t, string(testkit.Must(os.ReadFile(o.config)))+fmt.Sprintf(`
repositories:
- {name: token, type: github, url: %q, selector: signIn=token, tokenFromEnv: FORGE_TOKEN}
- {name: app, type: github, url: %[1]q, selector: signIn=app, appId: %q, privateKeyFromEnv: APP_KEY}`, repository.URL, app.ID))
}

// useTheForge gets the forge's token back in an error about the open pull request. It then merges that.
func (o *tour) useTheForge() {
	forge := o.simulated.Forge
	o.awaitShown("/upgrades", "Waiting for you to merge")
	forge.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		echo(w, sandbox.Request{Request: r}, serve)
	})
	o.awaitShown("/upgrades", `"problem":"[^"]*(\\")?it came with`)
	forge.Intercept(nil)
	testkit.Check(forge.Merge(1))
	o.awaitShown("/upgrades", `"stage":"merged"`)
}

// useTheRest takes the actions that the demo's scene leaves out.
func (o *tour) useTheRest() {
	for _, name := range []string{"chat", "hook"} {
		o.must(http.StatusAccepted, "POST /api/v1/notifications/receivers/"+name+"/test", nil)
	}
	o.awaitShown("/notifications/deliveries?state=failed", "404")
	o.awaitShown("/notifications/deliveries?state=delivered", "hook")
	o.must(http.StatusOK, "POST /api/v1/warnings/"+o.ids("/api/v1/warnings")[0]+"/snooze", map[string]string{"reason": "It is known"})
	o.must(http.StatusOK, "PUT /api/v1/wave-patterns/standard", api.PatternRequest{Waves: []api.WaveRequest{{Selector: "env=dev", Soak: "1h"}, {Selector: "env=prod", Approval: true}}})
	for _, c := range o.clusters() {
		if c.Name == o.simulated.External[1].Name {
			o.must(http.StatusNoContent, "DELETE /api/v1/clusters/"+c.ID, nil)
		}
	}
	o.must(http.StatusOK, "POST /api/v1/fleet/pause", map[string]string{"reason": "An incident"})
}

// keepFiles has another program read the data directory, since closing a file here would drop the server's locks on it.
func (o *tour) keepFiles() {
	copied := o.t.TempDir()
	testkit.Check(exec.CommandContext(o.t.Context(), "cp", "-R", o.dir+"/.", copied).Run())
	testkit.Check(filepath.WalkDir(copied, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != "slipway.key" {
			o.shown = append(o.shown, output{"file", entry.Name(), string(testkit.Must(os.ReadFile(path)))})
		}
		return err
	}))
}

func wantRowsInEveryTable(t *testing.T, path string) {
	file := testkit.Must(sql.Open("sqlite3", path))
	defer file.Close()
	var tables string
	// The audit index holds only words of the audit trail, and only once that is long.
	testkit.Check(file.QueryRowContext(t.Context(),
		`SELECT group_concat(name, ' ') FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('audit_segments', 'audit_terms')`).Scan(&tables))
	for _, table := range strings.Fields(tables) {
		if err := file.QueryRowContext(t.Context(), "SELECT 1 FROM "+table).Scan(new(int)); err != nil {
			t.Errorf("add a flow that fills the table %s: %v", table, err)
		}
	}
}
