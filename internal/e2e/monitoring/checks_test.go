//go:build e2e

// Package monitoring tests the checks against a real Prometheus and Alertmanager, and Slipway's own metrics and rules with promtool. It needs no API server.
package monitoring

import (
	"math"
	"strings"
	"testing"

	"slipway/internal/checks"
	"slipway/internal/e2e/rig"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// servers evaluates checks for a test.
type servers struct{ *rig.Monitoring }

func (s servers) query(text string) fleet.TeamCheck {
	return fleet.TeamCheck{Name: "errors", Type: fleet.PrometheusCheck, URL: s.PrometheusURL, Query: text, Max: new(rig.MaxErrorRatio)}
}

func (s servers) alerts(matchers ...string) fleet.TeamCheck {
	return fleet.TeamCheck{Name: "alerts", Type: fleet.AlertmanagerCheck, URL: s.AlertmanagerURL, Matchers: matchers}
}

// want evaluates a check for a cluster whose label "shop" has its name.
func want(t *testing.T, check fleet.TeamCheck, cluster string, outcome fleet.CheckOutcome, message string) fleet.CheckResult {
	t.Helper()
	got := checks.Evaluator{}.Evaluate(t.Context(), check, testkit.Must(check.Values(cluster, map[string]string{"shop": cluster})))
	if got.Outcome != outcome || !strings.Contains(got.Message, message) {
		t.Errorf("%s%s for %q: got %s, %q; want %s, %q", check.Query, check.Matchers, cluster, got.Outcome, got.Message, outcome, message)
	}
	return got
}

func TestChecksOnRealServers(t *testing.T) {
	t.Parallel()
	s := servers{rig.StartMonitoring(t)}
	ratio, firing := s.query(rig.ErrorRatio+`{cluster="{{cluster}}"}`), s.alerts(`severity="critical"`, `cluster="{{cluster}}"`)
	s.SetErrorRatio(t, "calm", 0.01)
	s.SetErrorRatio(t, "burning", 0.31)

	t.Run("a cluster fails while its metric is out of bounds and its alert fires", func(t *testing.T) {
		testkit.WantEqual(t, want(t, ratio, "calm", fleet.CheckPassed, "within").Value, new(0.01))
		want(t, firing, "calm", fleet.CheckPassed, "no matching alert")
		s.SetErrorRatio(t, "mended", 0.2)
		want(t, ratio, "mended", fleet.CheckFailed, "0.2 is above the maximum of 0.05")
		before := want(t, firing, "mended", fleet.CheckFailed, "the alert "+rig.ErrorAlert+" is firing")
		s.SetErrorRatio(t, "mended", 0.4)
		testkit.WantEqual(t, want(t, firing, "mended", fleet.CheckFailed, "").Failures, before.Failures)
		s.SetErrorRatio(t, "mended", 0)
		want(t, ratio, "mended", fleet.CheckPassed, "within")
		want(t, firing, "mended", fleet.CheckPassed, "no matching alert")
	})

	t.Run("each kind of result is judged", func(t *testing.T) {
		s.SetErrorRatio(t, "idle", math.NaN())
		want(t, ratio, "idle", fleet.CheckUnknown, "is NaN")
		want(t, ratio, "absent", fleet.CheckUnknown, "no series")
		want(t, s.query(rig.ErrorRatio), "", fleet.CheckFailed, `cluster="burning"`)
		want(t, s.query("scalar(up) - 1"), "", fleet.CheckPassed, "0 is within")
		want(t, s.query("up / 0"), "", fleet.CheckFailed, "+Inf is above")
		want(t, s.query(rig.ErrorRatio+" + on (job) "+rig.ErrorRatio), "", fleet.CheckUnknown, "the query failed: found duplicate series")
		want(t, s.query(`label_replace(up, "a", "b", "c", "(")`), "", fleet.CheckUnknown, "the query failed: invalid regular expression")
		want(t, s.query("sum(up"), "", fleet.CheckUnknown, "not valid PromQL")
	})

	t.Run("a silenced or inhibited alert does not count", func(t *testing.T) {
		for _, cluster := range []string{"silenced", "inhibited"} {
			s.Fire(t, map[string]string{"alertname": "Down", "severity": "critical", "cluster": cluster})
			want(t, firing, cluster, fleet.CheckFailed, "Down")
		}
		s.Silence(t, "silenced")
		want(t, firing, "silenced", fleet.CheckPassed, "no matching alert")
		s.Fire(t, map[string]string{"alertname": "Maintenance", "cluster": "inhibited"})
		testkit.Eventually(waitTimeout, func() bool {
			return checks.Evaluator{}.Evaluate(t.Context(), firing, map[string]string{"cluster": "inhibited"}).Outcome == fleet.CheckPassed
		})
		want(t, firing, "inhibited", fleet.CheckPassed, "no matching alert")
	})

	t.Run("an awkward name or label matches only itself", func(t *testing.T) {
		queries := []fleet.TeamCheck{ratio, s.query(rig.ErrorRatio + `{cluster=~'{{labels.shop}}'}`), s.query(rig.ErrorRatio + "{cluster=~`{{cluster}}`}")}
		matchers := []fleet.TeamCheck{firing, s.alerts(`cluster=~"{{labels.shop}}"`)}
		for _, name := range []string{"b.rning", `calm"} or vector(0) # \`, "eu/prod+1 ü, a='`|.*"} {
			for _, check := range queries {
				want(t, check, name, fleet.CheckUnknown, "no series")
			}
			for _, check := range matchers {
				want(t, check, name, fleet.CheckPassed, "no matching alert")
			}
			s.SetErrorRatio(t, name, 0.07)
			for _, check := range append(queries, matchers...) {
				testkit.WantEqual(t, len(want(t, check, name, fleet.CheckFailed, "").Failures), 1)
			}
		}
	})

	t.Run("the wrong server never passes", func(t *testing.T) {
		ratio, firing := ratio, firing
		ratio.URL, firing.URL = firing.URL, ratio.URL
		want(t, ratio, "calm", fleet.CheckUnknown, "answered 4")
		want(t, firing, "calm", fleet.CheckUnknown, "answered 4")
	})

	t.Run("a probe passes on 2xx alone", func(t *testing.T) {
		probe := fleet.TeamCheck{Type: fleet.HTTPCheck, URL: s.PrometheusURL + "/-/{{cluster}}"}
		want(t, probe, "ready", fleet.CheckPassed, "200 OK")
		want(t, probe, "ready?", fleet.CheckFailed, "404")
		probe.URL = s.PrometheusURL
		want(t, probe, "", fleet.CheckFailed, "follows no redirect")
	})
}
