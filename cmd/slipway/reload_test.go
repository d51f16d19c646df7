package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"slipway/internal/testkit"
)

func TestServeReloadsItsConfigFileAndOutlastsABadOne(t *testing.T) {
	t.Parallel()
	var got testkit.Transcript
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&got, r.Body) }))
	t.Cleanup(chat.Close)
	dir, token := withAdmin(t)
	file := configFile(t, "maxRunningUpgrades: 5")
	s := serveIn(dir, "--config", file).serves(t)
	write := func(text, metric string) {
		testkit.Check(os.WriteFile(file, []byte(text), 0o600))
		await(t, metric, func() bool {
			return strings.Contains(s.call(http.StatusOK, "GET /metrics", token, nil), "\n"+metric+"\n")
		})
	}
	write("catalog: [{version: v1.34.77}]\nutilities: []\nnotifications: [{name: oncall, type: slack, url: '"+chat.URL+"/hush'}]", "slipway_config_keys_needing_restart 1")
	write("catalog: [{version: '"+chat.URL+"/hush'}]", "slipway_config_last_reload_successful 0")

	s.call(http.StatusAccepted, "POST /api/v1/notifications/receivers/oncall/test", token, nil)
	await(t, "the new receiver's notice", func() bool { return strings.Contains(got.String(), "A test from Slipway") })
	trail := s.call(http.StatusOK, "GET /api/v1/audit", token, nil)
	if wantSaid(t, trail, "added catalog, notifications", "config.refuse", "catalog[0].version"); strings.Contains(trail+s.stderr.String(), "hush") {
		t.Errorf("the receiver's URL is in the trail or the log:\n%s\n%s", trail, &s.stderr)
	}
}

// It is not parallel, since every server in this process gets the signal.
func TestSIGHUPDoesNotEndAServerWithNoConfigFile(t *testing.T) {
	s := serveIn(t.TempDir()).serves(t)
	testkit.Check(testkit.Must(os.FindProcess(os.Getpid())).Signal(syscall.SIGHUP))
	await(t, "the log to say why nothing is reloaded", func() bool { return strings.Contains(s.stderr.String(), "there is no config file to reload") })
	s.call(http.StatusOK, "GET /healthz", "", nil)
}
