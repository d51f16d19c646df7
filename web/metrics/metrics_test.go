package metrics

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/capi"
	"slipway/internal/eks"
	"slipway/internal/eksa"
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/testkit"
	"slipway/jobs"
)

// world is a database and its metrics, under a clock that stands still.
type world struct {
	testing.TB
	*db.DB
	handler http.Handler
	now     time.Time
	config  fleet.ConfigStatus
}

func newWorld(t testing.TB) *world {
	w := &world{TB: t, DB: testkit.Must(db.Open(t.Context(), filepath.Join(t.TempDir(), "db"))), now: time.Unix(1_800_000_000, 0)}
	t.Cleanup(func() { testkit.Check(w.Close()) })
	w.Drivers = fleet.Drivers{capi.Driver{}, &eks.Driver{}, eksa.Driver{}}
	env := jobs.Env{DB: w.DB, Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return w.now }}
	w.handler = Handler(env, time.Minute, func() map[string]jobs.Load {
		return map[string]jobs.Load{"check": {}, "vpc": {}, "upgrade": {}, "rollout": {}, "readiness": {}}
	}, func() fleet.ConfigStatus { return w.config })
	return w
}

func (w *world) scrape(status int, lines ...string) string {
	w.Helper()
	answer := httptest.NewRecorder()
	w.handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if answer.Code != status {
		w.Fatalf("status %d: %s", answer.Code, answer.Body)
	}
	for _, line := range lines {
		if !strings.Contains(answer.Body.String(), "\n"+line+"\n") {
			w.Errorf("no %s in:\n%s", line, answer.Body)
		}
	}
	return answer.Body.String()
}

// add stores clusters that were checked 90 s ago. Each has an upgrade whose workers began ten minutes ago.
func (w *world) add(count int, version func(int) string, change func(*fleet.Upgrade)) {
	testkit.Check(w.Update(w.Context(), func(tx db.Tx) error {
		for i := range count {
			id := fleet.NewID()
			c := fleet.Cluster{ID: id, Name: id, Kind: fleet.CAPI, Version: version(i), Report: fleet.Report{Identity: id}, CheckedAt: w.now.Add(-90 * time.Second)}
			u := fleet.NewUpgrade(c, fleet.Plan{Steps: []fleet.Step{{Phase: fleet.PhaseWorkers}}}, fleet.Scheduling{}, account.User{}, w.now)
			u.State, u.StartedAt = fleet.Running, w.now.Add(-10*time.Minute)
			u.Progress[0] = fleet.Progress{State: fleet.StepRunning, StartedAt: u.StartedAt}
			change(&u)
			testkit.Check(tx.AddCluster(w.Context(), c))
			testkit.Check(tx.AddUpgrade(w.Context(), &u))
		}
		return nil
	}))
}

func usual(int) string { return "v1.33.5" }

func (w *world) succeed(u *fleet.Upgrade) {
	u.State, u.EndedAt, u.Progress[0].State, u.Progress[0].EndedAt = fleet.Succeeded, w.now, fleet.StepDone, w.now
}

func TestAScrapeShowsStallsAndAges(t *testing.T) {
	w := newWorld(t)
	w.add(2, usual, func(*fleet.Upgrade) {})
	w.add(1, usual, func(u *fleet.Upgrade) { u.CheckStall(0, w.now) })
	testkit.Check(w.Update(t.Context(), func(tx db.Tx) error {
		testkit.Check(tx.AddRollout(t.Context(), &fleet.Rollout{ID: "r", Members: []*fleet.Member{{Preview: fleet.Preview{LeftOut: "paused", LeftOutAs: fleet.MemberCannotGo}}}}))
		return tx.AddDelivery(t.Context(), notice.NewDelivery("oncall", notice.Notice{At: w.now.Add(-time.Minute)}))
	}))
	w.scrape(http.StatusOK,
		`slipway_clusters{kind="capi",state="upgrading"} 3`, `slipway_upgrades{state="running"} 2`, `slipway_stalled_upgrades{phase="workers"} 1`,
		`slipway_oldest_phase_age_seconds{phase="workers"} 600`, `slipway_oldest_check_age_seconds 90`, `slipway_rollout_clusters{standing="cannot-go"} 1`,
		`slipway_undelivered_notifications{state="pending"} 1`, `slipway_oldest_notification_age_seconds 60`)
}

func TestAPhaseIsCountedOnceEvenIfItsEndCommitsLate(t *testing.T) {
	w := newWorld(t)
	w.add(1, usual, w.succeed)
	w.now = w.now.Add(time.Second)
	w.scrape(http.StatusOK, `slipway_phase_duration_seconds_sum{phase="workers"} 600`)
	w.now = w.now.Add(-time.Second)
	w.add(1, usual, w.succeed)
	for range 3 {
		w.now = w.now.Add(45 * time.Second)
		w.scrape(http.StatusOK, `slipway_phase_duration_seconds_count{phase="workers"} 2`)
	}
}

func TestClustersCannotChooseLabelsOrMultiplySeries(t *testing.T) {
	w := newWorld(t)
	w.add(50, func(i int) string { return fmt.Sprintf("v1.%d.0-chosen", 100+i) }, w.succeed)
	w.add(2, func(int) string { return "chosen\xff" }, w.succeed)
	text := w.scrape(http.StatusOK, `slipway_clusters_by_version{version="unknown"} 2`, `slipway_clusters_by_version{version="other"} 31`)
	if strings.Contains(text, "chosen") {
		t.Errorf("a cluster's text is in:\n%s", text)
	}
}

func TestAScrapeShowsARefusedConfigFileAndKeysThatNeedARestart(t *testing.T) {
	w := newWorld(t)
	w.scrape(http.StatusOK, "slipway_config_last_reload_successful 1", "slipway_config_keys_needing_restart 0")
	w.config = fleet.ConfigStatus{Problem: "it is not YAML", NeedsRestart: []string{"aws", "oidc"}}
	w.scrape(http.StatusOK, "slipway_config_last_reload_successful 0", "slipway_config_keys_needing_restart 2")
}

func TestAScrapeFailsWithTheDatabase(t *testing.T) {
	w := newWorld(t)
	testkit.Check(w.Close())
	w.scrape(http.StatusInternalServerError)
}

// judge gives each cluster a verdict for its next minor.
func (w *world) judge(outcome func(i int) fleet.Outcome) {
	clusters := testkit.Must(w.FleetReadiness(w.Context(), fleet.Query{}))
	testkit.Check(w.Update(w.Context(), func(tx db.Tx) error {
		for i, before := range clusters {
			run := fleet.ReadinessRun{Minor: before.Minor + 1, Before: before, Results: []fleet.Result{{Cause: fleet.CauseAddon, Outcome: outcome(i)}}}
			testkit.Check(tx.ChangeReadiness(w.Context(), before.ID, func(c *fleet.ClusterReadiness) { c.Record(run, w.now) }))
		}
		return nil
	}))
}

func allBlocked(int) fleet.Outcome { return fleet.Blocker }

func TestAScrapeCountsVerdictsByTarget(t *testing.T) {
	w := newWorld(t)
	w.scrape(http.StatusOK, `slipway_readiness_clusters{target="next",verdict="blocked"} 0`, `slipway_readiness_old_verdicts{target="next"} 0`)
	w.add(3, usual, w.succeed)
	w.judge(func(i int) fleet.Outcome { return []fleet.Outcome{fleet.Blocker, fleet.Blocker, fleet.Pass}[i] })
	w.add(1, func(int) string { return "v1.34.1" }, w.succeed)
	w.now = w.now.Add(time.Hour)
	w.scrape(http.StatusOK,
		`slipway_readiness_clusters{target="next",verdict="blocked"} 2`, `slipway_readiness_clusters{target="next",verdict="ready"} 1`,
		`slipway_readiness_clusters{target="next",verdict="unknown"} 1`, `slipway_readiness_clusters{target="v1.34",verdict="unknown"} 0`,
		`slipway_readiness_clusters{target="v1.34",verdict="already-there"} 1`, `slipway_readiness_old_verdicts{target="next"} 0`,
		`slipway_readiness_oldest_verdict_age_seconds{target="next"} 3600`)
	w.now = w.now.Add(48 * time.Hour)
	w.scrape(http.StatusOK, `slipway_readiness_old_verdicts{target="next"} 3`)
}

func TestClustersCannotMultiplyTheTargetsOfReadiness(t *testing.T) {
	w := newWorld(t)
	w.add(50, func(i int) string { return fmt.Sprintf("v1.%d.0", 20+i) }, w.succeed)
	w.judge(allBlocked)
	testkit.WantEqual(t, strings.Count(w.scrape(http.StatusOK), "\nslipway_readiness_old_verdicts{"), maxTargets+1)
}

func BenchmarkScrapeOf2000Clusters(b *testing.B) {
	w := newWorld(b)
	w.add(1950, usual, w.succeed)
	w.add(50, usual, func(*fleet.Upgrade) {})
	w.judge(allBlocked)
	w.now = w.now.Add(time.Hour)
	w.scrape(http.StatusOK)
	for b.Loop() {
		w.scrape(http.StatusOK)
	}
}
