package web

import (
	"net/http"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	"slipway/internal/testkit"
)

func TestTheFrontPageRanksWhatNeedsAPerson(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload()
	plan := s.upgrade(s.requested(w)).Plan
	plan.Steps[0].Tool = fleet.Flux
	add := func(name string, state fleet.UpgradeState, p fleet.Progress, found ...fleet.Result) string {
		u := fleet.NewUpgrade(s.imported(s.sandbox.AddStandalone(name, "v1.33.5", 1)), plan, fleet.Scheduling{}, s.user("operator", account.Operator), s.Now())
		u.State, u.Progress[0], u.Preflight.Results = state, p, found
		s.update(func(tx db.Tx) error { return tx.AddUpgrade(t.Context(), &u) })
		return u.ID
	}
	add("moving", fleet.Running, fleet.Progress{})
	add("resting", fleet.Paused, fleet.Progress{})
	add("risky", fleet.AwaitingApproval, fleet.Progress{}, fleet.NewResult(fleet.CauseWebhook, fleet.Blocker, "a webhook is dead"))
	git := add("git", fleet.Running, fleet.Progress{AwaitsCommit: true})
	s.program(account.Viewer).call("GET /upgrades/"+git, nil).wantJSON(fields{"phases.0.steps.0.awaitsCommit": "true"})
	add("starved", fleet.Running, fleet.Progress{Diagnoses: []fleet.Diagnosis{{Cause: fleet.CauseInfrastructure, Summary: "no capacity", Alarm: true}}})
	add("refused", fleet.NeedsAttention, fleet.Progress{})
	silent := s.sandbox.AddStandalone("silent", "v1.33.5", 1)
	id := s.imported(silent).ID
	silent.SetFault(apiserver.Down)
	testkit.Must(s.Clusters.Refresh(t.Context(), id))
	s.await("silent to be unreachable", func() bool { return testkit.Must(s.DB.Cluster(t.Context(), id)).State == fleet.Unreachable })

	s.browser(account.Viewer).get("/").wantInert().wantInOrder(
		"Needs a person", "refused", "Review and retry", "starved", "no capacity", "See the remedy", "git", "Commit the change",
		"risky", "a webhook is dead", "Review the blockers", "prod", "Review the plan", "silent", "Check the connection", "resting", "Review and resume",
		"Under way", "moving", "Fleet by version")
}

func TestEachClusterShowsItsEndOfSupport(t *testing.T) {
	t.Parallel()
	in := func(days int) time.Time { return time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, days) }
	s := startWith(t, setting{lifecycle: fleet.Lifecycle{Releases: []fleet.Release{
		{Series: "v1.31", End: in(-5)}, {Series: "v1.32", End: in(30)}, {Series: "v1.33", End: in(200)},
	}}})
	viewer := s.browser(account.Viewer)
	for version, want := range map[string]struct{ state, text string }{
		"v1.31.0": {"ended", "ended " + in(-5).Format(time.DateOnly)},
		"v1.32.0": {"ending", "ends " + in(30).Format(time.DateOnly)},
		"v1.33.0": {"supported", "until " + in(200).Format(time.DateOnly)},
		"v1.34.0": {"unknown", "unknown"},
	} {
		path := "/clusters/" + s.imported(s.sandbox.AddStandalone(want.state, version, 1)).ID
		viewer.get(path).want(http.StatusOK, "Support "+want.text)
		viewer.get("/clusters").want(http.StatusOK, version+" "+want.text)
		viewer.get("/").want(http.StatusOK, version[:5]+" 1 "+want.text)
		s.program(account.Viewer).call("GET "+path, nil).wantJSON(fields{"support.state": want.state})
	}
}
