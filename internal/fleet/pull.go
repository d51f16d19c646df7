package fleet

import (
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
)

// PullState is how far a pull request has got.
type PullState string

// The states of a pull request.
const (
	PullOpening  PullState = "opening" // stored before the first call, so the forge may or may not have it
	PullOpen     PullState = "open"
	PullMerged   PullState = "merged"
	PullClosed   PullState = "closed"
	PullUnneeded PullState = "unneeded" // the repository had the change already, so none was opened
)

// ChecksState sums up a forge's checks of a commit.
type ChecksState string

// The states of a commit's checks. The zero value means that none has reported.
const (
	ChecksPending ChecksState = "pending"
	ChecksPassed  ChecksState = "passed"
	ChecksFailing ChecksState = "failing"
)

// PullStatus is what a forge says of a pull request. Its text is sanitized.
type PullStatus struct {
	Number int64     `json:"number,omitempty"`
	URL    string    `json:"url,omitempty"`
	State  PullState `json:"state"`
	Base   string    `json:"base,omitempty"` // the branch that it merges into
	Head   string    `json:"head,omitempty"` // the last commit of its own branch

	// These are set only while it is open.
	Checks   ChecksState `json:"checks,omitempty"`
	Failing  []string    `json:"failing,omitempty"` // the names of the checks that fail
	Conflict bool        `json:"conflict,omitempty"`
	// Blocked is a clause that says why the forge's protections allow no merge now, as in "it needs an approving review".
	// It is set even if Slipway's token could bypass them.
	Blocked string `json:"blocked,omitempty"`

	MergeCommit string `json:"mergeCommit,omitempty"`
	MergedBy    string `json:"mergedBy,omitempty"`
}

// PullRequest is Slipway's record of one pull request of a step.
type PullRequest struct {
	PullStatus
	Branch  string  `json:"branch"`
	Commit  string  `json:"commit,omitempty"`  // what Slipway pushed; it merges no other
	Verdict Verdict `json:"verdict,omitempty"` // the driver's latest, on the cluster alone

	OpenedAt  time.Time `json:"openedAt,omitzero"`
	ChangedAt time.Time `json:"changedAt,omitzero"`
	ReadAt    time.Time `json:"readAt,omitzero"`   // when the forge last answered
	CalledAt  time.Time `json:"calledAt,omitzero"` // when it was last asked; zero makes a read due
	Problem   string    `json:"problem,omitempty"` // why the last call failed, with the remedy
	Refused   bool      `json:"refused,omitempty"` // that problem will not pass by itself

	Merging      bool      `json:"merging,omitempty"` // stored before Slipway's first try to merge it
	MergeTriedAt time.Time `json:"mergeTriedAt,omitzero"`
	MergeProblem string    `json:"mergeProblem,omitempty"` // why that try has not merged it

	Retried  bool `json:"retried,omitempty"`  // it is to be replaced if the next read finds it closed or in conflict, and pushed anew if it finds none
	Replaced bool `json:"replaced,omitempty"` // the step needs another
	// CloseBecause is set, as a clause, once Slipway is to close it.
	CloseBecause string `json:"closeBecause,omitempty"`
	Abandoned    bool   `json:"abandoned,omitempty"` // Slipway has given up closing it
}

func (pr PullRequest) String() string {
	if pr.Number == 0 {
		return "any pull request from the branch " + pr.Branch
	}
	return fmt.Sprint("pull request #", pr.Number)
}

// failingNames returns the end of a sentence that says that checks fail.
func (pr PullRequest) failingNames() string {
	if len(pr.Failing) == 0 {
		return ""
	}
	return ": " + display.ListNames(pr.Failing)
}

// PullStage is what a step shows of its pull request.
type PullStage string

// The stages.
const (
	StageOpening       PullStage = "opening"
	StageOpen          PullStage = "open"
	StageChecksFailing PullStage = "checks-failing"
	StageConflict      PullStage = "conflict"
	StageAwaitsTool    PullStage = "waiting-for-tool" // the repository has the change, and the cluster does not
	StageMerged        PullStage = "merged"
	StageClosing       PullStage = "closing"
	StageClosed        PullStage = "closed"
	StageUnneeded      PullStage = "unneeded"
)

// PullStages lists every stage.
var PullStages = []PullStage{StageOpening, StageOpen, StageChecksFailing, StageConflict, StageAwaitsTool, StageMerged, StageClosing, StageClosed, StageUnneeded}

// PullRequest returns the step's latest pull request, or nil if it has none yet.
func (p Progress) PullRequest() *PullRequest {
	if len(p.PullRequests) == 0 {
		return nil
	}
	return &p.PullRequests[len(p.PullRequests)-1]
}

// PullStage returns the stage of the step's pull request number i, counted from zero.
func (p Progress) PullStage(i int) PullStage {
	switch pr := p.PullRequests[i]; {
	case pr.unsettled() && pr.CloseBecause != "":
		return StageClosing
	case p.AwaitsTool && i == len(p.PullRequests)-1:
		return StageAwaitsTool
	case pr.State == PullOpen && pr.Conflict:
		return StageConflict
	case pr.State == PullOpen && pr.Checks == ChecksFailing:
		return StageChecksFailing
	default:
		return PullStage(pr.State)
	}
}

// unsettled reports whether the forge may have it open, and Slipway still looks after it.
func (pr PullRequest) unsettled() bool {
	return (pr.State == PullOpening || pr.State == PullOpen) && !pr.Abandoned
}

func (pr PullRequest) inRepository() bool { return pr.State == PullMerged || pr.State == PullUnneeded }

// onlyProposed reports whether the step has a pull request, and nothing shows that the repository or the cluster has its change.
func (p Progress) onlyProposed() bool {
	return len(p.PullRequests) > 0 && p.State != StepDone &&
		!slices.ContainsFunc(p.PullRequests, func(pr PullRequest) bool { return pr.inRepository() || pr.Verdict == Done })
}

// Sync is what the GitOps tool reports of applying a step's object. The zero value means no known problem.
type Sync struct {
	// Problem is a sentence that names the tool's object, and quotes its message or says that it is suspended.
	Problem   string
	Suspended bool
	Revision  string // what it last tried to apply, as in main@sha1:0a1b…
	Command   string // a read-only command for the management cluster that shows more
}
