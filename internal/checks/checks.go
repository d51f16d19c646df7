// Package checks evaluates a team's own checks: a PromQL query, an Alertmanager matcher or an HTTP probe.
//
// It calls only the address that a check names, and its messages never hold the check's token.
package checks

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// Evaluator evaluates checks. It keeps no state, so a changed check takes effect at once.
type Evaluator struct{}

// Evaluate asks once, within the check's timeout. The values come from [fleet.TeamCheck.Values]. The caller sets Check and At.
func (Evaluator) Evaluate(ctx context.Context, check fleet.TeamCheck, values map[string]string) fleet.CheckResult {
	check.Timeout = cmp.Or(check.Timeout, fleet.MaxCheckTimeout)
	ctx, cancel := context.WithTimeout(ctx, check.Timeout)
	defer cancel()
	result, err := evaluate(ctx, check, values)
	if err != nil {
		return fleet.CheckResult{Outcome: fleet.CheckUnknown, Message: display.Sanitize(err.Error())}
	}
	return result
}

// evaluate returns an error, as a clause, whenever the outcome is unknown.
func evaluate(ctx context.Context, check fleet.TeamCheck, values map[string]string) (fleet.CheckResult, error) {
	address, err := fillURL(check.URL, values)
	if err != nil {
		return fleet.CheckResult{}, fmt.Errorf("its URL cannot be used: %w", err)
	}
	c := client{check: check, address: address}
	switch check.Type {
	case fleet.PrometheusCheck:
		return c.query(ctx, values)
	case fleet.AlertmanagerCheck:
		return c.alerts(ctx, values)
	case fleet.HTTPCheck:
		return c.probe(ctx)
	}
	return fleet.CheckResult{}, fmt.Errorf("%q is not a type of check", check.Type)
}

const maxFailures = 20

// failure returns the entry for one series, alert or probe. Its key is a hash, because labels can be long.
func (c client) failure(identity, message string) fleet.HealthIssue {
	sum := sha256.Sum256([]byte(c.check.Name + "\x00" + identity))
	return fleet.HealthIssue{Key: fmt.Sprintf("check/%x", sum[:12]), Message: message}
}

// fold caps the failures. The last key depends on all that it stands for, so a waiver never covers one that came later.
// It picks them by key, since an order by value would change at each evaluation.
func (c client) fold(failures []fleet.HealthIssue) []fleet.HealthIssue {
	slices.SortFunc(failures, func(a, b fleet.HealthIssue) int { return cmp.Compare(a.Key, b.Key) })
	var folded []fleet.HealthIssue
	if len(failures) > maxFailures {
		rest := display.Strings(failures[maxFailures-1:], func(f fleet.HealthIssue) string { return f.Key })
		failures, folded = failures[:maxFailures-1], append(folded, c.failure(fmt.Sprint(rest), fmt.Sprintf("%d more fail too", len(rest))))
	}
	slices.SortStableFunc(failures, func(a, b fleet.HealthIssue) int { return cmp.Compare(a.Message, b.Message) })
	return slices.Concat(failures, folded)
}
