package api

import (
	"cmp"
	"time"

	"slipway/internal/fleet"
	"slipway/views"
)

// Rollout takes many clusters to one version, wave by wave.
type Rollout struct {
	ID         string `json:"id"`
	Version    string `json:"version"`
	Tolerance  int    `json:"tolerance" doc:"How many clusters may be in trouble before it halts."`
	State      string `json:"state" doc:"previewing, awaiting-approval, running, paused or needs-attention (halted); then succeeded, failed, rejected or cancelled."`
	Stage      string `json:"stage,omitempty" doc:"What an approval would cover now: plan, or a wave such as wave-2. Not in a list."`
	PlanHash   string `json:"planHash" doc:"Of the whole preview. Empty until that is complete."`
	WaitingFor string `json:"waitingFor" doc:"One sentence on what holds things up. Empty once it has ended."`
	Outcome    string `json:"outcome,omitempty" doc:"One sentence on how it ended."`
	Tally      Tally  `json:"tally"`
	Waves      []Wave `json:"waves" nullable:"false"`

	Requester       string     `json:"requester"`
	Approvals       []Approval `json:"approvals" nullable:"false"`
	ApprovalsNeeded int        `json:"approvalsNeeded" doc:"How many people must approve each stage."`
	WindowOverride  Exemption  `json:"windowOverride,omitzero"`

	CreatedAt time.Time `json:"createdAt"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// Tally counts a rollout's clusters by their standing.
type Tally struct {
	Total      int `json:"total"`
	Previewing int `json:"previewing" doc:"How many have yet to be planned."`
	LeftOut    int `json:"leftOut"`
	Waiting    int `json:"waiting"`
	Running    int `json:"running"`
	Troubled   int `json:"troubled"`
	Skipped    int `json:"skipped"`
	Cancelled  int `json:"cancelled"`
	Done       int `json:"done"`
}

// Wave is a stage of a rollout, and how far it has got.
type Wave struct {
	WaveRequest
	StartedAt  time.Time `json:"startedAt,omitzero"`
	SoakEndsAt time.Time `json:"soakEndsAt,omitzero" doc:"Set once its last upgrade has ended."`
	EndedAt    time.Time `json:"endedAt,omitzero"`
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
	UpgradeID string   `json:"upgradeId,omitempty" doc:"Its current upgrade."`
}

// Hop is one upgrade on a cluster's way to the version of a rollout.
type Hop struct {
	Version string            `json:"version"`
	Images  map[string]string `json:"images,omitempty" doc:"By provider."`
}

// Exemption is an admin's override of windows and freezes.
type Exemption struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
}

// rolloutOf leaves out what only the members can tell.
func rolloutOf(r fleet.Rollout) Rollout {
	out := Rollout{
		ID: r.ID, Version: r.Version, Tolerance: r.Tolerance, State: string(r.State), PlanHash: r.PlanHash, WaitingFor: r.Status,
		Tally: tallyOf(r.Tally), Waves: each(r.Waves, waveOf), Requester: r.Requester.Name,
		Approvals: each(r.Approvals, approvalOf), ApprovalsNeeded: r.Policy.Needs(), WindowOverride: Exemption(r.Exemption),
		CreatedAt: r.CreatedAt, StartedAt: r.StartedAt, EndedAt: r.EndedAt,
	}
	if r.State.Final() {
		out.WaitingFor, out.Outcome = "", r.Status
	}
	return out
}

func wholeRolloutOf(r fleet.Rollout, upgrades map[string]*fleet.Upgrade, now time.Time) Rollout {
	out := rolloutOf(r)
	out.Stage = string(cmp.Or(r.Stage(now), fleet.StagePlan))
	for i := range out.Waves {
		members := r.InWave(i)
		out.Waves[i].Clusters, out.Waves[i].Upgrades = each(members, memberOf), []Upgrade{}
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

func tallyOf(t map[fleet.Standing]int) Tally {
	return Tally{
		Total: views.Total(t), Previewing: t[fleet.StandingPreviewing], LeftOut: t[fleet.StandingLeftOut], Waiting: t[fleet.StandingWaiting],
		Running: t[fleet.StandingRunning], Troubled: t[fleet.StandingTroubled], Skipped: t[fleet.StandingSkipped],
		Cancelled: t[fleet.StandingCancelled], Done: t[fleet.StandingDone],
	}
}

func waveOf(w fleet.Wave) Wave {
	out := Wave{WaveRequest: waveRequestOf(w.WaveSpec), StartedAt: w.StartedAt, EndedAt: w.EndedAt}
	if !w.SoakFrom.IsZero() {
		out.SoakEndsAt = w.SoakEnd()
	}
	return out
}

func memberOf(m *fleet.Member) Member {
	return Member{
		ClusterID: m.ClusterID, Name: m.ClusterName, Standing: string(m.Standing()), Detail: m.Detail(), From: m.From,
		Hops: each(m.Hops, func(h fleet.Hop) Hop { return Hop(h) }), Groups: orEmpty(m.Groups), Addons: orEmpty(m.Addons),
		LeftOut: m.LeftOut, UpgradeID: m.UpgradeID,
	}
}
