// Package preflight holds the checks before an upgrade that any cluster can answer. It only reads.
//
// A read that is denied leaves its own checks unchecked. An outage or a rejected credential is
// an error, since nobody should go on from a preflight that saw nothing.
package preflight

import (
	"context"
	"errors"
	"slices"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Workload checks the cluster that is to be upgraded, given the APIs that the upgrade removes.
// Each check gives at least one result.
func Workload(ctx context.Context, c *kube.Client, removed []fleet.Removal) ([]fleet.Result, error) {
	var all []fleet.Result
	for _, run := range []func() ([]fleet.Result, error){
		func() ([]fleet.Result, error) { return checkSettled(ctx, c) },
		func() ([]fleet.Result, error) { return checkPods(ctx, c) },
		func() ([]fleet.Result, error) { return checkRemoved(ctx, c, removed) },
		func() ([]fleet.Result, error) { return checkWebhooks(ctx, c) },
	} {
		results, err := run()
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

// check gathers the results for one cause.
type check struct {
	cause   fleet.Cause
	results []fleet.Result
}

// found reports the culprits, if there are any.
func (k *check) found(outcome fleet.Outcome, message string, culprits []fleet.Culprit) {
	if len(culprits) > 0 {
		k.results = append(k.results, fleet.NewResult(k.cause, outcome, message, culprits...))
	}
}

// unchecked reports a gap in the check, once.
func (k *check) unchecked(message string) {
	if !slices.ContainsFunc(k.results, func(r fleet.Result) bool { return r.Message == message }) {
		k.results = append(k.results, fleet.NewResult(k.cause, fleet.Unchecked, message))
	}
}

// excuse reports a read that is denied or not served as a gap, and returns any other error.
func (k *check) excuse(err error) error {
	if _, denied := errors.AsType[*kube.DeniedError](err); denied || fleet.CodeOf(err) == fleet.NotFound {
		k.unchecked(fleet.Capitalize(fleet.MessageOf(err)))
		return nil
	}
	return err
}

// orPass returns the results, or a pass if there is neither a finding nor a gap.
func (k *check) orPass(message string) []fleet.Result {
	if len(k.results) == 0 {
		return []fleet.Result{fleet.NewResult(k.cause, fleet.Pass, message)}
	}
	return k.results
}
