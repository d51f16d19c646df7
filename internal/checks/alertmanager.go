package checks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/prometheus/common/model"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

type alert struct {
	Labels model.LabelSet `json:"labels"`
}

// alerts fails while Alertmanager has a matching alert that is neither silenced nor inhibited.
func (c client) alerts(ctx context.Context, values map[string]string) (fleet.CheckResult, error) {
	firing, err := c.listAlerts(ctx, values)
	if err != nil {
		return fleet.CheckResult{}, err
	}
	result := fleet.CheckResult{Outcome: fleet.CheckPassed, Value: new(float64(len(firing))), Message: "no matching alert is firing"}
	if len(firing) == 0 {
		return result, nil
	}
	var names []string
	for _, a := range firing {
		names = append(names, cmp.Or(display.Shorten(display.Sanitize(c.redact(string(a.Labels[model.AlertNameLabel]))), 60), "(no name)"))
		result.Failures = append(result.Failures, c.failure(a.Labels.String(), "the alert "+c.describe(a.Labels, model.AlertNameLabel)+" is firing"))
	}
	slices.Sort(names)
	result.Outcome, result.Failures = fleet.CheckFailed, c.fold(result.Failures)
	if result.Message = "the alert " + names[0] + " is firing"; len(firing) > 1 {
		result.Message = fmt.Sprintf("%d alerts are firing: %s", len(firing), display.ListNames(slices.Compact(names)))
	}
	return result, nil
}

func (c client) listAlerts(ctx context.Context, values map[string]string) ([]alert, error) {
	u := c.endpoint("/api/v2", "/alerts")
	query := u.Query()
	for _, text := range c.check.Matchers {
		matchers, err := fillMatchers(text, values)
		if err != nil {
			return nil, fmt.Errorf("its matchers cannot be used: %w", err)
		}
		for _, m := range matchers {
			query.Add("filter", m.String())
		}
	}
	query.Set("active", "true")
	query.Set("silenced", "false")
	query.Set("inhibited", "false")
	u.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, body, err := c.fetch(request) //nolint:bodyclose // fetch has closed it
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(c.answered(response.StatusCode))
	}
	var alerts []alert
	if json.Unmarshal(body, &alerts) != nil || alerts == nil || slices.ContainsFunc(alerts, func(a alert) bool { return len(a.Labels) == 0 }) {
		return nil, fmt.Errorf("the answer of %s is not a list of alerts", c.address.Host)
	}
	return alerts, nil
}
