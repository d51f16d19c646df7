package fleet

import "slices"

// Attention is what an active upgrade needs a person to do.
type Attention int

// The kinds of attention.
const (
	AttentionNone            Attention = iota // it proceeds by itself
	AttentionResume                           // it is paused
	AttentionApproval                         // it awaits approval
	AttentionBlockedApproval                  // it awaits approval, and has blockers
	AttentionBlockers                         // preflight holds it
	AttentionCommit                           // it awaits a change through the cluster's tool
	AttentionAlarm                            // it is running, with an alarming diagnosis
	AttentionHealthIssues                     // it has stalled on health issues that can be waived
	AttentionDiagnosedStall                   // it has stalled, with a diagnosis
	AttentionStall                            // it has stalled, for no known cause
	AttentionRetry                            // it has stopped, and can be retried
)

// Attention returns what the active upgrade needs a person to do.
func (u *Upgrade) Attention() Attention {
	switch diagnosed := len(u.UrgentDiagnoses()) > 0; {
	case u.State == Paused:
		return AttentionResume
	case u.State == AwaitingApproval && u.Allows(Override):
		return AttentionBlockedApproval
	case u.State == AwaitingApproval:
		return AttentionApproval
	case u.Allows(Override):
		return AttentionBlockers
	case u.AwaitsCommit():
		return AttentionCommit
	case u.State == Running && diagnosed:
		return AttentionAlarm
	case u.State == Running, u.State == Scheduled:
		return AttentionNone
	case !u.Stalled():
		return AttentionRetry
	case u.Allows(Waive):
		return AttentionHealthIssues
	case diagnosed:
		return AttentionDiagnosedStall
	}
	return AttentionStall
}

// Diagnoses returns why the current step is waiting. An upgrade that has ended has none.
func (u *Upgrade) Diagnoses() []Diagnosis {
	if u.State.Final() {
		return nil
	}
	return u.Progress[u.Current()].Diagnoses
}

// UrgentDiagnoses leaves out the short-lived diagnoses of a healthy roll.
func (u *Upgrade) UrgentDiagnoses() []Diagnosis {
	return slices.DeleteFunc(slices.Clone(u.Diagnoses()), func(d Diagnosis) bool { return !d.Alarm && u.State != NeedsAttention })
}

// InOutageGracePeriod reports whether the cluster's checks are failing, but not yet for long enough to call it unreachable.
func (c Cluster) InOutageGracePeriod() bool { return c.Failing() && c.Problem == "" }

// HasUnfinishedRoll reports whether the cluster has a warning, snoozed or not, of a stuck or half-done roll.
func (c Cluster) HasUnfinishedRoll() bool {
	return slices.ContainsFunc(c.Warnings, func(w Warning) bool { return w.Check == CheckRoll })
}
