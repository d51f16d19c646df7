package web

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"slipway/internal/account"
	"slipway/internal/config"
	"slipway/internal/testkit"
	"slipway/jobs/reload"
)

func TestTheConfigPageListsTheChecksWithoutTheirAddresses(t *testing.T) {
	t.Parallel()
	with, _ := withErrorRate(t)
	with.rules.Checks[0].Token = "never-shown"
	s := startWith(t, with)
	s.secret("never-shown")
	s.browser(account.Admin).get("/config").want(http.StatusOK, "without a config file", "error-rate prometheus every cluster 50ms").
		wantNot(with.rules.Checks[0].URL).wantNoForm("/reload").wantInert()
}

func TestARefusedConfigFileShowsOnTheOverviewUntilItIsCorrected(t *testing.T) {
	t.Parallel()
	path, noEnv := filepath.Join(t.TempDir(), "slipway.yaml"), func(string) string { return "" }
	write := func(text string) { testkit.Check(os.WriteFile(path, []byte(text), 0o600)) }
	write("{}")
	file := config.NewLive(path, noEnv, testkit.Must(config.Read(path, noEnv)))
	s := startWith(t, setting{adjust: func(server *Server) {
		// Nothing polls this one, so only the button reloads it.
		server.pages.Config = reload.New(server.pages.Env, reload.Options{File: file})
	}})
	admin, viewer := s.browser(account.Admin), s.browser(account.Viewer)
	limited, _ := s.member("dana", account.Grant{Role: account.Viewer, Selector: "team=shop"})
	page := admin.get("/config").want(http.StatusOK, path, "Last loaded")

	write("zebra: true")
	page.submit("/reload", nil).want(http.StatusUnprocessableEntity, "nothing has changed", "zebra")
	admin.get("/").click("See the config").want(http.StatusOK, "has been refused")
	viewer.get("/").want(http.StatusOK, "has been refused", "zebra", "stay in force").wantNot("See the config")
	limited.get("/").want(http.StatusOK, "has been refused").wantNot("zebra")

	write("externalUrl: https://elsewhere.example")
	page.submit("/reload", nil).follow().wantNot("has been refused")
	viewer.get("/").want(http.StatusOK, "needs a restart", "do not reload: externalUrl")
}
