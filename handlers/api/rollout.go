package api

import (
	"cmp"
	"time"

	"slipway/internal/fleet"
)

// Rollout takes many clusters to one version, or each to the newest patch of its minor, wave by wave.
type Rollout struct {
	ID         string `json:"id"`
	Name       string `json:"name" doc:"Empty if it was given none."`
	Title      string `json:"title" doc:"Its name, or else what it does."`
	Version    string `json:"version" doc:"Empty with patch."`
	Patch      bool   `json:"patch" doc:"Each cluster keeps its minor."`
	Reverts    string `json:"reverts,omitempty" doc:"The rollout that this one undoes."`
	Tolerance  int    `json:"tolerance" doc:"How many clusters may be in trouble before it halts."`
	State      string `json:"state" doc:"previewing, awaiting-approval, running, paused or needs-attention (halted); then succeeded, failed, rejected or cancelled."`
	Stage      string `json:"stage,omitempty" doc:"What an approval would cover now: plan, or a wave such as wave-2. Not in a list."`
	PlanHash   string `json:"planHash" doc:"Of the whole preview. Empty until that is complete."`
	WaitingFor string `json:"waitingFor" doc:"One sentence on what holds things up. Empty once it has ended."`
	Outcome    string `json:"outcome,omitempty" doc:"One sentence on how it ended."`
	Tally      Tally  `json:"tally"`
	Waves      []Wave `json:"waves" nullable:"false"`

	Warnings []string       `json:"warnings,omitzero" nullable:"false" doc:"A sentence for each wave that proves nothing, for upgrades that were cancelled, and for starts after the approval's expiry. Not in a list."`
	Findings []FindingGroup `json:"findings,omitzero" nullable:"false" doc:"What the preview's preflights found, by cause. Not in a list."`

	IssuesHash   string `json:"issuesHash,omitempty" doc:"Identifies what the team's checks have against its clusters, for a waiver. Not in a list."`
	WhyNoWayBack string `json:"whyNoWayBack,omitempty" doc:"Why it cannot be reverted. Not in a list."`

	Requester       string     `json:"requester"`
	Approvals       []Approval `json:"approvals" nullable:"false"`
	ApprovalsNeeded int        `json:"approvalsNeeded" doc:"How many people must approve each stage."`
	WindowOverride  Exemption  `json:"windowOverride,omitzero"`

	CreatedAt time.Time `json:"createdAt"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// Tally counts a rollout's clusters by their state.
type Tally struct {
	Total        int `json:"total"`
	TakingPart   int `json:"takingPart" doc:"How many are neither left out nor skipped. Progress is done out of these."`
	Previewing   int `json:"previewing" doc:"How many have yet to be planned."`
	LeftOut      int `json:"leftOut"`
	AlreadyThere int `json:"alreadyThere" doc:"Of those left out, how many have the version or a later one."`
	CannotGo     int `json:"cannotGo" doc:"Of those left out, how many cannot be planned."`
	Waiting      int `json:"waiting"`
	Running      int `json:"running"`
	Troubled     int `json:"troubled"`
	Skipped      int `json:"skipped"`
	Cancelled    int `json:"cancelled"`
	Done         int `json:"done"`
}

// Wave is a stage of a rollout, and how far it has got.
type Wave struct {
	WaveRequest
	StartedAt  time.Time `json:"startedAt,omitzero"`
	SoakEndsAt time.Time `json:"soakEndsAt,omitzero" doc:"Set once its last upgrade has ended."`
	EndedAt    time.Time `json:"endedAt,omitzero"`
	Tally      Tally     `json:"tally,omitzero" doc:"Not in a list."`
	Unproven   string    `json:"unproven,omitempty" doc:"Why it proves nothing, so that the next wave waits for an approver. Not in a list."`
	Clusters   []Member  `json:"clusters,omitzero" nullable:"false" doc:"Not in a list."`
	Upgrades   []Upgrade `json:"upgrades,omitzero" nullable:"false" doc:"Each cluster's earlier upgrades, and then its current one. Not in a list."`
}

// Member is one cluster's part in a rollout.
type Member struct {
	ClusterID string   `json:"clusterId"`
	Name      string   `json:"name"`
	Standing  string   `json:"standing" doc:"previewing, left-out, waiting, running, troubled, skipped, cancelled or done."`
	Detail    string   `json:"detail" doc:"One sentence on why it stands there."`
	From      string   `json:"from"`
	Hops      []Hop    `json:"hops" nullable:"false" doc:"A later hop's exact plan is made once the hop before it has ended."`
	Groups    []string `json:"groups" nullable:"false" doc:"The workers that the later hops may roll."`
	Addons    []string `json:"addons" nullable:"false" doc:"The add-ons of EKS that they may update."`
	LeftOut   string   `json:"leftOut,omitempty" doc:"Why it has no plan."`
	LeftOutAs string   `json:"leftOutAs,omitempty" doc:"already-there or cannot-go."`
	UpgradeID string   `json:"upgradeId,omitempty" doc:"Its current upgrade."`

	NeedsPerson bool   `json:"needsPerson" doc:"It is in trouble, or its own upgrade is paused or waits for an approval or a commit."`
	Reached     string `json:"reached,omitempty" doc:"The version of the last hop that it has finished."`
	PartwayTo   string `json:"partwayTo,omitempty" doc:"The version of a hop that has written to it and not finished."`

	CheckIssues []string `json:"checkIssues" nullable:"false" doc:"What the team's checks have against it, before a write or in its soak. An approver can waive them."`

	NotBefore      time.Time `json:"notBefore,omitzero" doc:"The earliest start that windows, freezes and soaks allow, if that is not now."`
	Awaits         string    `json:"awaits,omitempty" doc:"The window, the freeze or the waves that it waits for until then."`
	ApprovalLapses bool      `json:"approvalLapses,omitempty" doc:"The rollout's approval expires before then."`
}

// FindingGroup is the clusters in which preflight found one cause, with one outcome.
type FindingGroup struct {
	Cause      string   `json:"cause"`
	Title      string   `json:"title"`
	Outcome    string   `json:"outcome" doc:"blocker, could-not-check or warning."`
	Overridden bool     `json:"overridden" doc:"They are blockers that no longer block."`
	Clusters   []string `json:"clusters" nullable:"false" doc:"By name."`
}

// Hop is one upgrade on a cluster's way to the version of a rollout.
type Hop struct {
	Version string            `json:"version"`
	Images  map[string]string `json:"images,omitempty" doc:"By provider."`

	Targets map[string]GroupImage `json:"targets,omitempty" doc:"What single groups take, by their kind and name. Each wins over images."`
	Revert  []ImageChange         `json:"revert,omitempty" nullable:"false" doc:"The changes that it undoes: each group goes back to its from."`
	Reverts string                `json:"reverts,omitempty" doc:"The upgrade that made them."`
}

// Exemption is an admin's override of windows and freezes.
type Exemption struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
}

// rolloutOf converts a rollout, without the fields that need its members.
func rolloutOf(r fleet.Rollout) Rollout {
	out := Rollout{
		ID: r.ID, Name: r.Name, Version: r.Version, Tolerance: r.Tolerance, State: string(r.State), PlanHash: r.PlanHash, WaitingFor: r.Status,
		Tally: tallyOf(r.Counts), Waves: each(r.Waves, waveOf), Requester: r.Requester.Name,
		Approvals: each(r.Approvals, approvalOf), ApprovalsNeeded: r.Policy.RequiredApprovals(), WindowOverride: Exemption(r.WindowOverride),
		Title: r.Title(), Patch: r.Patch, Reverts: r.Reverts, CreatedAt: r.CreatedAt, StartedAt: r.StartedAt, EndedAt: r.EndedAt,
	}
	if r.State.Final() {
		out.WaitingFor, out.Outcome = "", r.Status
	}
	return out
}

func wholeRolloutOf(r fleet.Rollout, upgrades map[string]*fleet.Upgrade, forecast fleet.Forecast, now time.Time) Rollout {
	out := rolloutOf(r)
	out.Stage = string(cmp.Or(r.Stage(now), fleet.StagePlan))
	out.Warnings, out.Findings = orEmpty(r.Warnings(forecast)), each(r.Findings(upgrades), findingGroupOf)
	if out.WhyNoWayBack = r.WhyNoWayBack(); r.Allows(fleet.Waive) {
		out.IssuesHash = r.IssuesHash()
	}
	for i := range out.Waves {
		members := r.InWave(i)
		out.Waves[i].Tally, out.Waves[i].Unproven, out.Waves[i].Upgrades = tallyOf(fleet.CountMembers(members)), r.WhyUnproven(i), []Upgrade{}
		out.Waves[i].Clusters = each(members, func(m *fleet.Member) Member { return memberOf(m, forecast.Starts[m.ClusterID]) })
		for _, m := range members {
			for _, id := range append(orEmpty(m.EarlierIDs), m.UpgradeID) {
				if u := upgrades[id]; u != nil {
					out.Waves[i].Upgrades = append(out.Waves[i].Upgrades, upgradeOf(*u))
				}
			}
		}
	}
	return out
}

func tallyOf(t fleet.Counts) Tally {
	return Tally{
		Total: t.Total(), TakingPart: t.TakingPart(), Previewing: t[fleet.MemberPreviewing], Waiting: t[fleet.MemberWaiting],
		LeftOut: t.LeftOut(), AlreadyThere: t[fleet.MemberAlreadyThere], CannotGo: t[fleet.MemberCannotGo],
		Running: t[fleet.MemberRunning], Troubled: t[fleet.MemberTroubled], Skipped: t[fleet.MemberSkipped],
		Cancelled: t[fleet.MemberCancelled], Done: t[fleet.MemberDone],
	}
}

func waveOf(w fleet.Wave) Wave {
	out := Wave{WaveRequest: waveRequestOf(w.WaveSpec), StartedAt: w.StartedAt, EndedAt: w.EndedAt}
	if !w.SoakFrom.IsZero() {
		out.SoakEndsAt = w.SoakEnd()
	}
	return out
}

func memberOf(m *fleet.Member, start fleet.Start) Member {
	state := m.State()
	if m.LeftOut != "" {
		state = fleet.MemberLeftOut
	}
	return Member{
		ClusterID: m.ClusterID, Name: m.ClusterName, Standing: string(state), Detail: m.Detail(), From: m.From,
		Hops: each(m.Hops, hopOf), Groups: orEmpty(m.Groups), Addons: orEmpty(m.Addons),
		LeftOut: m.LeftOut, LeftOutAs: string(m.LeftOutAs), UpgradeID: m.UpgradeID,
		NeedsPerson: m.NeedsPerson(), Reached: m.Reached(), PartwayTo: m.PartwayTo(), CheckIssues: messagesOf(m.CheckIssues()),
		NotBefore: start.At, Awaits: start.Awaited, ApprovalLapses: start.ApprovalExpires,
	}
}

func hopOf(h fleet.Hop) Hop {
	out := Hop{Version: h.Version, Images: h.Images, Targets: map[string]GroupImage{}, Revert: each(h.Revert, imageChangeOf), Reverts: h.Reverts}
	for group, target := range h.Targets {
		out.Targets[group] = GroupImage(target)
	}
	return out
}

func findingGroupOf(g fleet.FindingGroup) FindingGroup {
	return FindingGroup{
		Cause: string(g.Cause), Title: g.Cause.Advice().Title, Outcome: string(g.Outcome), Overridden: g.Overridden,
		Clusters: each(g.Clusters, func(c fleet.MemberFindings) string { return c.ClusterName }),
	}
}
