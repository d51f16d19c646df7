package checks

import (
	"context"
	"net/http"
	"time"

	"slipway/internal/fleet"
)

// probe passes on any 2xx status. It does not read the body.
func (c client) probe(ctx context.Context) (fleet.CheckResult, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.address.String(), nil)
	if err != nil {
		return fleet.CheckResult{}, err
	}
	start := time.Now()
	response, err := c.send(request)
	if err != nil {
		return fleet.CheckResult{}, err
	}
	defer response.Body.Close()
	result := fleet.CheckResult{Outcome: fleet.CheckPassed, Value: new(time.Since(start).Seconds()), Message: c.answered(response.StatusCode)}
	if response.StatusCode/100 != 2 {
		result.Outcome, result.Failures = fleet.CheckFailed, []fleet.HealthIssue{c.failure(c.address.String(), result.Message)}
	}
	return result, nil
}
