package main

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway/handlers/api"
	"slipway/internal/testkit"
)

const patchCatalog = "catalog: [{version: v1.33.5, images: {aws: ami-new}}]\n"

// newPatchTeam is a team whose clusters run ami-old, where the catalog has ami-new. Its check fails while failing is set.
func newPatchTeam(t *testing.T, names ...string) (m team, configFile string, failing *atomic.Bool) {
	failing = new(atomic.Bool)
	probe := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if failing.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(probe.Close)
	configFile = fileWith(t.TempDir(), "config.yaml", patchCatalog+"checks: [{name: front, type: http, url: "+probe.URL+", interval: 1s}]\n")
	return newTeamWith(t, "ami-old", []string{"--config", configFile}, names...), configFile, failing
}

func TestTheClientPatchesAClusterAheadOfARolloutAndRevertsThatPatch(t *testing.T) {
	t.Parallel()
	m, _, failing := newPatchTeam(t, "shop")
	wantTexts(t, m.admin.do("image list --state behind --cluster shop").succeeds(t), "shop shop-general 1 behind", "v1.33.5 ami-old v1.33.5 ami-new")
	wantTexts(t, m.admin.do("cluster nodes shop --search general").succeeds(t), "KERNEL", "shop-general ready v1.33.5 ami-old")
	wantTexts(t, m.admin.do("cluster show shop").succeeds(t), "IMAGE SYSTEM", "ami-old")
	m.admin.do("cluster nodes other").start(t).exits(4, "no cluster")
	m.admin.do("upgrade request shop").start(t).exits(1, "or --patch")

	r := decoded[api.Rollout](t, m.admin.do("rollout request --patch --wave env=shop"))
	testkit.WantEqual(t, decoded[api.Upgrade](t, m.admin.do("upgrade show shop")).RolloutID, r.ID)
	m.admin.do("upgrade revert shop").start(t).exits(5, "nothing was written")
	failing.Store(true)
	u := decoded[api.Upgrade](t, m.admin.do("upgrade request shop --patch"))
	m.approver.do("upgrade approve shop --plan-hash", u.PlanHash).succeeds(t)
	await(t, "the check to hold it", func() bool { return decoded[api.Upgrade](t, m.admin.do("upgrade show shop")).IssuesHash != "" })
	shown := m.admin.do("upgrade show shop").succeeds(t) + m.admin.do("upgrade list").succeeds(t) + m.admin.do("rollout show", r.ID).succeeds(t)
	wantTexts(t, shown, "shop (Patch to ami-new)", "shop-general: ami-old → ami-new", "Checks that hold the next write", "(held by a check)", "v1.33.5 (aws=ami-new)")
	if strings.Contains(shown, "v1.33.5 → v1.33.5") {
		t.Errorf("a version goes to itself:\n%s", shown)
	}
	wantTexts(t, m.admin.do("upgrade checks shop --outcome fail").succeeds(t), "front upgrade fail")
	m.approver.do("upgrade waive shop --reason noise").succeeds(t)
	m.admin.do("upgrade watch --interval 20ms", u.ID).succeeds(t)

	wantTexts(t, m.admin.do("upgrade revert shop --reason slow").succeeds(t), "shop (Revert to ami-old)", "Reverts: "+u.ID, "awaiting-approval")
}

func TestTheClientWaivesRevertsAndReportsAPatchRollout(t *testing.T) {
	t.Parallel()
	m, _, failing := newPatchTeam(t, "dev", "prod")
	m.admin.do("rollout request --wave env=dev").start(t).exits(1, "either a version or --patch")
	m.admin.do("rollout request 1.34 --patch --wave env=dev").start(t).exits(1, "either a version or --patch")
	r := decoded[api.Rollout](t, m.admin.do("rollout request --patch --name May --wave env=dev --wave env=prod --soak 1h"))
	m.approver.do("rollout approve May --plan-hash", r.PlanHash).succeeds(t)
	await(t, "the soak", func() bool { return decoded[api.Rollout](t, m.admin.do("rollout show May")).Tally.Done == 1 })
	failing.Store(true)
	m.admin.do("rollout watch May --interval 20ms").start(t).exits(8, "front")
	hash := decoded[api.Rollout](t, m.admin.do("rollout show May")).IssuesHash
	wantTexts(t, m.admin.do("rollout show May").succeeds(t), "Issues hash: "+hash, "dev: the check front fails")
	m.approver.do("rollout waive May").start(t).exits(1, "--reason")
	m.approver.do("rollout waive May prod --reason noise").start(t).exits(5, "no check holds")
	wantTexts(t, m.approver.do("rollout waive May dev --reason noise --issues-hash", hash).succeeds(t), "running")

	wantTexts(t, m.admin.do("rollout revert May --reason slow").succeeds(t), "1 cluster to the previous images", "Reverts: "+r.ID, "dev-general=ami-old")
	wantTexts(t, m.admin.do("rollout list").succeeds(t), "May patch cancelled", "Revert of May revert awaiting-approval")
	wantTexts(t, m.admin.do("rollout report May").succeeds(t), "# May", "ami-old | v1.33.5, ami-new | done |", "noise")
	text, marked := strings.CutPrefix(m.admin.do("rollout report May --format csv").succeeds(t), "\ufeff")
	if rows := testkit.Must(csv.NewReader(strings.NewReader(text)).ReadAll()); !marked || len(rows) != 3 {
		t.Errorf("the CSV is %q", text)
	}
	testkit.WantEqual(t, decoded[map[string]string](t, m.admin.do("rollout report May --format csv"))["csv"], text)
	m.admin.do("rollout report May --format pdf").start(t).exits(1, "markdown, csv")
}

func TestTheClientSavesAndSchedulesAPattern(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	m.admin.do("pattern save usual").start(t).exits(1, "one of --wave")
	wantTexts(t, m.admin.do("pattern save usual --wave env=dev --wave * --soak 1h").succeeds(t), "Saved usual, with 2 waves")
	m.admin.do("pattern schedule usual daily").start(t).exits(1, "weekly, monthly")
	m.admin.do("pattern schedule usual weekly --first Monday").start(t).exits(1, "--first takes a time")
	wantTexts(t, m.admin.do("pattern schedule usual monthly --first", time.Now().Add(time.Hour).Format(time.RFC3339)).succeeds(t), "monthly, next at")
	wantTexts(t, m.admin.do("pattern list").succeeds(t), "usual Wave 1,Wave 2 root monthly")
	wantTexts(t, m.admin.do("pattern schedule usual never").succeeds(t), "has no schedule")
	m.admin.do("pattern delete usual").start(t).exits(0, "")
	m.admin.do("pattern schedule usual weekly").start(t).exits(4, "pattern")
}

func TestTheAPIReloadsTheConfigAndRefusesABadOne(t *testing.T) {
	t.Parallel()
	m, file, _ := newPatchTeam(t)
	token := m.admin["SLIPWAY_TOKEN"]
	testkit.Check(os.WriteFile(file, []byte("checks: [{name: front, type: ping}]"), 0o600))
	wantTexts(t, m.server.call(http.StatusUnprocessableEntity, "POST /api/v1/config/reload", token, nil), "nothing has changed", "ping")
	wantTexts(t, m.server.call(http.StatusOK, "GET /api/v1/config", token, nil), `"problemSince"`, `"name":"front"`)
	testkit.Check(os.WriteFile(file, []byte(patchCatalog), 0o600))
	wantTexts(t, m.server.call(http.StatusOK, "POST /api/v1/config/reload", token, nil), `"checks":[]`)
}

func TestShowGivesTheRollbackDeadline(t *testing.T) {
	t.Parallel()
	for left, want := range map[time.Duration]string{time.Hour: "Slipway never asks it to", -time.Hour: "Rollback deadline: passed at"} {
		server := standIn(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"rollbackDeadline": %q}`, time.Now().Add(left).Format(time.RFC3339))
		})
		wantTexts(t, remoteAt(server, "dummy").do("upgrade show", strings.Repeat("a", 26)).succeeds(t), want)
	}
}
