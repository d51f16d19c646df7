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
	Labels map[string]string `json:"labels,omitzero"` // at the request, which each of its upgrades keeps in its Terms

	Hop        int            `json:"hop,omitempty"`        // the one that its upgrade is for
	UpgradeID  string         `json:"upgradeId,omitempty"`  // empty after a retry, until it has a new one
	EarlierIDs []string       `json:"earlierIds,omitempty"` // of the upgrades before that
	Partway    bool           `json:"partway,omitempty"`    // one of those wrote a part of this hop
	Upgrade    UpgradeSummary `json:"-"`

	Skipped     string         `json:"skipped,omitempty"`   // by whom and why
	Cancelled   bool           `json:"cancelled,omitempty"` // its rollout ended before it was through
	PlanFailure PendingFailure `json:"delay,omitzero"`      // why it cannot be planned just now

	Baseline  []string             `json:"baseline,omitzero"`   // what ailed it before its first hop and has ever since; nil until then
	ProbedAt  time.Time            `json:"probedAt,omitzero"`   // when it was last looked at, since its upgrade ended
	Unhealthy PendingFailure       `json:"ailing,omitzero"`     // what that found, beyond the baseline, for the longest
	FirstSeen map[string]time.Time `json:"firstSeen,omitempty"` // of each such ailment, by its key
}

// Preview is what a rollout's approval says of one cluster. It never changes.
type Preview struct {
	From     string   `json:"from,omitempty"`
	Hops     []Hop    `json:"hops,omitempty"`
	PlanHash string   `json:"planHash,omitempty"` // of the first hop
	Groups   []string `json:"groups,omitempty"`   // the workers that the later hops may roll
	Addons   []string `json:"addons,omitempty"`   // the add-ons that they may update
	LeftOut  string   `json:"leftOut,omitempty"`  // why it has no plan
	// LeftOutAs is StandingAlreadyThere or StandingCannotGo. A preview that was stored without it cannot tell them apart.
	LeftOutAs MemberState `json:"leftOutAs,omitempty"`
}

// UpgradeSummary is where a member's upgrade stands.
type UpgradeSummary struct {
	State            UpgradeState
	Status           string
	Started          bool
	CoveredByRollout bool
	Written          bool
	AwaitedTool      Tool // through which a person has yet to make the current step's change; empty if none has to
}

// PendingFailure is a trouble that may pass. It counts once it has lasted. The zero PendingFailure is none.
type PendingFailure struct {
	Message   string    `json:"message"`
	Since     time.Time `json:"since"`
	PastGrace bool      `json:"lasted,omitempty"`
}

func (s *PendingFailure) note(message string, patience time.Duration, now time.Time) {
	since := s.Since
	if since.IsZero() || since.After(now) { // the clock may have been set back
		since = now
	}
	*s = PendingFailure{message, since, now.Sub(since) >= patience}
}

// upgraded reports whether the member has finished a hop, and has not begun another.
func (m *Member) upgraded() bool { return m.Upgrade.State == Succeeded && m.Skipped == "" }

// healthy reports whether a look from that time on, or later, has found nothing new.
func (m *Member) healthy(since time.Time) bool {
	return !m.ProbedAt.IsZero() && !m.ProbedAt.Before(since) && m.Unhealthy.Message == ""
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
	for _, g := range inventory.Groups { // the first hop may only bring some of them level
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
	if errors.As(why, &alreadyThere{}) {
		m.LeftOutAs = MemberAlreadyThere
	}
}

type alreadyThere struct{ error }

func (e alreadyThere) Unwrap() error { return e.error }

// AlreadyThere marks the refusal to plan a cluster that has the version, in every part, or a later one. That is no fault of the cluster.
func AlreadyThere(refusal error) error { return alreadyThere{refusal} }

// PreviewedID returns the upgrade that the preview was made with, or "" if it has none.
func (m *Member) PreviewedID() string {
	if len(m.EarlierIDs) > 0 {
		return m.EarlierIDs[0]
	}
	return m.UpgradeID
}

// Covers reports whether the rollout's approval holds for a plan. That of a later hop cannot be known before the hop
// before it has ended. It is made from the version and the images that were shown, and may touch the workers and the add-ons that were.
// It may take no add-on to another major, since nobody has read the plan's warning of that.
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

// subjects names what the plan changes in some of its phases.
func (p Plan) subjects(phases ...PhaseName) (names []string) {
	for _, s := range p.Steps {
		if name := s.Subject().Name; slices.Contains(phases, s.Phase) && (s.Phase == PhaseWorkers || len(s.Changes) > 0) && !s.Copies() && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// SetUpgrade makes an upgrade the member's own, for a hop.
func (m *Member) SetUpgrade(hop int, u *Upgrade) {
	if m.UpgradeID != u.ID {
		m.detachUpgrade()
	}
	m.Hop, m.UpgradeID, m.Partway, m.PlanFailure = hop, u.ID, m.Partway && hop == m.Hop, PendingFailure{}
	m.Upgrade = UpgradeSummary{State: u.State, Status: u.Status, Started: !u.StartedAt.IsZero(), CoveredByRollout: u.Scheduling.CoveredByRollout, Written: u.Written()}
	if u.AwaitsCommit() {
		m.Upgrade.AwaitedTool = u.Plan.Steps[u.Current()].Tool
	}
}

func (m *Member) detachUpgrade() {
	if m.UpgradeID != "" {
		m.EarlierIDs = append(m.EarlierIDs, m.UpgradeID)
	}
	m.Partway = m.Partway || m.Upgrade.Written
	m.UpgradeID, m.Upgrade, m.ProbedAt = "", UpgradeSummary{}, time.Time{}
}

// RecordPlanFailure records that the member could not be planned when its turn came. What may pass by itself gets patience.
func (m *Member) RecordPlanFailure(cause error, patience time.Duration, now time.Time) {
	if code := fault.CodeOf(cause); code != fault.Unavailable && code != fault.Conflict {
		patience = 0
	}
	m.PlanFailure.note(fault.MessageOf(cause), patience, now)
}
