package preflight

import (
	"errors"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Check gathers the results for one cause.
type Check struct {
	Cause   fleet.Cause
	results []fleet.Result
}

// Add takes in a result that was worked out elsewhere.
func (k *Check) Add(r fleet.Result) { k.results = append(k.results, r) }

// Found reports the culprits, if there are any.
func (k *Check) Found(outcome fleet.Outcome, message string, culprits []fleet.Offender) {
	if len(culprits) > 0 {
		k.Add(fleet.NewResult(k.Cause, outcome, message, culprits...))
	}
}

// unchecked reports a gap in the check.
func (k *Check) unchecked(message string) { k.once(fleet.NewResult(k.Cause, fleet.Unchecked, message)) }

// unanswered reports a gap that a failed read has left. What an earlier run found then still stands.
func (k *Check) unanswered(message string) {
	r := fleet.NewResult(k.Cause, fleet.Unchecked, message)
	r.ReadFailed = true
	k.once(r)
}

func (k *Check) once(gap fleet.Result) {
	if !slices.ContainsFunc(k.results, func(r fleet.Result) bool { return r.Message == gap.Message }) {
		k.Add(gap)
	}
}

// excuse reports a read that is denied or not served as a gap, and returns any other error.
func (k *Check) excuse(err error) error {
	switch _, denied := errors.AsType[*kube.DeniedError](err); {
	case denied:
		k.unanswered(display.Capitalize(fault.MessageOf(err)))
	case fault.CodeOf(err) == fault.NotFound:
		k.unchecked(display.Capitalize(fault.MessageOf(err)))
	default:
		return err
	}
	return nil
}

// Results returns the findings and the gaps, for a check that is silent where it has none.
func (k *Check) Results() []fleet.Result { return k.results }

// OrPass returns the results, or a pass if there is neither a finding nor a gap.
func (k *Check) OrPass(message string) []fleet.Result {
	if len(k.results) == 0 {
		return []fleet.Result{fleet.NewResult(k.Cause, fleet.Pass, message)}
	}
	return k.results
}

func excuseAll(err error, checks ...*Check) error {
	for _, k := range checks {
		if err := k.excuse(err); err != nil {
			return err
		}
	}
	return nil
}
