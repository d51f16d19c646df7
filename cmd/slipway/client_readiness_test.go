package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/testkit"
)

func TestTheClientGatesOnReadinessAndRollsOutWhatIsReady(t *testing.T) {
	t.Parallel()
	catalog := fileWith(t.TempDir(), "config.yaml", "catalog: [{version: v1.34.1}]")
	m := newTeamWith(t, "", []string{"--config", catalog}, "dev", "prod", "lab")
	for name, tag := range map[string]string{"prod": "v1.12.3", "lab": "latest"} {
		server := m.clusters[name].Server
		server.Store.Ensure(server.NewWorkload("Deployment", "cert-manager", "cert-manager", "quay.io/jetstack/cert-manager-controller:"+tag))
	}
	exits := func(words string, code int, cause string) string {
		t.Helper()
		return m.admin.do(words).start(t).exits(code, cause)
	}

	wantTexts(t, exits("readiness --version 1.34 --refresh -l env", 10, "not ready for v1.34: 1 blocked, 1 unknown, 1 ready"), "prod v1.33.5 v1.34 blocked", "cert-manager 1.12", "(move to 1.")
	wantTexts(t, exits("readiness --cluster dev", 0, ""), "Ready for the next minor: 1 ready")
	exits("readiness -l env!=prod,env", 11, "not known to be ready")
	exits("readiness --version 1.33 -l env", 0, "")
	exits("readiness --version 1.36 --cluster dev", 11, "1 unknown")
	exits("readiness -l env=none --refresh", 4, "no cluster matches")
	if printed := exits("readiness -l env --verdict ready -o json", 10, "1 blocked"); !strings.Contains(printed, `"name": "dev"`) || strings.Contains(printed, `"name": "prod"`) {
		t.Errorf("it printed:\n%s", printed)
	}
	wantTexts(t, exits("readiness --by-cause --by-label env", 10, ""), "cert-manager 1.12 blocks 1 cluster", "prod 1 0 0 0 0", "(none)")
	wantTexts(t, exits("readiness --format markdown", 10, ""), "## Work by cause")
	wantTexts(t, exits("readiness --format csv", 10, ""), "cluster,clusterId,")
	m.admin.with("SLIPWAY_VERSION", "1.4.0").do("readiness -l env=prod").start(t).exits(10, "the next minor")
	m.admin.do("readiness --version", " ").fails(t, "--version is empty")
	m.admin.do("readiness --version soon").fails(t, "not a minor")

	wantTexts(t, m.admin.do("cluster addons prod").succeeds(t), "cert-manager 1.12.3 v1.", "Deployment cert-manager/cert-manager")
	wantTexts(t, m.admin.do("addon list --name cert-manager").succeeds(t), "cert-manager unknown unknown unknown - 1 lab")

	exits("rollout request 1.34 --ready --wave env=prod --wave env=dev", 5, "wave 1 has no ready cluster")
	exits("rollout request 1.34 --ready --wave env=dev --wave env", 5, "wave 2 has no ready cluster")
	m.admin.do("rollout request 1.34 --ready --wave", "").fails(t, "no selector")
	m.admin.do("rollout request --patch --ready --wave *").fails(t, "--ready goes with a version")
	clusters := decoded[api.Rollout](t, m.admin.do("rollout request 1.34 --ready --wave *")).Waves[0].Clusters
	exits("rollout request 1.34 --ready --wave *", 5, "wave 1 has no ready cluster") // its one cluster is now taken
	if len(clusters) != 1 || clusters[0].Name != "dev" {
		t.Errorf("the rollout has %+v", clusters)
	}
}

// scriptedReadiness is a server that gives the summaries in turn, and then repeats the last. An empty one is a restart.
func scriptedReadiness(t *testing.T, summaries ...string) remote {
	var reads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := `{"items": [], "selected": 1, "pending": 1}`
		if strings.HasSuffix(r.URL.Path, "/summary") {
			answer = summaries[min(int(reads.Add(1)), len(summaries))-1]
		}
		if answer == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		testkit.Must(fmt.Fprint(w, answer))
	}))
	t.Cleanup(server.Close)
	return remoteAt(server.URL, "token")
}

func TestTheGateWaitsForARefreshAndNeverPassesAnOldVerdict(t *testing.T) {
	t.Parallel()
	const (
		pending = `{"clear": 1, "counts": {"total": 1, "ready": 1, "pending": 1}}`
		blocked = `{"counts": {"total": 1, "blocked": 1}}`
	)
	scriptedReadiness(t, pending, pending, "", blocked).do("readiness --refresh").start(t).exits(10, "1 blocked")
	scriptedReadiness(t, pending).do("readiness --refresh --timeout 50ms").start(t).exits(9, "after 50ms, with 1 cluster still to check")
	scriptedReadiness(t, `{"counts": {"total": 1, "ready": 1, "old": 1}}`).do("readiness").start(t).exits(11, "1 ready; 1 with an old verdict")

	partly := scriptedReadiness(t, `{"clear": 3, "helmLeftOut": 1, "counts": {"total": 3, "ready": 3}}`)
	wantTexts(t, partly.do("readiness --refresh").start(t).exits(0, ""), "Your role cannot refresh 2 clusters", "Helm was not checked in 1 cluster")
}
