package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

// withErrorRate has one check, error-rate, which fails while the flag is set.
func withErrorRate(t *testing.T) (setting, *atomic.Bool) {
	failing := new(atomic.Bool)
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		value := map[bool]string{false: "0.002", true: "0.31"}[failing.Load()]
		_, _ = fmt.Fprintf(w, `{"status":"success","data":{"resultType":"vector","result":[{"metric":{},"value":[1,%q]}]}}`, value)
	}))
	t.Cleanup(prometheus.Close)
	return setting{rules: fleet.Rules{Checks: []fleet.TeamCheck{{
		Name: "error-rate", Type: fleet.PrometheusCheck, Selector: selector.Everything, URL: prometheus.URL, Query: "errors", Max: new(0.01),
		Interval: 50 * time.Millisecond, Timeout: fleet.MaxCheckTimeout,
	}}}}, failing
}

func TestAnUpgradeThatACheckHoldsSaysSoAndIsWaivedFromItsPage(t *testing.T) {
	t.Parallel()
	with, failing := withErrorRate(t)
	s := startWith(t, with)
	id, approver := s.requested(s.workload()), s.browser(account.Approver)
	path := "/upgrades/" + id
	approver.get(path).part("checks").want(http.StatusOK, "error-rate Not run yet").wantNot("Pass")
	approver.get(path+"/checks").want(http.StatusOK, "No check has run")

	failing.Store(true)
	s.decide(id, fleet.Approve)
	s.awaitState(id, fleet.NeedsAttention)
	approver.get("/").wantInOrder("Needs a person", "Held by a check", "error-rate", "Review the checks", "Under way")
	s.browser(account.Operator).get(path).want(http.StatusOK, "can waive them").wantNoForm("/waive")
	page := approver.get(path).want(http.StatusOK, "Held by a check", "Waive and go on").wantNot("health issue").wantInert()
	page.part("checks").wantInOrder("error-rate", "Fail", "ago", "0.31", "max 0.01", "0 passed")
	page.submit("/waive", fields{"reason": "a load test"}).follow().wantInOrder("Waived by approver", "a load test", "error-rate")
	s.awaitState(id, fleet.Succeeded)
}

func TestEveryResultIsDrawnAndListedEvenOfACheckThatIsGone(t *testing.T) {
	t.Parallel()
	s := start(t)
	id, viewer := s.requested(s.workload()), s.browser(account.Viewer)
	path := "/upgrades/" + id
	viewer.get(path).wantNot("All results")
	for i, r := range []fleet.CheckResult{
		{Outcome: fleet.CheckPassed, Value: new(-1.7e308), Message: "low"},
		{Outcome: fleet.CheckFailed, Value: new(1.7e308), Message: "high"},
		{Outcome: fleet.CheckUnknown, Message: "<img src=x>"},
	} {
		r.Check, r.At = "api-latency", s.Now().Add(time.Duration(i-3)*time.Minute)
		s.update(func(tx db.Tx) error { return tx.AddCheckResults(t.Context(), id, []fleet.CheckResult{r}, i == 2) })
	}

	chart := viewer.get(path).wantInert().part("checks").wantInOrder("api-latency Unknown", "<img src=x>", "soak").wantNot("max")
	if strings.Contains(chart.body, "NaN") || strings.Contains(chart.body, "Inf") {
		t.Errorf("a coordinate is not a number: %s", chart.body)
	}
	chart.click("1 passed, 1 failed, 1 unknown").wantInert().wantInOrder("Check: api-latency", "Unknown soak", "High", "Low", "3 results")
	viewer.get(path+"/checks?outcome=fail").want(http.StatusOK, "High", "1 result").wantNot("Low")
	viewer.get(path+"/checks?limit=1").want(http.StatusOK, "1 of 3 results", "Next page")
	viewer.get(path+"/checks?outcome=good").want(http.StatusUnprocessableEntity, "These filters cannot be used")
	viewer.get("/upgrades/gone/checks").want(http.StatusNotFound)
}

// haltedPatch has a patch rollout of canary and then shop requested through the form, and fails a check in the canary's soak.
func haltedPatch(t *testing.T) (s *site, path, old, next string) {
	with, failing := withErrorRate(t)
	s = startWith(t, with)
	_, old, next = s.behindOnEKS("canary", "shop")
	path = s.browser(account.Operator).get("/rollouts/new").
		submit("/rollouts", fields{"patch": "on", "wave.0.clusters": "canary", "wave.0.soak": "1h", "wave.1.clusters": "shop"}).location()
	s.browser(account.Approver).awaitPage(path, "Approve the rollout").wantInOrder("Patch rollout", "keeps its minor", "v1.33 with "+next, "canary", "Nodegroup general: "+next).
		wantNoForm("/revert").submit("/approve", nil).want(http.StatusSeeOther)
	s.await("the soak", func() bool {
		return !testkit.Must(s.DB.Rollout(t.Context(), strings.TrimPrefix(path, "/rollouts/"))).Waves[0].SoakFrom.IsZero()
	})
	failing.Store(true)
	s.awaitRollout(path, fleet.NeedsAttention)
	return s, path, old, next
}

func TestARolloutThatACheckHaltsNamesEveryWayOnAndIsWaived(t *testing.T) {
	t.Parallel()
	s, path, _, next := haltedPatch(t)
	operator := s.browser(account.Operator).get(path).wantNoForm("/waive").wantInert()
	operator.part("ways-on").want(http.StatusOK, "retry", "skip", "waive", "revert")
	operator.part("issues").wantInOrder("Held by a check", "canary", "error-rate").click("See its charts").
		want(http.StatusOK, "In its soak, the latest result of error-rate was not a pass").part("checks").wantInOrder("Fail", "soak")
	operator.click("Copy").wantKept("/rollouts", fields{"patch": "on", "version": "", "wave.0.clusters": "canary"})
	operator.click("Markdown").want(http.StatusOK, "canary", next)
	operator.click("CSV").want(http.StatusOK, "canary", next)

	s.browser(account.Approver).get(path).submit("/waive", fields{"reason": "a load test", "issuesHash": "0123"}).want(http.StatusConflict, "have changed").
		wantKept("/waive", fields{"reason": "a load test"}).submit("/waive", nil).follow().want(http.StatusOK, "Waived for canary").wantNot("Held by a check")
}

func TestAHaltedRolloutIsRevertedFromItsPage(t *testing.T) {
	t.Parallel()
	s, path, old, _ := haltedPatch(t)
	operator := s.browser(account.Operator)
	halted := operator.get(path).want(http.StatusOK, "What is left of this rollout is cancelled now", "It needs an approval")
	back := halted.submit("/revert", nil).location()
	halted.submit("/revert", nil).want(http.StatusConflict, "already reverts this one")

	preview := s.browser(account.Approver).awaitPage(back, "Approve the rollout").wantNot("shop").
		want(http.StatusOK, "Revert of the patch rollout", "back to "+old, "Does not hold the revert: the check error-rate fails")
	preview.click("Open the upgrade").part("already-failing").want(http.StatusOK, "error-rate", "None of these holds the revert")
	preview.click("an earlier rollout").want(http.StatusOK, "Cancelled", "Its revert Awaiting approval").wantNoForm("/revert")
	preview.submit("/approve", nil).want(http.StatusSeeOther)
	s.awaitRollout(back, fleet.Succeeded)
	operator.get("/rollouts").wantInOrder("Revert of the patch rollout", "revert", "Succeeded", "Patch rollout", "patch", "Cancelled")
}
