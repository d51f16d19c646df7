package fleet

import (
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
)

// Scheduling are the conditions under which an upgrade runs.
type Scheduling struct {
	Policy         Policy         `json:"policy,omitzero"`  // the strictest that has ever matched its cluster
	StartAt        time.Time      `json:"startAt,omitzero"` // the earliest start that the request allows
	WindowOverride WindowOverride `json:"exemption,omitzero"`
	// Labels are those that its cluster had at the request. Their windows, freezes and approvers hold beside those of the present ones.
	Labels map[string]string `json:"labels,omitzero"`
	// CoveredByRollout is set while its rollout's approval speaks for it, so that it takes none of its own.
	CoveredByRollout bool      `json:"covered,omitempty"`
	OpensAt          time.Time `json:"opens,omitzero"`   // when it will go on, if it is scheduled and waits for a time
	ApprovalLapses   bool      `json:"lapses,omitempty"` // its approval expires before that, so it goes on only with a new one
}

// WindowOverride is an admin's override of windows, freezes and the time of the start.
type WindowOverride struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
}

// exemptionLifetime keeps an override for tonight from reaching into next month's freeze.
const exemptionLifetime = 24 * time.Hour

// MaxDelay is how far ahead an upgrade can be scheduled.
const MaxDelay = 90 * 24 * time.Hour

// FleetPause is the switch that holds every new write of every upgrade. The zero FleetPause is off.
type FleetPause struct {
	By     string
	Reason string
	At     time.Time
}

// On reports whether writes are held.
func (s FleetPause) On() bool { return s.By != "" }

// Constraints is all outside an upgrade that can hold it back. It is read in the transaction that changes the upgrade, and never stored.
type Constraints struct {
	FleetPause      FleetPause
	Labels          map[string]string // of its cluster right now
	Calendar        Calendar          // by those
	Policy          Policy            // by those
	RequestCalendar Calendar          // by the labels of the request

	Running, MaxRunning int    // other upgrades that have started and not ended; a limit of zero is none
	RelatedCluster      string // the cluster of one of those, if it manages this one or is managed by it

	Rollout        UpgradeState   // of its rollout, if it has one
	WindowOverride WindowOverride // of its rollout
	ApprovalExpiry time.Time      // of its rollout's approval
	HasSlot        bool           // its rollout wants it to start
}

// SetConstraints gives the upgrade its traffic. A policy only ever grows stricter, so that a change of labels weakens nothing.
func (u *Upgrade) SetConstraints(t Constraints) {
	u.Constraints, u.Scheduling.Policy, u.Scheduling.Labels = t, u.Scheduling.Policy.And(t.Policy), firstLabels(u.Scheduling.Labels, t.Labels)
}

// ConstraintsFor returns what the config says of an upgrade whose cluster has these labels now.
func (r Rules) ConstraintsFor(u *Upgrade, labels map[string]string) Constraints {
	return Constraints{
		Labels: labels, Calendar: r.Calendar.For(labels), Policy: r.PolicyFor(labels),
		RequestCalendar: r.Calendar.For(firstLabels(u.Scheduling.Labels, labels)), MaxRunning: r.MaxRunning,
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
	t, starting := u.Constraints, u.StartedAt.IsZero()
	opens, awaited, ever := u.opens(now)
	switch {
	case starting && u.RolloutID != "" && !t.HasSlot:
		return Hold{Why: "Waiting for its turn in the rollout"}
	case t.FleetPause.On():
		return Hold{Why: fmt.Sprintf("Waiting: %s has paused all upgrades (%s)", t.FleetPause.By, t.FleetPause.Reason)}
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
	case starting && t.RelatedCluster != "":
		return Hold{Why: "Waiting for the upgrade of " + t.RelatedCluster + ": a management cluster never upgrades at the same time as one that it manages"}
	case starting && t.MaxRunning > 0 && t.Running >= t.MaxRunning:
		return Hold{Why: fmt.Sprintf("Waiting for room: the limit is %s under way at once", display.Count(t.MaxRunning, "upgrade"))}
	}
	return Hold{}
}

// lapsesBy reports whether the approval that the upgrade counts on will have expired at a time. A rollout hands its own over only at the start.
func (u *Upgrade) lapsesBy(at, now time.Time) bool {
	if u.Scheduling.CoveredByRollout && u.StartedAt.IsZero() {
		return !at.Before(u.Constraints.ApprovalExpiry)
	}
	return u.approved(now) && !u.approved(at)
}

// opens returns the first moment at which the clock lets a phase start, if it ever does.
func (u *Upgrade) opens(now time.Time) (at time.Time, awaited string, ever bool) {
	if now.Before(u.Scheduling.WindowOverride.Until) || now.Before(u.Constraints.WindowOverride.Until) {
		return now, "", true
	}
	from := now
	if u.StartedAt.IsZero() && u.Scheduling.StartAt.After(now) {
		from = u.Scheduling.StartAt
	}
	if at, awaited, ever = u.Constraints.Calendar.opensWith(u.Constraints.RequestCalendar, from); awaited == "" {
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
	if u.Scheduling.OpensAt, u.Scheduling.ApprovalLapses = hold.Until, hold.Lapses; hold.Why == "" {
		return false
	}
	if u.InHandOff() {
		hold.Why += ". The control plane stays paused until then"
	}
	if u.State != Scheduled && (!u.Scheduling.CoveredByRollout || !u.StartedAt.IsZero()) { // a rollout's own trail covers the wait for a turn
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

// TryStart lets a scheduled upgrade go on if nothing holds it any more. It reports whether that, or its status, has changed.
func (u *Upgrade) TryStart(now time.Time) (changed bool) {
	before := u.Status
	switch {
	case u.State != Scheduled:
	case !u.approved(now) && (!u.Scheduling.CoveredByRollout || !u.StartedAt.IsZero() || u.Hold(now).Why == ""): // a rollout hands its approvals over at the start
		u.awaitApproval(now)
	case !u.yield(now):
		u.run(now)
		u.log(now, System, "upgrade.start", "Nothing holds it back any more")
	}
	return u.Status != before
}

// UpdateHoldStatus has a scheduled upgrade say what holds it now. It starts nothing.
func (u *Upgrade) UpdateHoldStatus(now time.Time) {
	if u.State == Scheduled {
		u.yield(now)
	}
}

// exempt returns the exemption that a decision grants, and what the audit trail should say.
func exempt(d Decision, now time.Time) (WindowOverride, string) {
	return WindowOverride{d.By.Name, d.Reason, now.Add(exemptionLifetime)}, "Overrode windows and freezes for " + display.Duration(exemptionLifetime)
}
