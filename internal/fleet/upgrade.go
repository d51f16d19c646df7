package fleet

import (
	"fmt"
	"slices"
	"time"

	"slipway/internal/account"
)

// UpgradeState is the state of an upgrade or a rollout.
type UpgradeState string

// The states of an upgrade. The last four are final.
const (
	AwaitingApproval UpgradeState = "awaiting-approval"
	Scheduled        UpgradeState = "scheduled" // approved, but waiting because of a Delay
	Running          UpgradeState = "running"
	Paused           UpgradeState = "paused"
	NeedsAttention   UpgradeState = "needs-attention"
	Succeeded        UpgradeState = "succeeded"
	Failed           UpgradeState = "failed"
	Rejected         UpgradeState = "rejected"
	Cancelled        UpgradeState = "cancelled"
)

// UpgradeStates lists every state of an upgrade.
var UpgradeStates = []UpgradeState{AwaitingApproval, Scheduled, Running, Paused, NeedsAttention, Succeeded, Failed, Rejected, Cancelled}

// Final reports whether nothing more will happen to an upgrade in this state.
func (s UpgradeState) Final() bool {
	return s == Succeeded || s == Failed || s == Rejected || s == Cancelled
}

// Upgrade is a plan, who asked for it and who approved it, and how far it has got.
type Upgrade struct {
	ID          string
	ClusterID   string
	ClusterName string
	Kind        Kind    // the driver that planned it; no other driver may continue it
	Drivers     Drivers // attached by the database
	Plan        Plan
	Requester   account.User
	Approvals   []Approval
	Preflight   Preflight
	Checks      CheckState // the team's own
	RolloutID   string     // empty if it is not part of a rollout
	Scheduling  Scheduling
	Constraints Constraints

	State    UpgradeState
	Status   string     // one sentence: what it waits for, or how it ended
	Progress []Progress // one for each step of the plan

	CreatedAt  time.Time
	StartedAt  time.Time // zero until it first runs
	EndedAt    time.Time
	ObservedAt time.Time // the runner's last successful read of the cluster, not counting its caches
	// UnobservedSince is set while the runner cannot read the cluster, so all progress shown is old.
	UnobservedSince time.Time

	// Events holds what has happened since the upgrade was loaded. They are stored with it, in one transaction.
	Events []Event
}

// StepState is how far a step, or a phase, has got.
type StepState string

// The states of a step and of a phase.
const (
	StepPending StepState = "pending"
	StepRunning StepState = "running"
	StepDone    StepState = "done"
	StepSkipped StepState = "skipped"
	StepFailed  StepState = "failed" // the upgrade ended while it was running
)

// WriteState is how far a step's one write has got.
type WriteState string

// The states of a write. The zero value means that it has not been attempted.
const (
	WriteIntended WriteState = "intended" // stored before the call, so the write may or may not have been applied
	WriteAccepted WriteState = "accepted"
	WriteAsked    WriteState = "asked" // a user was asked to make the change with the cluster's tool, or a pull request proposes it
)

// Progress is the record of one step.
type Progress struct {
	State     StepState    `json:"state"`
	Write     WriteState   `json:"write,omitempty"`
	Rewrite   bool         `json:"rewrite,omitempty"` // the write was accepted and then reverted, and a retry repeats it
	Attempt   WriteAttempt `json:"call,omitzero"`
	Early     bool         `json:"early,omitempty"` // the workers' version changed before this step
	Summary   string       `json:"summary,omitempty"`
	Machines  []Machine    `json:"machines,omitempty"`
	Want      int          `json:"want,omitempty"`
	StartedAt time.Time    `json:"startedAt,omitzero"`
	EndedAt   time.Time    `json:"endedAt,omitzero"`
	ReadAt    time.Time    `json:"readAt,omitzero"` // of the last observation that used no cache

	AwaitsCommit bool         `json:"awaitsCommit,omitempty"` // a user was asked for the change, and has not made it yet
	AskedAt      time.Time    `json:"askedAt,omitzero"`
	RemindedAt   time.Time    `json:"remindedAt,omitzero"` // zero before the first reminder
	Diagnoses    []Diagnosis  `json:"diagnoses,omitempty"`
	Transitions  []Transition `json:"passages,omitempty"`
	BestScore    int          `json:"headway,omitempty"` // the highest Observation.Score so far
	ProgressedAt time.Time    `json:"movedAt,omitzero"`  // when the step last made progress
	Stalled      bool         `json:"stalled,omitempty"`
	Failing      bool         `json:"failing,omitempty"` // the last Observation.Failing
	Drifted      bool         `json:"drifted,omitempty"` // the last read found the change reverted, altered or failed

	PullRequests []PullRequest `json:"pullRequests,omitempty"` // the oldest first; a retry may replace one
	AwaitsTool   bool          `json:"awaitsTool,omitempty"`   // the repository has the change, and the tool has yet to apply it

	Issues     []HealthIssue `json:"issues,omitempty"` // new health issues, if they are all that blocks the step
	Size       int           `json:"size,omitempty"`   // the group's smallest size since the write
	NewestNode time.Time     `json:"newest,omitzero"`  // the newest Node's creation time at the step's first observation
}

// Ready counts the machines that have been replaced and are ready.
func (p Progress) Ready() int { return countReady(p.Machines) }

func countReady(machines []Machine) (ready int) {
	for _, m := range machines {
		ready += oneIf(m.State == MachineReady)
	}
	return ready
}

// NewUpgrade returns an upgrade that waits for its first approval.
func NewUpgrade(cluster Cluster, plan Plan, scheduling Scheduling, by account.User, now time.Time) Upgrade {
	scheduling.Labels = requestLabels(nil, cluster.Labels)
	u := Upgrade{
		ID:          NewID(),
		ClusterID:   cluster.ID,
		ClusterName: cluster.Name,
		Kind:        cluster.Kind,
		Drivers:     cluster.Drivers,
		Plan:        plan,
		Requester:   by,
		State:       AwaitingApproval,
		Status:      scheduling.Policy.waitingStatus(0, by, "the plan"),
		Scheduling:  scheduling,
		Progress:    slices.Repeat([]Progress{{State: StepPending}}, len(plan.Steps)),
		CreatedAt:   now,
	}
	u.log(now, by.Name, "upgrade.request", fmt.Sprintf("Requested %s, plan %.12s", plan.change(), plan.Hash()))
	return u
}

// Current returns the index of the first step that is neither done nor skipped, or else of the last step.
func (u *Upgrade) Current() int {
	for i, p := range u.Progress {
		if p.State != StepDone && p.State != StepSkipped {
			return i
		}
	}
	return len(u.Progress) - 1
}

// Step returns step i of the plan with its runtime fields filled in, for a driver.
func (u *Upgrade) Step(i int) Step {
	step, p := u.Plan.Steps[i], u.Progress[i]
	step.Attempt, step.Size, step.NewestNode, step.HadCNI = p.Attempt, p.Size, p.NewestNode, u.Preflight.HadCNI
	step.Requested, step.Overridden = u.CreatedAt, u.Preflight.overridden()
	return step.Tolerating(u.Preflight.tolerated(), nil)
}

// UnderWay reports whether the upgrade has started and not ended.
func (u *Upgrade) UnderWay() bool { return !u.StartedAt.IsZero() && !u.State.Final() }

// NeedsReconcile reports whether the runner has anything to observe. A pause blocks
// the next step, but the running step is still observed until it ends.
func (u *Upgrade) NeedsReconcile() bool {
	return u.State == Running || u.Stalled() || u.State == Paused && u.Progress[u.Current()].State == StepRunning
}

// Phase is the combined state of a group of consecutive steps.
type Phase struct {
	Name      PhaseName
	State     StepState
	Steps     []int // indexes into the plan's steps and the upgrade's progress
	StartedAt time.Time
	EndedAt   time.Time // zero until all its steps have ended
}

// Phases groups the steps by phase.
func (u *Upgrade) Phases() []Phase {
	var phases []Phase
	for i, step := range u.Plan.Steps {
		p := u.Progress[i]
		if i == 0 || step.Phase != u.Plan.Steps[i-1].Phase {
			phases = append(phases, Phase{Name: step.Phase, State: p.State, StartedAt: p.StartedAt})
		}
		phase := &phases[len(phases)-1]
		phase.Steps = append(phase.Steps, i)
		phase.EndedAt = p.EndedAt
		switch {
		case p.State == StepPending && phase.State != StepPending && !u.State.Final():
			phase.State = StepRunning
		case p.State == StepPending && phase.State != StepPending:
			phase.State = StepFailed
		case p.State != StepSkipped:
			phase.State = p.State
		}
	}
	for i := range phases {
		if u.State.Final() && phases[i].State == StepPending {
			phases[i].State = StepSkipped
		}
	}
	return phases
}

// Fail ends an upgrade that can never finish.
func (u *Upgrade) Fail(cause string, now time.Time) {
	u.end(Failed, "Failed: "+cause+u.holdsNote(), now)
	u.log(now, System, "upgrade.fail", u.Status)
}

// Supersede cancels an upgrade that has not started, because a new plan replaces it.
func (u *Upgrade) Supersede(now time.Time) {
	u.end(Cancelled, "Replaced by a new upgrade, since its plan has changed; nothing was written", now)
	u.log(now, System, "upgrade.supersede", u.Status)
}

func (u *Upgrade) end(state UpgradeState, status string, now time.Time) {
	u.State, u.Status, u.EndedAt, u.UnobservedSince = state, status, now, time.Time{}
	if p := &u.Progress[u.Current()]; p.State == StepRunning {
		p.State, p.EndedAt, p.AwaitsCommit = StepFailed, now, false
		p.closePulls("the upgrade has ended as "+string(state), now)
	}
}

func (u *Upgrade) log(now time.Time, actor, action, message string) {
	u.Events = append(u.Events, u.event(now, actor, action, message))
}

func (u *Upgrade) event(at time.Time, actor, action, message string) Event {
	e := Event{At: at, Actor: actor, Action: action, Message: message, ClusterID: u.ClusterID, ClusterName: u.ClusterName, UpgradeID: u.ID}
	if u.Plan.Repository != (RepositoryRef{}) {
		if pr := u.Progress[u.Current()].PullRequest(); pr != nil {
			e.PullRequest = pr.URL
		}
	}
	return e
}
