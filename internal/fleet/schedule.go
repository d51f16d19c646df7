package fleet

import (
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
)

// Scheduling holds the stored conditions under which an upgrade runs.
type Scheduling struct {
	Policy         Policy         `json:"policy,omitzero"`  // the strictest policy that has matched the cluster since the request
	StartAt        time.Time      `json:"startAt,omitzero"` // the earliest start that the request allows
	WindowOverride WindowOverride `json:"exemption,omitzero"`
	// Labels are the cluster's labels at request time. Their windows, freezes and approvers apply as well as those of the current labels.
	Labels map[string]string `json:"labels,omitzero"`
	// CoveredByRollout is set while the rollout's approval applies, so that the upgrade takes no approval of its own.
	CoveredByRollout bool      `json:"covered,omitempty"`
	OpensAt          time.Time `json:"opens,omitzero"`   // when a scheduled upgrade will continue; zero unless it waits for a time
	ApprovalExpires  bool      `json:"lapses,omitempty"` // its approval expires before OpensAt, so it will need a new one
}

// WindowOverride is an admin's override of windows, freezes and the scheduled start.
type WindowOverride struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
}

// windowOverrideLifetime keeps an override for tonight from applying to next month's freeze.
const windowOverrideLifetime = 24 * time.Hour

// MaxDelay is how far ahead an upgrade can be scheduled.
const MaxDelay = 90 * 24 * time.Hour

// GlobalPause is the global pause, which blocks new writes by all upgrades. The zero value is off.
type GlobalPause struct {
	By     string
	Reason string
	At     time.Time
}

// On reports whether all upgrades are paused.
func (s GlobalPause) On() bool { return s.By != "" }

// Constraints are the outside conditions that can delay an upgrade. They are read in the transaction that changes the upgrade, and never stored.
type Constraints struct {
	GlobalPause     GlobalPause
	Labels          map[string]string // the cluster's current labels
	Calendar        Calendar          // for the current labels
	Policy          Policy            // for the current labels
	RequestCalendar Calendar          // for the labels at request time
	Checks          []TeamCheck       // for both sets of labels
	Repository      RepositoryRef     // for the current labels

	Running, MaxRunning int    // how many other upgrades are under way, and the limit; zero means no limit
	RelatedCluster      string // a cluster that is being upgraded, and that manages this one or is managed by it
	Occupant            string // what else the cluster is busy with, as a clause

	Rollout        UpgradeState   // the state of the upgrade's rollout; empty without one
	WindowOverride WindowOverride // the rollout's override
	ApprovalExpiry time.Time      // when the rollout's approval expires
	HasSlot        bool           // the rollout allows this upgrade to start
}

// SetConstraints records the windows, limits and pauses that apply to the upgrade. Its policy only gets stricter, so relabeling cannot weaken it.
func (u *Upgrade) SetConstraints(c Constraints) {
	u.Constraints, u.Scheduling.Policy, u.Scheduling.Labels = c, u.Scheduling.Policy.And(c.Policy), requestLabels(u.Scheduling.Labels, c.Labels)
}

// ConstraintsFor returns the config's constraints on an upgrade, given its cluster's current labels.
func (r Rules) ConstraintsFor(u *Upgrade, labels map[string]string) Constraints {
	repository, _ := r.Repositories.For(labels)
	return Constraints{
		Labels: labels, Calendar: r.Calendar.For(labels), Policy: r.PolicyFor(labels),
		RequestCalendar: r.Calendar.For(requestLabels(u.Scheduling.Labels, labels)), MaxRunning: r.MaxRunning,
		Checks: r.ChecksFor(labels, requestLabels(u.Scheduling.Labels, labels)), Repository: repository.RepositoryRef,
	}
}

// Delay is the reason why an approved upgrade must wait. The zero value means that it may proceed.
type Delay struct {
	Why             string
	Until           time.Time // set if the upgrade waits only for a time
	ApprovalExpires bool      // the approval expires first
}

// Delay returns what delays the upgrade's start or its next write.
func (u *Upgrade) Delay(now time.Time) Delay {
	c, starting := u.Constraints, u.StartedAt.IsZero()
	opens, awaited, everOpens := u.nextOpening(now)
	switch {
	case starting && u.RolloutID != "" && !c.HasSlot:
		return Delay{Why: "Waiting for its turn in the rollout"}
	case c.GlobalPause.On():
		return Delay{Why: fmt.Sprintf("Waiting: %s has paused all upgrades (%s)", c.GlobalPause.By, c.GlobalPause.Reason)}
	case c.Rollout == Paused:
		return Delay{Why: "Waiting: its rollout is paused"}
	case c.Rollout == NeedsAttention && !u.Written():
		return Delay{Why: "Waiting for its turn in the rollout"}
	case !everOpens && !u.phaseHasBegun() && !u.InEtcdHandOff():
		return Delay{Why: "Waiting: its cluster's labels have changed since the request, and the windows of the old and the new never overlap. Change them back, or cancel it and request it again"}
	case opens.After(now) && !u.phaseHasBegun() && !u.InEtcdHandOff():
		at := opens.UTC().Format("Mon 2006-01-02 15:04 UTC")
		if u.approvalExpiresBy(opens, now) {
			return Delay{fmt.Sprintf("Waiting for %s, at %s. Its approval expires before that, so it then needs a new one", awaited, at), opens, true}
		}
		return Delay{Why: fmt.Sprintf("Waiting for %s: it goes on at %s", awaited, at), Until: opens}
	case starting && c.Occupant != "":
		return Delay{Why: "Waiting: " + c.Occupant}
	case starting && c.RelatedCluster != "":
		return Delay{Why: "Waiting for the upgrade of " + c.RelatedCluster + ": a management cluster never upgrades at the same time as one that it manages"}
	case starting && c.MaxRunning > 0 && c.Running >= c.MaxRunning:
		return Delay{Why: fmt.Sprintf("Waiting for a free slot: at most %s can run at once", display.Count(c.MaxRunning, "upgrade"))}
	}
	return Delay{}
}

// approvalExpiresBy reports whether the upgrade's approval will have expired at the given time. Before the start, that may be the rollout's approval.
func (u *Upgrade) approvalExpiresBy(at, now time.Time) bool {
	if u.Scheduling.CoveredByRollout && u.StartedAt.IsZero() {
		return !at.Before(u.Constraints.ApprovalExpiry)
	}
	return u.approved(now) && !u.approved(at)
}

// nextOpening returns the earliest time at which the calendar and the scheduled start allow a phase to begin, if they ever do.
func (u *Upgrade) nextOpening(now time.Time) (at time.Time, awaited string, everOpens bool) {
	if now.Before(u.Scheduling.WindowOverride.Until) || now.Before(u.Constraints.WindowOverride.Until) {
		return now, "", true
	}
	from := now
	if u.StartedAt.IsZero() && u.Scheduling.StartAt.After(now) {
		from = u.Scheduling.StartAt
	}
	if at, awaited, everOpens = u.Constraints.Calendar.opensWith(u.Constraints.RequestCalendar, from); awaited == "" {
		awaited = "the time that was asked for"
	}
	return at, awaited, everOpens
}

// phaseHasBegun reports whether an earlier step of the current phase has written, so that the phase may run to its end.
// That never covers a pull request, since the one before it may have been merged days ago.
func (u *Upgrade) phaseHasBegun() bool {
	i := u.Current()
	if u.Plan.Steps[i].PullRequest != nil {
		return false
	}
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

// InEtcdHandOff reports whether the upgrade is in the etcd hand-off: it has paused the control plane to roll etcd, and not yet unpaused it.
// These steps run as one unit, since a paused control plane replaces no failed machine.
func (u *Upgrade) InEtcdHandOff() bool {
	begun := false
	for i, step := range u.Plan.Steps {
		p, j := u.Progress[i], slices.IndexFunc(step.Changes, func(c Change) bool { return c.Field == PauseField })
		switch written := p.State == StepDone || p.Write == WriteAccepted; {
		case j >= 0 && step.Changes[j].New == "":
			return begun && !written
		case j >= 0:
			begun = p.State == StepDone
		case step.Phase == PhaseEtcd && step.rolls(): // if the pause was already set at planning time, the hand-off begins here
			begun = begun || written
		}
	}
	return false
}

// scheduleIfDelayed moves the upgrade to Scheduled if it has a Delay, and reports whether it did.
func (u *Upgrade) scheduleIfDelayed(now time.Time) bool {
	delay := u.Delay(now)
	if u.Scheduling.OpensAt, u.Scheduling.ApprovalExpires = delay.Until, delay.ApprovalExpires; delay.Why == "" {
		return false
	}
	if u.InEtcdHandOff() {
		delay.Why += ". The control plane stays paused until then"
	}
	if u.State != Scheduled && (!u.Scheduling.CoveredByRollout || !u.StartedAt.IsZero()) { // the rollout's own events already cover the wait for a slot
		u.log(now, System, "upgrade.schedule", delay.Why)
	}
	u.State, u.Status, u.Progress[u.Current()].Stalled = Scheduled, delay.Why, false
	u.releaseSlot()
	return true
}

// Written reports whether any write may have been applied, including one that got no response.
func (u *Upgrade) Written() bool {
	return slices.ContainsFunc(u.Progress, func(p Progress) bool { return p.Write != "" })
}

// releaseSlot frees the rollout slot of an upgrade that stops before its first write. The upgrade must then wait for a new slot.
func (u *Upgrade) releaseSlot() {
	if u.RolloutID != "" && !u.Written() {
		u.StartedAt = time.Time{}
	}
}

// TryStart starts a scheduled upgrade if it no longer has a Delay. It reports whether the status changed.
func (u *Upgrade) TryStart(now time.Time) (changed bool) {
	before := u.Status
	switch {
	case u.State != Scheduled:
	case !u.approved(now) && (!u.Scheduling.CoveredByRollout || !u.StartedAt.IsZero() || u.Delay(now).Why == ""): // a rollout copies its approvals to the upgrade only at the start
		u.awaitApproval(now)
	case !u.scheduleIfDelayed(now):
		u.run(now)
		u.log(now, System, "upgrade.start", "Starting, since nothing delays it any more")
	}
	return u.Status != before
}

// UpdateDelayStatus refreshes a scheduled upgrade's status, without starting it.
func (u *Upgrade) UpdateDelayStatus(now time.Time) {
	if u.State == Scheduled {
		u.scheduleIfDelayed(now)
	}
}

// newWindowOverride returns the override that a decision grants, and its audit message.
func newWindowOverride(d Decision, now time.Time) (WindowOverride, string) {
	return WindowOverride{d.By.Name, d.Reason, now.Add(windowOverrideLifetime)}, "Overrode windows and freezes for " + display.Duration(windowOverrideLifetime)
}
