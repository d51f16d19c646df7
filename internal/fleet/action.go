package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// Action is something that a person does to an upgrade.
type Action string

// The actions.
const (
	Approve        Action = "approve"
	Reject         Action = "reject"
	Pause          Action = "pause"
	Resume         Action = "resume"
	Retry          Action = "retry"
	Cancel         Action = "cancel"
	Override       Action = "override"        // overrides preflight's blockers
	OverrideWindow Action = "override-window" // overrides maintenance windows, freezes and the scheduled start
	Waive          Action = "waive"           // waives the health issues that block the current step
)

// Actions lists every action.
var Actions = []Action{Approve, Reject, Pause, Resume, Retry, Cancel, Override, OverrideWindow, Waive}

// Role returns the minimum role that the action requires.
func (a Action) Role() account.Role {
	switch a {
	case OverrideWindow:
		return account.Admin
	case Approve, Reject, Override, Waive:
		return account.Approver
	}
	return account.Operator
}

// Stage is the part of a plan that an approval covers.
type Stage string

// The stages. Workers need their own approval only if the plan has HoldWorkers.
const (
	StagePlan    Stage = "plan"
	StageWorkers Stage = "workers"
)

// Approval authorizes the writes of one stage of one exact plan, until it expires.
type Approval struct {
	By        string    `json:"by"`
	ByID      string    `json:"byId,omitempty"` // empty in older approvals, which stored only a name
	Stage     Stage     `json:"stage"`
	PlanHash  string    `json:"planHash"`
	Reason    string    `json:"reason,omitempty"`
	Self      bool      `json:"self"` // an admin approved their own request
	At        time.Time `json:"at"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Approver returns who gave the approval.
func (a Approval) Approver() account.User { return account.User{ID: a.ByID, Name: a.By} }

// GivenBy reports whether u gave the approval. Names can be reused, and single sign-on
// can rename an account, so names are compared only if an ID is missing.
func (a Approval) GivenBy(u account.User) bool {
	if a.ByID == "" || u.ID == "" {
		return strings.EqualFold(a.By, u.Name)
	}
	return a.ByID == u.ID
}

// HasApproved reports whether u gave any of the approvals.
func HasApproved(approvals []Approval, u account.User) bool {
	return slices.ContainsFunc(approvals, func(a Approval) bool { return a.GivenBy(u) })
}

// ApprovalLifetime is how long an approval is valid by default, counted from the scheduled start.
const ApprovalLifetime = 24 * time.Hour

// MaxReason is the length of the longest reason, in characters.
const MaxReason = 1000

var (
	errLongReason = fault.Errorf(fault.Invalid, "the reason is longer than %d characters", MaxReason)
	errNoHash     = fault.Errorf(fault.Invalid, "planHash is required: send the hash of the plan that you reviewed")
)

// Decision is a user's action, with hashes of what the user saw when deciding.
type Decision struct {
	Action       Action
	By           account.User
	PlanHash     string // required to approve; checked whenever it is given
	Stage        Stage  // checked if given, so that a form meant for the plan cannot release the workers
	Reason       string
	BlockersHash string // identifies the blockers to override; required for an override
	IssuesHash   string // identifies the health issues to waive; checked whenever it is given
	ClusterID    string // in a rollout, the cluster to skip, or the only one to waive
}

// clean trims the input, and applies the checks that upgrades and rollouts share.
func (d Decision) clean(noun string) (Decision, error) {
	d.Reason, d.PlanHash, d.ClusterID = strings.TrimSpace(d.Reason), input.Keyword(d.PlanHash), input.Keyword(d.ClusterID)
	switch {
	case !d.By.Role.Includes(d.Action.Role()):
		return d, fault.Errorf(fault.Forbidden, "it takes the %s role to %s %s", d.Action.Role(), d.Action, noun)
	case utf8.RuneCountInString(d.Reason) > MaxReason:
		return d, errLongReason
	case d.Reason == "" && (d.Action == Skip || d.Action == OverrideWindow):
		return d, fault.Errorf(fault.Invalid, "%s needs a reason", d.Action)
	}
	return d, nil
}

// withReason appends the reason, if any, to an audit message.
func (d Decision) withReason(message string) string {
	if d.Reason == "" {
		return message
	}
	return message + ": " + d.Reason
}

// Allows reports whether the action is valid in the upgrade's present state.
func (u *Upgrade) Allows(a Action) bool {
	switch a {
	case Approve, Reject:
		return u.State == AwaitingApproval && !u.Scheduling.CoveredByRollout
	case Pause:
		return u.State == Running || u.State == Scheduled || u.Stalled()
	case OverrideWindow:
		return u.State == Scheduled && !u.Scheduling.OpensAt.IsZero()
	case Resume:
		return u.State == Paused
	case Retry:
		return u.State == NeedsAttention
	case Cancel:
		return !u.State.Final()
	case Override:
		return (u.State == AwaitingApproval || u.State == Scheduled || u.State == NeedsAttention) && u.atCheckpoint() && len(u.Preflight.Blockers()) > 0
	case Waive:
		return u.waivable()
	}
	return false
}

// Stage returns the stage that the current step belongs to.
func (u *Upgrade) Stage() Stage {
	if u.Plan.HoldWorkers && u.Plan.Steps[u.Current()].Phase == PhaseWorkers {
		return StageWorkers
	}
	return StagePlan
}

// Decide applies a user's action. On an error, the upgrade is unchanged.
func (u *Upgrade) Decide(d Decision, now time.Time) error {
	d, err := d.clean("an upgrade")
	if err != nil {
		return err
	}
	if err := u.checkDecision(d, now); err != nil {
		return err
	}

	action, message, unreleased, firstEvent := "upgrade."+string(d.Action), "", "", len(u.Events)
	switch d.Action {
	case Approve:
		opens, _, _ := u.nextOpening(now)
		approval := Approval{
			By: d.By.Name, ByID: d.By.ID, Stage: u.Stage(), PlanHash: d.PlanHash, Reason: d.Reason,
			Self: d.By.ID == u.Requester.ID, At: now, ExpiresAt: u.Scheduling.Policy.expiry(now, opens.Add(ApprovalLifetime)),
		}
		u.Approvals = append(u.Approvals, approval)
		if u.Status = u.Scheduling.Policy.waitingStatus(len(u.validApprovals(now)), u.Requester, "the "+string(approval.Stage)); u.approved(now) {
			u.run(now)
		}
		message = fmt.Sprintf("Approved plan %.12s", d.PlanHash)
		if approval.Stage == StageWorkers {
			message = fmt.Sprintf("Approved the workers of plan %.12s", d.PlanHash)
		}
		if approval.Self {
			action, message = "upgrade.self-approve", message+", their own request"
		}
	case Reject:
		u.end(Rejected, "Rejected by "+d.By.Name+u.endingNote()+u.holdsNote(), now)
		message, unreleased = "Rejected", u.holdsNote()
	case Pause:
		u.State, u.Status = Paused, u.pausedStatus()
		message = "Paused"
	case Resume:
		u.run(now)
		message = "Resumed"
	case Retry:
		// A retry permits repeating a write that someone reverted. After a stall, the write is still in place.
		p := &u.Progress[u.Current()]
		if p.Write == WriteAccepted && !p.Stalled {
			p.Write, p.Rewrite = WriteIntended, true
		}
		if p.Attempt.JobFailed { // keep any other job's ID, or a stale read could start a second job
			p.Attempt = WriteAttempt{After: p.Attempt.Job}
		}
		u.retryPull()
		u.run(now)
		message = "Retried"
	case Override:
		message = u.override(d, now)
	case Waive:
		message = u.waive(d, now)
	case OverrideWindow:
		u.Scheduling.WindowOverride, message = newWindowOverride(d, now)
		u.TryStart(now)
	case Cancel:
		u.end(Cancelled, "Cancelled by "+d.By.Name+u.endingNote()+u.holdsNote(), now)
		message, unreleased = "Cancelled", u.holdsNote()
	}
	u.Events = slices.Insert(u.Events, firstEvent, u.event(now, d.By.Name, action, d.withReason(message)+unreleased)) // the action goes before the events that it caused
	return nil
}

func (u *Upgrade) checkDecision(d Decision, now time.Time) error {
	switch {
	case (d.Action == Approve || d.Action == Reject) && u.Scheduling.CoveredByRollout && u.State == AwaitingApproval:
		return fault.Errorf(fault.Conflict, "this upgrade is part of the rollout %s: %s that, or skip the cluster there", u.RolloutID, d.Action)
	case d.Action == Override && len(u.Preflight.Blockers()) == 0:
		return fault.Errorf(fault.Conflict, "no blocker holds this upgrade back, so there is nothing to override")
	case d.Action == Waive && u.NeedsReconcile() && !u.waivable():
		return fault.Errorf(fault.Conflict, "there is nothing to waive: its state is %s, and the step is not waiting on health alone. The gate on a group's versions and machines cannot be waived", u.State)
	case !u.Allows(d.Action):
		return fault.Errorf(fault.Conflict, "cannot %s this upgrade: its state is %s", d.Action, u.State)
	case d.Action == Approve && d.PlanHash == "":
		return errNoHash
	case d.PlanHash != "" && d.PlanHash != u.Plan.Hash():
		return fault.Errorf(fault.Conflict, "the plan hash %s is stale or wrong: read this upgrade's plan again, and send its hash", display.Sanitize(d.PlanHash))
	case d.Stage != "" && d.Stage != u.Stage():
		return fault.Errorf(fault.Conflict, "this was meant for the %s stage, but the upgrade is at the %s stage", display.Sanitize(string(d.Stage)), u.Stage())
	case d.Action == Override:
		return cmp.Or(u.CheckRoleAtRequest(d.By), u.checkOverride(d))
	case d.Action == Waive:
		return cmp.Or(u.CheckRoleAtRequest(d.By), u.checkWaiver(d))
	case d.Action == Approve:
		return cmp.Or(u.CheckRoleAtRequest(d.By), u.Scheduling.Policy.checkApprover(d, u.Requester, "upgrade", u.validApprovals(now)))
	}
	return nil
}

func (u *Upgrade) run(now time.Time) {
	u.State, u.Status, u.Preflight.Final, u.Preflight.Pending = Running, u.nextStatus(), false, PendingCheck{}
	u.Checks.restart(now)
	u.markProgress(now) // time spent waiting for a user is not a stall
	if u.StartedAt.IsZero() && !u.scheduleIfDelayed(now) {
		u.StartedAt = now
	}
}

func (u *Upgrade) nextStatus() string {
	return "Reading the cluster for the step “" + u.Plan.Steps[u.Current()].Title + "”"
}
