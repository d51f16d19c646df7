package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/selector"
)

// Forecast is what the calendar and the soaks leave of a rollout's timing. Upgrades take time too, so each start is only the earliest.
type Forecast struct {
	Calendar Calendar         // the windows, and the freezes yet to end, that hold for any cluster still to upgrade
	Starts   map[string]Start // by cluster ID, of those that wait for their turn
	Expiry   time.Time        // of the rollout's approval
}

// Start is the earliest moment at which a member's next hop can begin.
type Start struct {
	At      time.Time // zero if nothing but its turn holds it
	Awaited string    // a window, the end of a freeze, or the waves before its own
	Lapsed  bool      // the rollout's approval has expired by then
}

// ApprovalExpiry returns when the rollout will lack an approval. Any that it lacks now count as if they were given now.
func (r *Rollout) ApprovalExpiry(now time.Time) time.Time {
	var ends []time.Time
	for _, a := range r.Policy.Counted(r.Approvals, StagePlan, r.PlanHash, now) {
		if own := a.At.Add(r.Policy.Lifetime); r.Policy.Lifetime > 0 && own.Before(a.ExpiresAt) { // the policy has grown stricter since
			a.ExpiresAt = own
		}
		ends = append(ends, a.ExpiresAt)
	}
	for len(ends) < r.Policy.Needs() {
		ends = append(ends, r.Policy.expiry(now, now.Add(RolloutApprovalLifetime)))
	}
	slices.SortFunc(ends, time.Time.Compare)
	return ends[len(ends)-r.Policy.Needs()]
}

// Forecast goes by the labels that the clusters of the fleet have now, and those that they had at the request.
func (r *Rollout) Forecast(calendar Calendar, fleet []Candidate, now time.Time) Forecast {
	if r.State.Final() || r.State == Previewing {
		return Forecast{}
	}
	labels := map[string]map[string]string{}
	for _, c := range fleet {
		labels[c.ID] = c.Labels
	}
	pending := r.where((*Member).Pending)
	requested := func(m *Member) map[string]string { return firstLabels(m.Labels, labels[m.ClusterID]) }
	picksNone := func(s selector.Selector) bool {
		return !slices.ContainsFunc(pending, func(m *Member) bool { return s.Matches(labels[m.ClusterID]) || s.Matches(requested(m)) })
	}
	o := Forecast{Starts: map[string]Start{}, Expiry: r.ApprovalExpiry(now), Calendar: Calendar{
		slices.DeleteFunc(slices.Clone(calendar.Windows), func(w Window) bool { return picksNone(w.Selector) }),
		slices.DeleteFunc(slices.Clone(calendar.Freezes), func(f Freeze) bool { return !f.Until.After(now) || picksNone(f.Selector) }),
	}}

	from := now
	for i := r.CurrentWave(); i < len(r.Waves); i++ {
		wave, members, last := r.Waves[i], r.InWave(i), from
		for _, m := range members {
			if m.State() != MemberWaiting {
				continue
			}
			at, awaited := from, ""
			if !from.Before(r.WindowOverride.Until) {
				at, awaited, _ = o.Calendar.For(labels[m.ClusterID]).opensWith(o.Calendar.For(requested(m)), from) // if never, its upgrade says so
			}
			if at.After(now) {
				o.Starts[m.ClusterID] = Start{at, cmp.Or(awaited, "the waves before it"), !at.Before(o.Expiry)}
			}
			last = latest(last, at)
		}
		if slices.ContainsFunc(members, (*Member).TakesPart) {
			from = latest(last, cmp.Or(wave.SoakFrom, last).Add(wave.Soak))
		}
	}
	return o
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Warnings says where the rollout will stop for a person, or go on without proof, though nobody asked for that.
func (r *Rollout) Warnings(o Forecast) (warnings []string) {
	if r.State.Final() || r.State == Previewing {
		return nil
	}
	if cancelled := r.where(func(m *Member) bool { return m.Pending() && m.Upgrade.State == Cancelled }); len(cancelled) > 0 {
		warnings = append(warnings, fmt.Sprintf("The upgrade of %s was cancelled, which counts as trouble. Skip the cluster, or retry once the rollout is approved",
			display.ListNames(clusterNames(cancelled))))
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
	if late := r.where(func(m *Member) bool { return o.Starts[m.ClusterID].Lapsed }); len(late) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s cannot start before the approval expires, at %s. The rollout then waits for a new one",
			display.ListNames(clusterNames(late)), o.Expiry.UTC().Format("Mon 2006-01-02 15:04 UTC")))
	}
	return warnings
}
