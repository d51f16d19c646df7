package fleet

import "slices"

// With returns the row's findings of one outcome.
func (r ReadinessRow) With(outcome Outcome) []Result {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Result) bool { return f.Outcome != outcome })
}

// HelmLeftOut is the finding of a cluster in which Slipway may not read Helm's records.
var HelmLeftOut = FindingKey{Unchecked, CauseHelm, "Helm"}

// HelmLeftOut reports whether the verdict was reached without Helm's records, which take an optional right.
func (r ReadinessRow) HelmLeftOut() bool {
	return slices.ContainsFunc(r.Findings, func(f Result) bool { return f.Cause == CauseHelm && f.Outcome == Unchecked && f.Optional })
}

// HelmLeftOut counts the rows whose verdict was reached without Helm's records.
func (r Readiness) HelmLeftOut() int { return r.countWhere(ReadinessRow.HelmLeftOut) }

// Clear counts the rows that a pipeline may count on.
func (r Readiness) Clear() int { return r.countWhere(ReadinessRow.Clear) }

func (r Readiness) countWhere(holds func(ReadinessRow) bool) (n int) {
	for _, row := range r.Rows {
		if holds(row) {
			n++
		}
	}
	return n
}
