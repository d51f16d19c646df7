package monitoringsim_test

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/checks"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	monitoringsim "slipway/internal/sandbox/monitoring"
	"slipway/internal/testkit"
)

func TestTheProductsClientsReadTheGaugeAndItsAlert(t *testing.T) {
	s := testkit.Must(sandbox.Start(time.Hour))
	t.Cleanup(s.Close)
	m := monitoringsim.Start(s.Host, monitoringsim.Spec{
		Metric: "errors", Alert: "Errors", Threshold: 0.1,
		Value: func(cluster string) float64 { return map[string]float64{"well": 0.01, "ill": 0.5}[cluster] },
	})
	query := func(text string) fleet.TeamCheck {
		return fleet.TeamCheck{Type: fleet.PrometheusCheck, URL: m.PrometheusURL, Token: fleet.BearerToken(m.Token), Query: text, Max: new(0.1)}
	}
	alerts := func(matchers ...string) fleet.TeamCheck {
		return fleet.TeamCheck{Type: fleet.AlertmanagerCheck, URL: m.AlertmanagerURL, Token: fleet.BearerToken(m.Token), Matchers: matchers}
	}
	for _, c := range []struct {
		check   fleet.TeamCheck
		outcome fleet.CheckOutcome
		message string
	}{
		{query(`errors{cluster="well"}`), fleet.CheckPassed, "0.01 is within"},
		{query(`errors{cluster="ill"}`), fleet.CheckFailed, `0.5 is above the maximum of 0.1 for errors{cluster="ill"}`},
		{query(`latency{cluster="ill"}`), fleet.CheckUnknown, "no series"},
		{query(`errors`), fleet.CheckUnknown, "only for one cluster"},
		{query(`sum(errors{cluster="ill"})`), fleet.CheckUnknown, "invalid parameter"},
		{alerts(`cluster="well"`), fleet.CheckPassed, "no matching alert"},
		{alerts(`cluster="ill"`, `severity="critical"`), fleet.CheckFailed, "the alert Errors is firing"},
		{alerts(`cluster="ill"`, `severity="info"`), fleet.CheckPassed, "no matching alert"},
		{alerts(`severity="critical"`), fleet.CheckUnknown, "400"},
		{fleet.TeamCheck{Type: fleet.AlertmanagerCheck, URL: m.AlertmanagerURL, Matchers: []string{`cluster="well"`}}, fleet.CheckUnknown, "401"},
	} {
		c.check.CA = string(s.CA)
		if got := (checks.Evaluator{}).Evaluate(t.Context(), c.check, nil); got.Outcome != c.outcome || !strings.Contains(got.Message, c.message) {
			t.Errorf("%s%v: got %s, %q; want %s, %q", c.check.Query, c.check.Matchers, got.Outcome, got.Message, c.outcome, c.message)
		}
	}
}
