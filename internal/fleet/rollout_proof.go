package fleet

import "slices"

// Unproven says why a wave proves nothing, or returns "". That is so once none of its clusters takes part, unless all were already there.
func (r *Rollout) Unproven(wave int) string {
	counts := Tally(r.InWave(wave))
	if counts.TakingPart() > 0 || counts.Total() == counts[StandingAlreadyThere] {
		return ""
	}
	return r.Waves[wave].Name + " proves nothing: no cluster of it is upgraded and soaked" + counts.with()
}

// Untried says why a wave waits for an approver in place of the proof that it was to build on, or returns "".
// A wave in which no cluster takes part passes on the doubt of the one before it.
func (r *Rollout) Untried(wave int) string {
	takesPart := func(i int) bool { return slices.ContainsFunc(r.InWave(i), (*Member).TakesPart) }
	if !takesPart(wave) {
		return ""
	}
	for i := wave - 1; i >= 0 && !takesPart(i); i-- {
		if why := r.Unproven(i); why != "" {
			return why
		}
	}
	return ""
}
