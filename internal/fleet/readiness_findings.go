package fleet

import "slices"

// With returns the row's findings of one outcome.
func (r ReadinessRow) With(outcome Outcome) []Result {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Result) bool { return f.Outcome != outcome })
}

// HelmLeftOut reports whether the verdict was reached without Helm's records, which take an optional right.
func (r ReadinessRow) HelmLeftOut() bool {
	return slices.ContainsFunc(r.Findings, func(f Result) bool { return f.Cause == CauseHelm && f.Outcome == Unchecked && f.Optional })
}
