package api

import (
	"time"

	"slipway/internal/fleet"
	"slipway/views"
)

// Upgrade is a frozen plan, and how far it has got.
type Upgrade struct {
	ID          string     `json:"id"`
	ClusterID   string     `json:"clusterId"`
	ClusterName string     `json:"clusterName"`
	Title       string     `json:"title" doc:"What it changes, as in v1.33.4 → v1.34.1, or Patch to an image."`
	From        string     `json:"from"`
	Version     string     `json:"version" doc:"The version that it goes to."`
	HoldWorkers bool       `json:"holdWorkers"`
	State       string     `json:"state" doc:"awaiting-approval, scheduled, running, paused or needs-attention; then succeeded, failed, rejected or cancelled."`
	Stage       string     `json:"stage" doc:"What an approval would cover now: plan or workers."`
	PlanHash    string     `json:"planHash"`
	WaitingFor  string     `json:"waitingFor" doc:"One sentence on what holds things up. Empty once it has ended."`
	Outcome     string     `json:"outcome,omitempty" doc:"One sentence on how it ended."`
	Warnings    []string   `json:"warnings" nullable:"false" doc:"For the approver. They never block."`
	Phases      []Phase    `json:"phases" nullable:"false"`
	Requester   string     `json:"requester"`
	Approvals   []Approval `json:"approvals" nullable:"false"`
	CreatedAt   time.Time  `json:"createdAt"`
	StartedAt   time.Time  `json:"startedAt,omitzero"`
	EndedAt     time.Time  `json:"endedAt,omitzero"`
	ObservedAt  time.Time  `json:"observedAt,omitzero" doc:"When the cluster last answered the runner."`

	LeftInPlace []Leftover `json:"leftInPlace" nullable:"false" doc:"What stays set if the upgrade goes no further."`
	LeftBehind  []string   `json:"leftBehind" nullable:"false" doc:"The groups of workers that stay behind the rest if it goes no further."`

	ValuesToRecord []CodeValue `json:"valuesToRecord" nullable:"false" doc:"What Slipway writes to EKS, to record in any code that describes the cluster. Once it has ended, only what may have taken effect."`

	Preflight   Preflight   `json:"preflight"`
	Diagnoses   []Diagnosis `json:"diagnoses" nullable:"false" doc:"Why the current step waits, the likeliest cause first."`
	Stalled     bool        `json:"stalled" doc:"It needs attention only for lack of progress, and goes on by itself."`
	SecondsLeft int         `json:"secondsLeft,omitempty" doc:"An estimate. Only when there is data, and only in the answer to a GET of one upgrade."`

	HealthIssues []string `json:"healthIssues" nullable:"false" doc:"What has turned bad since the first write, while nothing else holds the step. An approver can waive them."`
	IssuesHash   string   `json:"issuesHash,omitempty" doc:"Identifies those issues, for a waiver."`
	Repair       *Repair  `json:"repair,omitempty" doc:"The way out, if it is stuck or ended half way. Only in the answer to a GET of one upgrade."`

	HeldByCheck bool          `json:"heldByCheck" doc:"One of the team's own checks holds its next write. healthIssues then has what a waiver would cover."`
	Checks      []CheckResult `json:"checks" nullable:"false" doc:"The latest result of each of those checks, for its next write or its last. Empty is not a pass."`

	ImageChanges     []ImageChange `json:"imageChanges" nullable:"false" doc:"Each group that gets a new image or patch within its minor. A plan that raises a minor has none."`
	Reverts          string        `json:"reverts,omitempty" doc:"The upgrade that this one undoes."`
	WhyNoWayBack     string        `json:"whyNoWayBack,omitempty" doc:"Why it cannot be reverted. Absent if it can."`
	RollbackDeadline time.Time     `json:"rollbackDeadline,omitzero" doc:"Until when EKS can roll the control plane back a minor. Slipway never asks it to. Only in the answer to a GET of one upgrade."`

	Repository Repository `json:"repository,omitzero" doc:"Where its pull requests go, if any step has one."`

	RolloutID       string    `json:"rolloutId,omitempty"`
	Covered         bool      `json:"covered,omitempty" doc:"Its rollout's approval speaks for it, so it takes none of its own."`
	ApprovalsNeeded int       `json:"approvalsNeeded" doc:"How many people must approve each stage."`
	StartAt         time.Time `json:"startAt,omitzero" doc:"The earliest start that was asked for."`
	StartsAt        time.Time `json:"startsAt,omitzero" doc:"When it will go on, if it is scheduled and only time has to pass."`
	ApprovalLapses  bool      `json:"approvalLapses,omitempty" doc:"Its approval expires before startsAt, so it goes on only with a new one."`
	WindowOverride  Exemption `json:"windowOverride,omitzero"`
}

// Leftover is a pause, a hold or a pin that a later step has yet to remove.
type Leftover struct {
	Object Object `json:"object"`
	Field  string `json:"field"`
	Value  string `json:"value"`
}

// CodeValue is a value to record in the infrastructure code of an EKS resource.
type CodeValue Leftover

// Phase is a run of steps.
type Phase struct {
	Name      string    `json:"name" doc:"etcd, early-addons, control-plane, cni, addons, workers or verify."`
	State     string    `json:"state" doc:"pending, running, done, skipped or failed."`
	Label     string    `json:"label" doc:"The state in the words of the page and the report, such as Stopped or Not started."`
	Steps     []Step    `json:"steps" nullable:"false"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// Step is at most one write, and the wait for its effect.
type Step struct {
	Title    string    `json:"title"`
	State    string    `json:"state"`
	Label    string    `json:"label" doc:"The state in the words of the page and the report."`
	Object   Object    `json:"object,omitzero"`
	CopyOf   Object    `json:"copyOf,omitzero" doc:"Set if the step creates its object as a copy of this one."`
	Changes  []Change  `json:"changes" nullable:"false"`
	Summary  string    `json:"summary,omitempty" doc:"What was last seen."`
	Machines []Machine `json:"machines" nullable:"false"`

	Awaits Object `json:"awaits,omitzero" doc:"What does the work, where the object is an owner that passes the change down."`
	GitOps string `json:"gitOps,omitempty" doc:"The tool that applies the object, from Git or not. Slipway then writes nothing."`
	Commit string `json:"commit,omitempty" doc:"The changes as YAML, for a person to commit, or to apply with the tool. It has the API version that the tool applies. On EKS, they are in the tool's own language."`
	Where  string `json:"where,omitempty" doc:"On EKS, the place in the tool's code that they belong in."`
	Early  bool   `json:"early,omitempty" doc:"Its workers moved before their turn."`

	AwaitsCommit bool `json:"awaitsCommit" doc:"Its change was asked for, and has not arrived. With a pull request, a person must merge or mend that, or apply it with the tool."`

	PlannedPullRequest *PlannedPullRequest `json:"plannedPullRequest,omitempty" doc:"Present if Slipway proposes the change itself. The step then has no commit."`
	PullRequests       []PullRequest       `json:"pullRequests" nullable:"false" doc:"The oldest first. A retry may open another."`

	UpdateID string `json:"updateId,omitempty" doc:"The EKS update that carries it out, once that is known."`
}

// Object names a Kubernetes object, or a resource of EKS, which has no namespace.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	UID        string `json:"uid,omitempty"`
}

// Change is one field's old and new value.
type Change struct {
	Field string `json:"field"`
	Old   string `json:"old"`
	New   string `json:"new"`
}

// Machine is one machine of a group that rolls.
type Machine struct {
	Name    string `json:"name"`
	State   string `json:"state" doc:"old, waiting, joining, ready or draining. One that is waiting is cordoned, and EKS has yet to drain it."`
	Version string `json:"version"`
	Detail  string `json:"detail,omitempty"`
}

// Approval lets one stage of the plan be written.
type Approval struct {
	By        string    `json:"by"`
	Stage     string    `json:"stage"`
	Reason    string    `json:"reason,omitempty"`
	Self      bool      `json:"self" doc:"An admin approved their own request."`
	At        time.Time `json:"at"`
	ExpiresAt time.Time `json:"expiresAt"`
}

func upgradeOf(u fleet.Upgrade) Upgrade {
	out := Upgrade{
		ID: u.ID, ClusterID: u.ClusterID, ClusterName: u.ClusterName, From: u.Plan.From, Version: u.Plan.To, HoldWorkers: u.Plan.HoldWorkers,
		State: string(u.State), Stage: string(u.Stage()), PlanHash: u.Plan.Hash(), WaitingFor: u.Status,
		Warnings: orEmpty(u.Plan.Warnings), Requester: u.Requester.Name,
		CreatedAt: u.CreatedAt, StartedAt: u.StartedAt, EndedAt: u.EndedAt, ObservedAt: u.ObservedAt,
		Preflight: preflightOf(u.Preflight), Diagnoses: each(u.Diagnoses(), diagnosisOf), Stalled: u.Stalled(),
		RolloutID: u.RolloutID, Covered: u.Scheduling.CoveredByRollout, StartAt: u.Scheduling.StartAt, WindowOverride: Exemption(u.Scheduling.WindowOverride),
		Approvals: each(u.Approvals, approvalOf), ApprovalsNeeded: u.Scheduling.Policy.RequiredApprovals(),
		Title: u.Plan.Title(), ImageChanges: each(u.Plan.ImageChanges, imageChangeOf), Reverts: u.Plan.Reverts, WhyNoWayBack: u.WhyNoWayBack(), HeldByCheck: u.HeldByCheck(),
		Repository: repositoryOf(u.Plan.Repository),
		Checks:     each(u.Checks.Latest, func(r fleet.CheckResult) CheckResult { return checkResultOf(fleet.CheckRecord{CheckResult: r}) }),
	}
	if u.State == fleet.Scheduled {
		out.StartsAt, out.ApprovalLapses = u.Scheduling.OpensAt, u.Scheduling.ApprovalExpires
	}
	if out.HealthIssues = []string{}; u.Allows(fleet.Waive) {
		p := u.Progress[u.Current()]
		out.HealthIssues, out.IssuesHash = messagesOf(p.Issues), p.IssuesHash()
	}
	if u.State.Final() {
		out.WaitingFor, out.Outcome = "", u.Status
	}
	out.LeftInPlace = each(u.UnreleasedHolds(), func(l fleet.UnreleasedHold) Leftover {
		return Leftover{Object: Object(l.Object), Field: l.Path, Value: l.Value}
	})
	out.ValuesToRecord = each(u.ValuesToRecord(), func(v fleet.CodeValue) CodeValue { return CodeValue{Object(v.Object), v.Field, v.Value} })
	out.LeftBehind = orEmpty(u.GroupsLeftBehind())
	out.Phases = each(u.Phases(), func(p fleet.Phase) Phase {
		steps := each(p.Steps, func(i int) Step { return stepOf(&u, i) })
		return Phase{Name: string(p.Name), State: string(p.State), Label: views.PhaseLabel(&u, p), Steps: steps, StartedAt: p.StartedAt, EndedAt: p.EndedAt}
	})
	return out
}

func approvalOf(a fleet.Approval) Approval {
	return Approval{By: a.By, Stage: string(a.Stage), Reason: a.Reason, Self: a.Self, At: a.At, ExpiresAt: a.ExpiresAt}
}

func stepOf(u *fleet.Upgrade, i int) Step {
	s, p := u.Plan.Steps[i], u.Progress[i]
	if s.PullRequest != nil { // a script that commits what it is given would race with the pull request
		s.Commit, s.Where = "", ""
	}
	return Step{
		Title: s.Title, State: string(p.State), Label: views.StepLabel(u, i), Object: Object(s.Object), CopyOf: Object(s.CopyOf), Summary: p.Summary,
		Changes:  each(s.Changes, changeOf),
		Machines: each(p.Machines, machineOf),
		Awaits:   Object(s.Awaits), GitOps: string(s.Tool), Commit: s.Commit, Where: s.Where, Early: p.Early, AwaitsCommit: p.AwaitsCommit,
		UpdateID: p.Attempt.Job, PlannedPullRequest: plannedPullRequestOf(s), PullRequests: each(views.PullRequests(u, i), pullRequestOf),
	}
}

func changeOf(c fleet.Change) Change { return Change{Field: c.Field, Old: c.Old, New: c.New} }

func machineOf(m fleet.Machine) Machine {
	return Machine{Name: m.Name, State: string(m.State), Version: m.Version, Detail: m.Detail}
}
