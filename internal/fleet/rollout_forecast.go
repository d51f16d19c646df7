package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/selector"
)

// Forecast estimates a rollout's timing from the calendar and the soak times. It ignores how long upgrades take, so each start is a lower bound.
type Forecast struct {
	Calendar Calendar         // the windows and unexpired freezes that apply to any pending cluster
	Starts   map[string]Start // the waiting members, by cluster ID
	Expiry   time.Time        // when the rollout's approval expires
}

// Start is the earliest moment at which a member's next hop can begin.
type Start struct {
	At              time.Time // zero if it waits only for a slot
	Awaited         string    // a window, the end of a freeze, or the waves before its own
	ApprovalExpires bool      // the rollout's approval has expired by then
}

// ApprovalExpiry returns when the rollout will no longer have enough approvals. Missing approvals count as if given now.
func (r *Rollout) ApprovalExpiry(now time.Time) time.Time {
	var ends []time.Time
	for _, a := range r.Policy.ValidApprovals(r.Approvals, StagePlan, r.PlanHash, now) {
		if own := a.At.Add(r.Policy.Lifetime); r.Policy.Lifetime > 0 && own.Before(a.ExpiresAt) { // the policy became stricter after the approval
			a.ExpiresAt = own
		}
		ends = append(ends, a.ExpiresAt)
	}
	for len(ends) < r.Policy.RequiredApprovals() {
		ends = append(ends, r.Policy.expiry(now, now.Add(RolloutApprovalLifetime)))
	}
	slices.SortFunc(ends, time.Time.Compare)
	return ends[len(ends)-r.Policy.RequiredApprovals()]
}

// Forecast estimates when each waiting member can start, using both its current labels and those at request time.
func (r *Rollout) Forecast(calendar Calendar, fleet []Candidate, now time.Time) Forecast {
	if r.State.Final() || r.State == Previewing {
		return Forecast{}
	}
	labels := map[string]map[string]string{}
	for _, c := range fleet {
		labels[c.ID] = c.Labels
	}
	pending := r.where((*Member).Pending)
	requested := func(m *Member) map[string]string { return requestLabels(m.Labels, labels[m.ClusterID]) }
	matchers := map[selector.Selector]func(map[string]string) bool{} // so that each selector is parsed once
	calendar = calendar.filter(func(s selector.Selector) bool {
		matches := s.Matcher()
		matchers[s] = matches
		return slices.ContainsFunc(pending, func(m *Member) bool { return matches(labels[m.ClusterID]) || matches(requested(m)) })
	})
	calendar.Freezes = slices.DeleteFunc(calendar.Freezes, func(f Freeze) bool { return !f.Until.After(now) })
	calendarFor := func(labels map[string]string) Calendar {
		return calendar.filter(func(s selector.Selector) bool { return matchers[s](labels) })
	}
	f := Forecast{Starts: map[string]Start{}, Expiry: r.ApprovalExpiry(now), Calendar: calendar}

	from := now
	for i := r.CurrentWave(); i < len(r.Waves); i++ {
		wave, members, last := r.Waves[i], r.InWave(i), from
		for _, m := range members {
			if m.State() != MemberWaiting {
				continue
			}
			at, awaited := from, ""
			if !from.Before(r.WindowOverride.Until) {
				at, awaited, _ = calendarFor(labels[m.ClusterID]).opensWith(calendarFor(requested(m)), from) // if the windows never overlap, the upgrade's status says so
			}
			if at.After(now) {
				f.Starts[m.ClusterID] = Start{at, cmp.Or(awaited, "the waves before it"), !at.Before(f.Expiry)}
			}
			last = latest(last, at)
		}
		if slices.ContainsFunc(members, (*Member).TakesPart) {
			from = latest(last, cmp.Or(wave.SoakFrom, last).Add(wave.Soak))
		}
	}
	return f
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Warnings lists the places where the rollout will unexpectedly stop for a user, or pass a wave that tested nothing.
func (r *Rollout) Warnings(f Forecast) (warnings []string) {
	if r.State.Final() || r.State == Previewing {
		return nil
	}
	if cancelled := r.where(func(m *Member) bool { return m.Pending() && m.Upgrade.State == Cancelled }); len(cancelled) > 0 {
		warnings = append(warnings, fmt.Sprintf("The upgrade of %s was cancelled, which counts as trouble. Skip the cluster, or retry once the rollout is approved",
			listClusters(cancelled)))
	}
	for i := range r.Waves {
		why := r.WhyUnproven(i)
		if why == "" {
			continue
		}
		// The members are in the order of their waves.
		if next := slices.IndexFunc(r.Members, func(m *Member) bool { return m.Wave > i && m.TakesPart() }); next >= 0 {
			if wave := r.Waves[r.Members[next].Wave]; wave.StartedAt.IsZero() {
				why += ". So " + wave.Name + " waits for an approver"
			}
		}
		warnings = append(warnings, why)
	}
	if unsoaked := r.unsoakedWarning(); unsoaked != "" {
		warnings = append(warnings, unsoaked)
	}
	if late := r.where(func(m *Member) bool { return f.Starts[m.ClusterID].ApprovalExpires }); len(late) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s cannot start before the approval expires, at %s. The rollout then waits for a new one",
			listClusters(late), f.Expiry.UTC().Format("Mon 2006-01-02 15:04 UTC")))
	}
	return warnings
}
