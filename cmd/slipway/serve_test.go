package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"slipway/handlers/api"
	"slipway/internal/auth"
	"slipway/internal/sandbox"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
)

func wantAbsent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s should not exist: %v", path, err)
	}
}

// importLab imports a simulated cluster, and returns it.
func importLab(t *testing.T, s serving, token string) *kubesim.Server {
	simulation := testkit.Must(sandbox.Start(5 * time.Millisecond))
	t.Cleanup(simulation.Close)
	lab := simulation.AddStandalone("lab", "v1.33.5", 1)
	s.call(http.StatusCreated, "POST /api/v1/clusters", token, map[string]string{"name": "lab", "kubeconfig": string(lab.Kubeconfig())})
	return lab
}

func TestServePrintsTheOneTimeLinkOnlyWhileThereIsNoAdmin(t *testing.T) {
	t.Parallel()
	serve := serveIn(filepath.Join(t.TempDir(), "new", "data"), "--log-level", "debug")
	link := func(s serving) string {
		return s.printed(`Create the first admin at ` + regexp.QuoteMeta(s.address) + `/setup\?token=(\w+)`)
	}
	first := serve.serves(t)
	old := link(first)
	first.stop()

	second := serve.serves(t)
	token := link(second)
	second.call(http.StatusForbidden, "GET /setup?token="+old, "", nil)
	second.call(http.StatusOK, "GET /setup?token="+token, "", nil)
	second.call(http.StatusSeeOther, "POST /setup", "", url.Values{"token": {token}, "name": {"ada"}, "password": {"correct horse"}})
	second.stop()
	if log := second.stderr.String(); strings.Contains(log, token) || !strings.Contains(log, "path=/setup") || !strings.Contains(log, "msg=stopped") {
		t.Errorf("the log must have the requests and the stop, and not the token:\n%s", log)
	}

	third := serve.serves(t)
	if got, want := third.stdout.String(), "Slipway is at "+third.address+"\n"; got != want {
		t.Errorf("it printed %q, want %q", got, want)
	}
}

func TestASecondServerIsRefusedTheDataDirectoryAndThePort(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := serveIn(dir).serves(t)
	serveIn(dir).fails(t, "a Slipway server is using "+dir)
	other := t.TempDir()
	serveIn(other, "--listen", strings.TrimPrefix(first.address, "http://")).fails(t, "address already in use: choose another address with --listen")
	first.call(http.StatusOK, "GET /healthz", "", nil)

	first.stop()
	serveIn(dir).serves(t)
	serveIn(other).serves(t)
}

func TestDataSurvivesARestartEncryptedAndPrivate(t *testing.T) {
	t.Parallel()
	dir, token := withAdmin(t)
	first := serveIn(dir).serves(t)
	lab := importLab(t, first, token)
	first.stop()

	credential := regexp.MustCompile(`token: (\S+)`).FindSubmatch(lab.Kubeconfig())[1]
	for _, path := range append(testkit.Must(filepath.Glob(filepath.Join(dir, "*"))), dir) {
		if mode := testkit.Must(os.Stat(path)).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %s", path, mode)
		}
		if content, _ := os.ReadFile(path); strings.Contains(string(content), string(credential)) || strings.Contains(string(content), token) {
			t.Errorf("%s holds a credential in clear", path)
		}
	}

	restart := time.Now()
	second := serveIn(dir).serves(t)
	await(t, "the stored credential to reach the cluster again", func() bool {
		var clusters api.List[api.Cluster]
		testkit.Check(json.Unmarshal([]byte(second.call(http.StatusOK, "GET /api/v1/clusters", token, nil)), &clusters))
		return clusters.Items[0].Name == "lab" && !clusters.Items[0].LastSeenAt.Before(restart.Truncate(time.Millisecond))
	})
}

func TestEncryptedCredentialsWithoutTheirKeyStopTheServerAndMakeNoNewKey(t *testing.T) {
	t.Parallel()
	dir, token := withAdmin(t)
	usual, right := filepath.Join(dir, "slipway.key"), filepath.Join(t.TempDir(), "right.key")
	first := serveIn(dir, "--key-file", right).serves(t)
	importLab(t, first, token)
	first.stop()

	serveIn(dir).fails(t, "restore their key or name it with --key-file")
	wantAbsent(t, usual)
	serveIn(dir, "--key-file", right+".typo").fails(t, "restore their key")
	wantAbsent(t, right+".typo")

	testkit.Check(auth.CreateKeyFile(usual))
	serveIn(dir).fails(t, usual+" is not the key that encrypted the stored credentials")
	testkit.Check(os.WriteFile(usual, []byte("not a key"), 0o600))
	serveIn(dir).fails(t, usual+" is not a key")
	serveIn(dir, "--key-file", right).serves(t)
}

func TestServeNamesASettingThatCannotWork(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "file")
	testkit.Check(os.WriteFile(file, nil, 0o600))
	// The data directory cannot work either, so no mistake here can open a listener.
	for cause, flags := range map[string][]string{
		"as the data directory":             nil,
		"--listen is empty":                 {"--listen", ""},
		"--unreachable-after must be at":    {"--unreachable-after", "0s"},
		"--check-interval must be at least": {"--check-interval", "0s"},
		"--log-level":                       {"--log-level", "loud"},
	} {
		serveIn(file, flags...).fails(t, cause)
	}
}

func TestServeOffersNoDemoSignIn(t *testing.T) {
	t.Parallel()
	serveIn(t.TempDir()).serves(t).call(http.StatusUnauthorized, "POST /login/demo", "", url.Values{"role": {"admin"}})
}

func TestThePrintedAddressIsOneThatABrowserCanOpen(t *testing.T) {
	t.Parallel()
	for ip, want := range map[string]string{
		"::": "http://127.0.0.1:80", "0.0.0.0": "http://127.0.0.1:80", "::1": "http://[::1]:80", "192.0.2.1": "http://192.0.2.1:80",
	} {
		if got := browserAddress(&net.TCPAddr{IP: net.ParseIP(ip), Port: 80}); got != want {
			t.Errorf("%s is printed as %s, want %s", ip, got, want)
		}
	}
}
