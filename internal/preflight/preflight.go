// Package preflight holds the pre-upgrade checks that apply to any cluster. It only reads.
//
// A denied read leaves the checks that need it unchecked. An outage or a rejected credential is
// an error, since an upgrade must not start after a preflight that could read nothing.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Workload checks the cluster that is to be upgraded, given the APIs that the upgrade removes.
// Each check gives at least one result. Nodes that were read earlier save a list, if they show nothing wrong.
func Workload(ctx context.Context, c *kube.Client, removed []fleet.Removal, known ...fleet.Node) ([]fleet.Result, error) {
	var all []fleet.Result
	for _, run := range []func() ([]fleet.Result, error){
		func() ([]fleet.Result, error) { return checkSettled(ctx, c, known) },
		func() ([]fleet.Result, error) { return checkPods(ctx, c) },
		func() ([]fleet.Result, error) { return checkRemoved(ctx, c, removed) },
		func() ([]fleet.Result, error) { return checkHelm(ctx, c, removed) },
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

// Check gathers the results for one cause.
type Check struct {
	Cause fleet.Cause
	// OnlyWarns is set for a check that never blocks, so that a gap in it leaves a cluster's readiness known.
	OnlyWarns bool
	// Subject and Fix are given to each blocker. See [fleet.Result].
	Subject, Fix string
	results      []fleet.Result
}

// Add appends a result that was computed elsewhere.
func (k *Check) Add(r fleet.Result) {
	r.Optional = r.Optional || k.OnlyWarns && r.Outcome == fleet.Unchecked
	if r.Outcome == fleet.Blocker {
		r.Subject, r.Fix = cmp.Or(r.Subject, k.Subject), cmp.Or(r.Fix, k.Fix)
	}
	k.results = append(k.results, r)
}

// Found adds a result that lists the offenders, if there are any.
func (k *Check) Found(outcome fleet.Outcome, message string, offenders []fleet.Offender) {
	if len(offenders) > 0 {
		k.Add(fleet.NewResult(k.Cause, outcome, message, offenders...))
	}
}

// unchecked records that part of the check could not be done.
func (k *Check) unchecked(message string) { k.once(fleet.NewResult(k.Cause, fleet.Unchecked, message)) }

// readFailed records that a failed read left part of the check undone.
func (k *Check) readFailed(message string) { k.once(fleet.FailedRead(k.Cause, message)) }

func (k *Check) once(gap fleet.Result) {
	if !slices.ContainsFunc(k.results, func(r fleet.Result) bool { return r.Message == gap.Message }) {
		k.Add(gap)
	}
}

// tolerate records a denied read or a missing API as unchecked, and returns any other error.
func (k *Check) tolerate(err error) error {
	switch _, denied := errors.AsType[*kube.DeniedError](err); {
	case denied:
		k.readFailed(display.Capitalize(fault.MessageOf(err)))
	case isMissing(err):
		k.unchecked(display.Capitalize(fault.MessageOf(err)))
	default:
		return err
	}
	return nil
}

// Results returns the results so far, without adding a pass.
func (k *Check) Results() []fleet.Result { return k.results }

// OrPass returns the results, or a pass if there are none.
func (k *Check) OrPass(message string) []fleet.Result {
	if len(k.results) == 0 {
		return []fleet.Result{fleet.NewResult(k.Cause, fleet.Pass, message)}
	}
	return k.results
}

func tolerateAll(err error, checks ...*Check) error {
	for _, k := range checks {
		if err := k.tolerate(err); err != nil {
			return err
		}
	}
	return nil
}

// isMissing reports whether a read failed because the cluster lacks the object, or its whole resource.
func isMissing(err error) bool {
	_, notServed := errors.AsType[kube.NotServedError](err)
	return notServed || fault.CodeOf(err) == fault.NotFound
}

// Gap returns the message of a denied or not-found read. Any other error is returned as an outage.
func Gap(err error) (why string, outage error) {
	if _, denied := errors.AsType[*kube.DeniedError](err); denied || isMissing(err) {
		return fault.MessageOf(err), nil
	}
	return "", err
}

// appendNew appends an item unless the list has it already, as when groups share a config.
func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
