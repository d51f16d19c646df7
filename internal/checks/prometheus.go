package checks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"slipway/internal/fleet"
)

// query passes if every sample of an instant query is within the bounds.
func (c client) query(ctx context.Context, values map[string]string) (fleet.CheckResult, error) {
	query, err := fillQuery(c.check.Query, values)
	if err != nil {
		return fleet.CheckResult{}, fmt.Errorf("its query cannot be used: %w", err)
	}
	api := &queryAPI{client: c}
	// With no time, the server uses its own clock.
	value, warnings, _, err := v1.NewAPI(api).Query(ctx, query, time.Time{}, v1.WithTimeout(c.check.Timeout))
	if err != nil {
		return fleet.CheckResult{}, api.explain(err)
	}
	for _, warning := range warnings {
		if !strings.HasPrefix(warning, "PromQL info:") { // some 2.x releases send these hints as warnings
			return fleet.CheckResult{}, errors.New("the result may be incomplete: " + c.redact(warning))
		}
	}
	switch value := value.(type) {
	case *model.Scalar:
		return c.judge(model.Vector{{Value: value.Value}})
	case model.Vector:
		if !slices.Contains(value, nil) {
			return c.judge(value)
		}
	}
	return fleet.CheckResult{}, fmt.Errorf("the answer of %s is not an instant vector or a scalar", c.address.Host)
}

// judge reports a sample out of bounds even if another is not a number. That one is then a failure too, or a waiver would hide it.
func (c client) judge(samples model.Vector) (fleet.CheckResult, error) {
	var outside, unknown []fleet.HealthIssue
	var worst *model.Sample
	for _, s := range samples {
		if s.Histogram != nil || math.IsNaN(float64(s.Value)) {
			what := "NaN"
			if s.Histogram != nil {
				what = "a histogram, not a number"
			}
			unknown = append(unknown, c.failure("unknown "+s.Metric.String(), cmp.Or(c.series(s), "the result")+" is "+what))
			continue
		}
		if c.excess(s) > 0 {
			outside = append(outside, c.failure(s.Metric.String(), c.compare(s)))
		}
		if worst == nil || c.excess(s) > c.excess(worst) {
			worst = s
		}
	}
	switch {
	case len(outside) == 0 && len(unknown) > 0:
		return fleet.CheckResult{}, errors.New(unknown[0].Message)
	case worst == nil:
		return fleet.CheckResult{}, errors.New("the query returned no series")
	}
	result := fleet.CheckResult{Outcome: fleet.CheckPassed, Message: c.compare(worst)}
	if v := float64(worst.Value); !math.IsInf(v, 0) {
		result.Value = &v
	}
	if len(outside) > 0 {
		result.Outcome, result.Failures = fleet.CheckFailed, c.fold(slices.Concat(outside, unknown))
	}
	if others := len(outside) + len(unknown) - 1; others > 0 {
		result.Message += fmt.Sprintf(" (the worst of %d failing series)", others+1)
	}
	return result, nil
}

// excess is how far a sample lies beyond the nearer bound. It is positive only outside the bounds.
func (c client) excess(s *model.Sample) float64 {
	excess := math.Inf(-1)
	if c.check.Max != nil {
		excess = float64(s.Value) - *c.check.Max
	}
	if c.check.Min != nil {
		excess = max(excess, *c.check.Min-float64(s.Value))
	}
	return excess
}

// compare says where a sample lies, as in "0.31 is above the maximum of 0.01".
func (c client) compare(s *model.Sample) string {
	v := float64(s.Value)
	clause := number(v) + " is within the bounds"
	switch {
	case c.check.Max != nil && v > *c.check.Max:
		clause = beyond(v, "above the maximum", *c.check.Max)
	case c.check.Min != nil && v < *c.check.Min:
		clause = beyond(v, "below the minimum", *c.check.Min)
	}
	if series := c.series(s); series != "" && c.excess(s) > 0 {
		return clause + " for " + series
	}
	return clause
}

func (c client) series(s *model.Sample) string {
	return c.describe(model.LabelSet(s.Metric), model.MetricNameLabel)
}

// beyond rounds the value, unless it would then read the same as the bound.
func beyond(v float64, side string, bound float64) string {
	text := number(v)
	if text == number(bound) {
		text = fmt.Sprint(v)
	}
	return fmt.Sprintf("%s is %s of %v", text, side, bound)
}

func number(v float64) string { return strconv.FormatFloat(v, 'g', 6, 64) }

// queryAPI carries the requests of Prometheus's API client. Its own transport reads without a limit, and unescapes a path.
type queryAPI struct {
	client client
	status int // of the last response
}

func (a *queryAPI) URL(endpoint string, _ map[string]string) *url.URL {
	return a.client.endpoint("/api/v1", strings.TrimPrefix(endpoint, "/api/v1"))
}

func (a *queryAPI) Do(ctx context.Context, r *http.Request) (*http.Response, []byte, error) {
	response, body, err := a.client.fetch(r.WithContext(ctx))
	if err == nil {
		a.status = response.StatusCode
	}
	return response, body, err
}

// explain quotes only what Prometheus says of a query. A decoder's error can hold a part of the body, and so a part of the token.
func (a *queryAPI) explain(err error) error {
	problem, ok := errors.AsType[*v1.Error](err)
	switch {
	case !ok:
		return err
	case !slices.Contains([]v1.ErrorType{v1.ErrClient, v1.ErrServer, v1.ErrBadResponse}, problem.Type):
		return errors.New("the query failed: " + a.client.redact(problem.Msg))
	case a.status/100 != 2:
		return errors.New(a.client.answered(a.status))
	}
	return fmt.Errorf("the answer of %s is not the result of a query", a.client.address.Host)
}
