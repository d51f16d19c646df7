package fleet

import (
	"fmt"
	"slices"
	"time"
)

// Terms are the conditions under which an upgrade runs.
type Terms struct {
	Policy    Policy    `json:"policy,omitzero"`  // the strictest that has ever matched its cluster
	StartAt   time.Time `json:"startAt,omitzero"` // the earliest start that the request allows
	Exemption Exemption `json:"exemption,omitzero"`
	// Labels are those that its cluster had at the request. Their windows, freezes and approvers hold beside those of the present ones.
	Labels map[string]string `json:"labels,omitzero"`
	// Covered is set while its rollout's approval speaks for it, so that it takes none of its own.
	Covered bool      `json:"covered,omitempty"`
	Opens   time.Time `json:"opens,omitzero"`   // when it will go on, if it is scheduled and waits for a time
	Lapses  bool      `json:"lapses,omitempty"` // its approval expires before that, so it goes on only with a new one
}

// Exemption is an admin's override of windows, freezes and the time of the start.
type Exemption struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
}

// exemptionLifetime keeps an override for tonight from reaching into next month's freeze.
const exemptionLifetime = 24 * time.Hour

// MaxDelay is how far ahead an upgrade can be scheduled.
const MaxDelay = 90 * 24 * time.Hour

// Stop is the switch that holds every new write of every upgrade. The zero Stop is off.
type Stop struct {
	By     string
	Reason string
	At     time.Time
}

// On reports whether writes are held.
func (s Stop) On() bool { return s.By != "" }

// Traffic is all outside an upgrade that can hold it back. It is read in the transaction that changes the upgrade, and never stored.
type Traffic struct {
	Stop      Stop
	Labels    map[string]string // of its cluster right now
	Calendar  Calendar          // by those
	Policy    Policy            // by those
	Requested Calendar          // by the labels of the request

	Running, MaxRunning int    // other upgrades that have started and not ended; a limit of zero is none
	Kin                 string // the cluster of one of those, if it manages this one or is managed by it

	Rollout   UpgradeState // of its rollout, if it has one
	Exemption Exemption    // of its rollout
	Expiry    time.Time    // of its rollout's approval
	Turn      bool         // its rollout wants it to start
}

// Meet gives the upgrade its traffic. A policy only ever grows stricter, so that a change of labels weakens nothing.
func (u *Upgrade) Meet(t Traffic) {
	u.Traffic, u.Terms.Policy, u.Terms.Labels = t, u.Terms.Policy.And(t.Policy), firstLabels(u.Terms.Labels, t.Labels)
}

// TrafficFor returns what the config says of an upgrade whose cluster has these labels now.
func (r Rules) TrafficFor(u *Upgrade, labels map[string]string) Traffic {
	return Traffic{
		Labels: labels, Calendar: r.Calendar.For(labels), Policy: r.PolicyFor(labels),
		Requested: r.Calendar.For(firstLabels(u.Terms.Labels, labels)), MaxRunning: r.MaxRunning,
	}
}

// Hold is why an approved upgrade may not go on. The zero Hold lets it.
type Hold struct {
	Why    string
	Until  time.Time // zero unless only time has to pass
	Lapses bool      // the approval expires first
}

// Hold says what keeps the upgrade from its start, or from its next write.
func (u *Upgrade) Hold(now time.Time) Hold {
	t, starting := u.Traffic, u.StartedAt.IsZero()
	opens, awaited, ever := u.opens(now)
	switch {
	case starting && u.RolloutID != "" && !t.Turn:
		return Hold{Why: "Waiting for its turn in the rollout"}
	case t.Stop.On():
		return Hold{Why: fmt.Sprintf("Waiting: %s has paused all upgrades (%s)", t.Stop.By, t.Stop.Reason)}
	case t.Rollout == Paused:
		return Hold{Why: "Waiting: its rollout is paused"}
	case t.Rollout == NeedsAttention && !u.Written():
		return Hold{Why: "Waiting for its turn in the rollout"}
	case !ever && !u.inPhase() && !u.InHandOff():
		return Hold{Why: "Waiting: its cluster's labels have changed since the request, and the windows of the old and the new never overlap. Change them back, or cancel it and request it again"}
	case opens.After(now) && !u.inPhase() && !u.InHandOff():
		at := opens.UTC().Format("Mon 2006-01-02 15:04 UTC")
		if u.lapsesBy(opens, now) {
			return Hold{fmt.Sprintf("Waiting for %s, at %s. Its approval expires before that, so it then needs a new one", awaited, at), opens, true}
		}
		return Hold{Why: fmt.Sprintf("Waiting for %s: it goes on at %s", awaited, at), Until: opens}
	case starting && t.Kin != "":
		return Hold{Why: "Waiting for the upgrade of " + t.Kin + ": a management cluster never upgrades at the same time as one that it manages"}
	case starting && t.MaxRunning > 0 && t.Running >= t.MaxRunning:
		return Hold{Why: fmt.Sprintf("Waiting for room: the limit is %s under way at once", Count(t.MaxRunning, "upgrade"))}
	}
	return Hold{}
}

// lapsesBy reports whether the approval that the upgrade counts on will have expired at a time. A rollout hands its own over only at the start.
func (u *Upgrade) lapsesBy(at, now time.Time) bool {
	if u.Terms.Covered && u.StartedAt.IsZero() {
		return !at.Before(u.Traffic.Expiry)
	}
	return u.approved(now) && !u.approved(at)
}

// opens returns the first moment at which the clock lets a phase start, if it ever does.
func (u *Upgrade) opens(now time.Time) (at time.Time, awaited string, ever bool) {
	if now.Before(u.Terms.Exemption.Until) || now.Before(u.Traffic.Exemption.Until) {
		return now, "", true
	}
	from := now
	if u.StartedAt.IsZero() && u.Terms.StartAt.After(now) {
		from = u.Terms.StartAt
	}
	if at, awaited, ever = u.Traffic.Calendar.opensWith(u.Traffic.Requested, from); awaited == "" {
		awaited = "the time that was asked for"
	}
	return at, awaited, ever
}

// inPhase reports whether an earlier step of the current phase has written, so that the phase may run to its end.
func (u *Upgrade) inPhase() bool {
	i := u.Current()
	first := slices.IndexFunc(u.Plan.Steps, func(s Step) bool { return s.Phase == u.Plan.Steps[i].Phase })
	for j := first; j < i; j++ {
		// A copy of a template changes no machine, so the phase has not begun with it.
		if u.Progress[j].Write != "" && !u.Plan.Steps[j].Copies() {
			return true
		}
	}
	return false
}

// PauseField is the annotation by which a control plane is paused while its etcd rolls.
const PauseField = `metadata.annotations["cluster.x-k8s.io/paused"]`

// InHandOff reports whether the upgrade has paused the control plane for etcd's sake, and has yet to unpause it.
// Those steps are one unit, since a paused control plane repairs nothing.
func (u *Upgrade) InHandOff() bool {
	begun := false
	for i, step := range u.Plan.Steps {
		p, j := u.Progress[i], slices.IndexFunc(step.Changes, func(c Change) bool { return c.Field == PauseField })
		switch written := p.State == StepDone || p.Write == WriteAccepted; {
		case j >= 0 && step.Changes[j].New == "":
			return begun && !written
		case j >= 0:
			begun = p.State == StepDone
		case step.Phase == PhaseEtcd && step.rolls(): // a plan that finds the pause in place begins here
			begun = begun || written
		}
	}
	return false
}

// yield makes the upgrade scheduled if anything holds it, and reports whether that is so.
func (u *Upgrade) yield(now time.Time) bool {
	hold := u.Hold(now)
	if u.Terms.Opens, u.Terms.Lapses = hold.Until, hold.Lapses; hold.Why == "" {
		return false
	}
	if u.InHandOff() {
		hold.Why += ". The control plane stays paused until then"
	}
	if u.State != Scheduled && (!u.Terms.Covered || !u.StartedAt.IsZero()) { // a rollout's own trail covers the wait for a turn
		u.log(now, System, "upgrade.schedule", hold.Why)
	}
	u.State, u.Status, u.Progress[u.Current()].Stalled = Scheduled, hold.Why, false
	u.stepBack()
	return true
}

// Written reports whether any write may have been made, such as one that got no answer.
func (u *Upgrade) Written() bool {
	return slices.ContainsFunc(u.Progress, func(p Progress) bool { return p.Write != "" })
}

// stepBack gives up the turn of a rollout's upgrade that stops before it has touched its cluster. It gets a new one like any other.
func (u *Upgrade) stepBack() {
	if u.RolloutID != "" && !u.Written() {
		u.StartedAt = time.Time{}
	}
}

// Wake lets a scheduled upgrade go on if nothing holds it any more. It reports whether that, or its status, has changed.
func (u *Upgrade) Wake(now time.Time) (changed bool) {
	before := u.Status
	switch {
	case u.State != Scheduled:
	case !u.approved(now) && (!u.Terms.Covered || !u.StartedAt.IsZero() || u.Hold(now).Why == ""): // a rollout hands its approvals over at the start
		u.awaitApproval(now)
	case !u.yield(now):
		u.run(now)
		u.log(now, System, "upgrade.start", "Nothing holds it back any more")
	}
	return u.Status != before
}

// Explain has a scheduled upgrade say what holds it now. It starts nothing.
func (u *Upgrade) Explain(now time.Time) {
	if u.State == Scheduled {
		u.yield(now)
	}
}

// exempt returns the exemption that a decision grants, and what the audit trail should say.
func exempt(d Decision, now time.Time) (Exemption, string) {
	return Exemption{d.By.Name, d.Reason, now.Add(exemptionLifetime)}, "Overrode windows and freezes for " + Span(exemptionLifetime)
}
