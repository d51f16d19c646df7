//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
	"slipway/internal/e2e/rig"
	"slipway/internal/testkit"
)

// manual hands out the fenced blocks of a page in their order, with the test's values for its examples.
type manual struct {
	t      *testing.T
	text   string
	blocks [][]string
	values map[string]string
}

func readManual(t *testing.T, path string, values map[string]string) *manual {
	text := string(testkit.Must(os.ReadFile(path)))
	m := &manual{t, text, regexp.MustCompile("(?ms)^```\\w*\n(.*?)^```$").FindAllStringSubmatch(text, -1), values}
	t.Cleanup(func() {
		if len(m.blocks) > 0 && !t.Failed() {
			t.Errorf("the walk never came to:\n%s", m.blocks[0][0])
		}
	})
	return m
}

// next returns the next block, which must have the words.
func (m *manual) next(words string) string {
	m.t.Helper()
	if len(m.blocks) == 0 || !strings.Contains(m.blocks[0][1], words) {
		m.t.Fatalf("the manual's next block does not have %q", words)
	}
	block := m.blocks[0][1]
	m.blocks = m.blocks[1:]
	return m.filled(block)
}

// names returns a value that the prose must have as code.
func (m *manual) names(code string) string {
	m.t.Helper()
	if !strings.Contains(m.text, "`"+code+"`") {
		m.t.Fatalf("the manual does not name %s", code)
	}
	return m.filled(code)
}

func (m *manual) filled(text string) string {
	m.t.Helper()
	var pairs []string
	for example, value := range m.values {
		pairs = append(pairs, example, value)
	}
	text = strings.NewReplacer(pairs...).Replace(text)
	for _, link := range regexp.MustCompile(`https?://\S+`).FindAllString(text, -1) {
		if !strings.HasPrefix(link, "http://127.0.0.1:") {
			m.t.Fatalf("%s would lead beyond loopback", link)
		}
	}
	return text
}

// terminal runs blocks in one folder, each with what those before it exported.
type terminal struct {
	t      *testing.T
	folder string
	env    []string
}

func newTerminal(t *testing.T, folder string, env []string) terminal {
	home := t.TempDir()
	must(t, os.WriteFile(filepath.Join(home, "exports"), nil, 0o600))
	return terminal{t, folder, slices.Concat(env, []string{"HOME=" + home, "TMPDIR=" + home, "TERM=xterm"})}
}

func (s terminal) command(block string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), "bash", "-euo", "pipefail", "-c", ". ~/exports\n"+block+"\nexport -p > ~/exports")
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.folder, s.env, time.Minute
	return cmd
}

// run runs a block to its end, and checks what it printed.
func (s terminal) run(block string, want ...string) {
	s.t.Helper()
	s.finish(s.command(block), want)
}

// answer is run on a pseudo-terminal, for a block that asks a question.
func (s terminal) answer(block, reply string, want ...string) {
	s.t.Helper()
	cmd := s.command(`SHELL=$BASH timeout --foreground 12m script --quiet --return --command "$BLOCK" /dev/null`)
	cmd.Env, cmd.Stdin = append(slices.Clone(cmd.Env), "BLOCK=set -e\n"+block), strings.NewReader(reply)
	s.finish(cmd, want)
}

func (s terminal) finish(cmd *exec.Cmd, want []string) {
	s.t.Helper()
	output, err := cmd.CombinedOutput()
	frames := strings.Split(string(output), "\x1b[J") // a watch draws each over the one before
	s.t.Log("\n" + strings.Join(slices.Compact([]string{frames[0], frames[len(frames)-1]}), ""))
	must(s.t, err)
	for _, words := range want {
		if !strings.Contains(strings.Join(strings.Fields(string(output)), " "), words) {
			s.t.Fatalf("it did not print %q", words)
		}
	}
}

// serve runs a block that ends with the server, which takes the shell's place so that signals reach it.
func (s terminal) serve(block string) *binary.Server {
	s.t.Helper()
	before, last, found := strings.Cut(block, "./slipway serve ")
	if !found || !strings.Contains(last, "--listen 127.0.0.1:") {
		s.t.Fatalf("the block does not serve on an address that the test chose:\n%s", block)
	}
	cmd := s.command(before + "export -p > ~/exports\nexec ./slipway serve " + last)
	cmd.Stderr = s.t.Output()
	return binary.StartServer(s.t, cmd)
}

// records is what a restore must bring back.
type records struct {
	Users    []api.User
	Upgrades []api.Upgrade
	Audit    []auditRow
}

type auditRow struct {
	At                     time.Time
	Actor, Action, Message string
}

func recordsOf(admin binary.Program) records {
	admin.T.Helper()
	return records{
		binary.Call[api.List[api.User]](admin, http.StatusOK, "GET /users", "").Items,
		binary.Call[api.List[api.Upgrade]](admin, http.StatusOK, "GET /upgrades", "").Items,
		binary.Call[api.List[auditRow]](admin, http.StatusOK, "GET /audit?sort=time&limit=500", "").Items,
	}
}

func TestTheFirstStepsLeadFromTheArchiveToAnUpgradeAndBackFromABackup(t *testing.T) {
	const name, password, address, home = "stroll", "correct horse battery", "127.0.0.1:8080", "http://127.0.0.1:8080"
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Image: "node:" + oldVersion})
	management.RunTokenController(t)
	forbidNothing(t)
	provider := startProvider(t)
	doc := readManual(t, "../../docs/first-steps.md", map[string]string{
		address: "127.0.0.1:0", "https://login.example.com": provider.Issuer(), "THE-CLIENT-SECRET": provider.ClientSecret,
		"shop": name, "ami-0123456789abcdef0": "node:" + newVersion,
	})
	folder, env := t.TempDir(), slices.Concat(management.KubectlEnv(t), binary.NoAWS(t), []string{binary.Confined})
	must(t, os.CopyFS(folder, os.DirFS(binary.DistDir)))
	servers, adas, bens := newTerminal(t, folder, env), newTerminal(t, folder, env), newTerminal(t, folder, env)

	t.Log("Ada unpacks the archive, and starts the server")
	servers.run(doc.next("tar -xzf"), ".tar.gz: OK", "slipway ")
	must(t, os.WriteFile(filepath.Join(folder, doc.names("slipway.yaml")), []byte(doc.next("oidc:")), 0o600))
	first := servers.serve(doc.next("config check"))
	doc.values[address] = first.Address()

	t.Log("She creates the admin, Ben signs in through the provider, and each creates a token")
	ada, ben := browser.New(t), browser.New(t)
	ada.SignIn(first.Prints(`admin at (\S+)`), "ada", password)
	provider.signIn(ben, doc.names(home), "ben", doc.names("retail-leads"))
	provider.requirePKCE(doc.names(home + "/login/oidc/callback"))
	admin := binary.Program{T: t, URL: first.URL + "/api/v1", Token: createToken(ada, doc.names(home+"/account"))}
	approver := binary.Program{T: t, URL: admin.URL, Token: createToken(ben, doc.names(home+"/account"))}
	ben.Reads("#access", "approver for team=retail")
	doc.values["YOUR-TOKEN"], doc.values["THEIR-TOKEN"] = admin.Token, approver.Token

	t.Log("She imports the management cluster. Ben sees a cluster of it once that has his label")
	adas.run(doc.next("kubectl apply"))
	adas.run(doc.next("cluster import"), "mgmt")
	id := (&operator{Program: admin}).discovered(name).ID
	ben.Open(first.URL + "/clusters")
	ben.Sees(".if-live")
	requireListed(ben)
	adas.run(doc.next("kubectl -n default label"), "mgmt", name)
	ben.Sees("#cluster-" + id)
	requireListed(ben, name)

	t.Log("She requests the upgrade, and he approves and watches it")
	adas.run(doc.next("upgrade request"), "awaiting-approval", "spec.version: "+oldVersion+" → "+newVersion)
	upgradePage := first.URL + "/upgrades/" + binary.Call[api.Cluster](admin, http.StatusOK, "GET /clusters/"+id, "").UpgradeID
	ada.Open(upgradePage)
	ada.Sees(`h1 [data-state="awaiting-approval"]`)
	requireWrites(t, name)
	bens.answer(doc.next("upgrade approve"), "y\n", "[y/N]", "succeeded")
	ada.Sees(`h1 [data-state="succeeded"]`)
	requireKubelets(t, cluster, newVersion, newVersion)

	t.Log("She backs up, stops the server, deletes its data, and restores")
	before := recordsOf(admin)
	adas.run(doc.next("slipway backup"), "1 encrypted credential")
	must(t, first.Cmd.Process.Signal(os.Interrupt))
	must(t, first.Cmd.Wait())
	marker := filepath.Join(folder, doc.names("slipway-data"), "marker")
	must(t, os.WriteFile(marker, nil, 0o600))
	restored := time.Now()
	servers.serve(doc.next("slipway restore"))
	if _, err := os.Stat(marker); err == nil {
		t.Fatal("the data directory was not deleted")
	}

	t.Log("Everything is there")
	await(t, "the encrypted credential to reach both clusters again", func() bool {
		return len(slices.DeleteFunc(binary.Call[api.List[api.Cluster]](admin, http.StatusOK, "GET /clusters", "").Items, func(c api.Cluster) bool {
			return c.Name != "mgmt" && c.ID != id || c.State != "stable" || !c.LastSeenAt.After(restored)
		})) == 2
	})
	adas.run(doc.next("upgrade show"), "mgmt", name, "succeeded", "ben@example.com")
	if seen := binary.Call[api.List[api.Cluster]](approver, http.StatusOK, "GET /clusters", "").Items; len(seen) != 1 || seen[0].Version != newVersion {
		t.Errorf("Ben's token shows %+v", seen)
	}
	after := recordsOf(admin)
	for _, want := range [][2]string{{"ada", "cluster.import"}, {"ada", "upgrade.request"}, {"ben@example.com", "upgrade.approve"}, {"", "fleet.restore"}} {
		if !slices.ContainsFunc(after.Audit, func(row auditRow) bool { return strings.HasPrefix(row.Actor, want[0]) && row.Action == want[1] }) {
			t.Errorf("the audit trail has no %q: %+v", want, after.Audit)
		}
	}
	after.Audit = after.Audit[:min(len(before.Audit), len(after.Audit))]
	if diff := cmp.Diff(before, after); diff != "" {
		t.Errorf("after the restore (-before +after):\n%s", diff)
	}

	t.Log("Both must sign in again")
	ada.Sees(".if-signed-out")
	ada.Open(upgradePage)
	ada.Do(sendKeys(`form[action="/login"] [name=name]`, "ada"), sendKeys("[name=password]", password))
	ada.Follow(`form[action="/login"] button`)
	provider.signIn(ben, upgradePage, "ben", doc.names("retail-leads"))
	for _, person := range []browser.Browser{ada, ben} {
		person.Sees(`h1 [data-state="succeeded"]`)
		person.Open(first.URL + "/account")
		person.Reads("#tokens", "laptop")
	}
}
