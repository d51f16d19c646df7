package fleet

import (
	"errors"
	"slices"
	"time"

	"slipway/internal/fault"
)

// Member is one cluster's part in a rollout.
type Member struct {
	ClusterID   string `json:"clusterId"`
	ClusterName string `json:"clusterName"`
	Wave        int    `json:"wave"`
	Preview
	Labels map[string]string `json:"labels,omitzero"` // the cluster's labels when the rollout was requested

	Hop        int            `json:"hop,omitempty"`        // the index of the hop that UpgradeID performs
	UpgradeID  string         `json:"upgradeId,omitempty"`  // empty after a retry, until it has a new one
	EarlierIDs []string       `json:"earlierIds,omitempty"` // its previous upgrades in this rollout
	Partway    bool           `json:"partway,omitempty"`    // a previous upgrade wrote part of this hop
	Upgrade    UpgradeSummary `json:"-"`

	Skipped     string         `json:"skipped,omitempty"`   // by whom and why
	Cancelled   bool           `json:"cancelled,omitempty"` // the rollout ended before this member finished
	PlanFailure PendingFailure `json:"delay,omitzero"`      // why it cannot be planned just now

	Baseline  []string             `json:"baseline,omitzero"`   // keys of health issues present since before the first hop; nil until recorded
	ProbedAt  time.Time            `json:"probedAt,omitzero"`   // the last health probe since its upgrade ended
	Unhealthy PendingFailure       `json:"ailing,omitzero"`     // the oldest current issue that is not in the baseline
	FirstSeen map[string]time.Time `json:"firstSeen,omitempty"` // when each such issue appeared, by key
	Checks    CheckState           `json:"checks,omitzero"`     // the team's checks since its upgrade ended
}

// Membership is a cluster's part in an active rollout.
type Membership struct {
	Member
	RolloutID string
	Approved  bool // a rollout that nobody has approved locks nothing
}

// Preview is what approvers of a rollout see for one cluster. It never changes.
type Preview struct {
	From     string   `json:"from,omitempty"`
	Hops     []Hop    `json:"hops,omitempty"`
	PlanHash string   `json:"planHash,omitempty"` // the first hop's plan
	Groups   []string `json:"groups,omitempty"`   // the worker groups that later hops may roll
	Addons   []string `json:"addons,omitempty"`   // the add-ons that later hops may update
	LeftOut  string   `json:"leftOut,omitempty"`  // why it has no plan
	// LeftOutAs is MemberAlreadyThere or MemberCannotGo. It is empty in older previews.
	LeftOutAs MemberState `json:"leftOutAs,omitempty"`
}

// UpgradeSummary is the state of a member's upgrade.
type UpgradeSummary struct {
	State            UpgradeState
	Status           string
	Started          bool
	CoveredByRollout bool
	Written          bool
	AwaitedTool      Tool // set while the upgrade waits for a user to make a change with this tool
	AwaitsMerge      bool // that change is an open pull request
	Checks           CheckState
}

// PendingFailure is a problem that may be transient, and counts only after a grace period. The zero value means no problem.
type PendingFailure struct {
	Message   string    `json:"message"`
	Since     time.Time `json:"since"`
	PastGrace bool      `json:"lasted,omitempty"`
}

func (s *PendingFailure) record(message string, grace time.Duration, now time.Time) {
	since := s.Since
	if since.IsZero() || since.After(now) { // the clock may have been set back
		since = now
	}
	*s = PendingFailure{message, since, now.Sub(since) >= grace}
}

// upgraded reports whether the member has finished a hop, and has not begun another.
func (m *Member) upgraded() bool { return m.Upgrade.State == Succeeded && m.Skipped == "" }

// healthy reports whether the latest probe ran no earlier than since, and found no new issue.
func (m *Member) healthy(since time.Time) bool {
	return !m.ProbedAt.IsZero() && !m.ProbedAt.Before(since) && m.Unhealthy.Message == "" && len(m.Checks.Issues) == 0
}

// soakFailed reports whether a health issue or a check has failed the member since its upgrade.
func (m *Member) soakFailed() bool { return m.Unhealthy.PastGrace || m.Checks.Failure.PastGrace }

// halts reports whether the member halts its rollout, whatever the tolerance.
func (m *Member) halts() bool {
	return m.soakFailed() || m.Upgrade.State == NeedsAttention && m.Upgrade.Checks.Failure.PastGrace
}

// NextHop returns the hop that the member is to start.
func (m *Member) NextHop() int {
	if m.Upgrade.State == Succeeded {
		return m.Hop + 1
	}
	return m.Hop
}

// SetPreview records the member's path, and the upgrade for its first hop.
func (m *Member) SetPreview(c Cluster, hops []Hop, u *Upgrade) {
	inventory := c.UpgradeInventory(nil)
	m.Preview = Preview{From: c.Version, Hops: hops, PlanHash: u.Plan.Hash(), Groups: u.Plan.subjects(PhaseWorkers), Addons: inventory.Addons}
	for _, g := range inventory.Groups { // the first hop may touch only the groups that are behind
		if !slices.Contains(m.Groups, g.Name) {
			m.Groups = append(m.Groups, g.Name)
		}
	}
	for i := 0; len(u.Plan.Images) == 0 && i < len(hops); i++ {
		hops[i].Images = nil // its templates pin none
	}
	m.SetUpgrade(0, u)
}

// LeaveOut records why the member has no plan.
func (m *Member) LeaveOut(why error) {
	m.LeftOut, m.LeftOutAs = fault.MessageOf(why), MemberCannotGo
	if IsAlreadyThere(why) {
		m.LeftOutAs = MemberAlreadyThere
	}
}

type alreadyThere struct{ error }

func (e alreadyThere) Unwrap() error { return e.error }

// AlreadyThere marks a refusal to plan a cluster that is fully at the target version or past it, which is not a failure.
func AlreadyThere(refusal error) error { return alreadyThere{refusal} }

// IsAlreadyThere reports whether AlreadyThere has marked the error.
func IsAlreadyThere(err error) bool { return errors.As(err, &alreadyThere{}) }

// PreviewedID returns the upgrade that the preview was made with, or "" if it has none.
func (m *Member) PreviewedID() string {
	if len(m.EarlierIDs) > 0 {
		return m.EarlierIDs[0]
	}
	return m.UpgradeID
}

// Covers reports whether the rollout's approval applies to a hop's plan. The first plan must match the preview's hash.
// Later plans cannot be known in advance, so they may touch only the previewed groups and add-ons.
// They may not change an add-on's major version, since no approver has seen the warning about it.
func (m *Member) Covers(hop int, p Plan) bool {
	if hop == 0 {
		return p.Hash() == m.PlanHash
	}
	within := func(names, shown []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(shown, name) })
	}
	return within(p.subjects(PhaseWorkers), m.Groups) && within(p.subjects(PhaseEarlyAddons, PhaseCNI, PhaseAddons), m.Addons) &&
		!slices.ContainsFunc(p.Steps, Step.crossesMajor)
}

// crossesMajor reports whether the step changes a version to one of another major.
func (s Step) crossesMajor() bool {
	return slices.ContainsFunc(s.Changes, func(c Change) bool {
		from, err1 := ParseVersion(c.Old)
		to, err2 := ParseVersion(c.New)
		return err1 == nil && err2 == nil && from.Major != to.Major
	})
}

// subjects names the objects that the plan changes in the given phases.
func (p Plan) subjects(phases ...PhaseName) (names []string) {
	for _, s := range p.Steps {
		if name := s.Subject().Name; slices.Contains(phases, s.Phase) && (s.Phase == PhaseWorkers || len(s.Changes) > 0) && !s.Copies() && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// SetUpgrade records which upgrade performs the member's hop.
func (m *Member) SetUpgrade(hop int, u *Upgrade) {
	if m.UpgradeID != u.ID {
		m.detachUpgrade()
	}
	m.Hop, m.UpgradeID, m.Partway, m.PlanFailure = hop, u.ID, m.Partway && hop == m.Hop, PendingFailure{}
	m.Upgrade = UpgradeSummary{State: u.State, Status: u.Status, Started: !u.StartedAt.IsZero(), CoveredByRollout: u.Scheduling.CoveredByRollout, Written: u.Written(), Checks: u.Checks}
	if u.AwaitsCommit() {
		m.Upgrade.AwaitedTool, m.Upgrade.AwaitsMerge = u.Plan.Steps[u.Current()].Tool, u.AwaitsMerge()
	}
}

func (m *Member) detachUpgrade() {
	if m.UpgradeID != "" {
		m.EarlierIDs = append(m.EarlierIDs, m.UpgradeID)
	}
	m.Partway = m.Partway || m.Upgrade.Written
	m.UpgradeID, m.Upgrade, m.ProbedAt = "", UpgradeSummary{}, time.Time{}
	m.Checks.restart(time.Time{})
}

// AwaitCluster records what the member's cluster is busy with. That is no failure, however long it takes.
func (m *Member) AwaitCluster(occupant string) { m.PlanFailure = PendingFailure{Message: occupant} }

// RecordPlanFailure records that planning the member's next hop failed. Only errors that may be transient get the grace period.
func (m *Member) RecordPlanFailure(cause error, grace time.Duration, now time.Time) {
	if code := fault.CodeOf(cause); code != fault.Unavailable && code != fault.Conflict {
		grace = 0
	}
	m.PlanFailure.record(fault.MessageOf(cause), grace, now)
}
