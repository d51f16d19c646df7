package fleet

import "slices"

// WhyUnproven says why a wave proves nothing, or returns "". That is so once none of its clusters takes part, unless all were already there.
func (r *Rollout) WhyUnproven(wave int) string {
	counts := CountMembers(r.InWave(wave))
	if counts.TakingPart() > 0 || counts.Total() == counts[MemberAlreadyThere] {
		return ""
	}
	return r.Waves[wave].Name + " proves nothing: no cluster of it is upgraded and soaked" + counts.with()
}

// WhyNeedsApproval says why a wave waits for an approver in place of the proof that it was to build on, or returns "".
// A wave in which no cluster takes part passes on the doubt of the one before it.
func (r *Rollout) WhyNeedsApproval(wave int) string {
	takesPart := func(i int) bool { return slices.ContainsFunc(r.InWave(i), (*Member).TakesPart) }
	if !takesPart(wave) {
		return ""
	}
	for i := wave - 1; i >= 0 && !takesPart(i); i-- {
		if why := r.WhyUnproven(i); why != "" {
			return why
		}
	}
	return ""
}
