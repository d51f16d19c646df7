package views

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"slipway/internal/fleet"
)

// Rollout is what a rollout's page shows.
type Rollout struct {
	*fleet.Rollout
	Timeline     fleet.List[fleet.Event]
	ShowsPreview bool                      // in place of the board
	Upgrades     map[string]*fleet.Upgrade // by ID; only for the preview
	Windowed     bool                      // the config has windows or freezes
}

// Rollout is a rollout's page.
func (v Visit) Rollout(r Rollout) Page {
	query := url.Values{"view": {v.param("view")}, "plans": {v.param("plans")}, "cursor": {v.param("cursor")}}
	return Page{Title: "Rollout to " + r.Version, Section: "/rollouts", Live: RolloutPath(r.ID) + "?" + query.Encode(), Content: v.rollout(r)}
}

// rolloutState says "halted" of a rollout that needs attention.
func rolloutState(r *fleet.Rollout) string {
	if r.State == fleet.NeedsAttention {
		return halted
	}
	return string(r.State)
}

// offers leaves out a resume that would only halt again.
func (r Rollout) offers(a fleet.Action) bool {
	return r.Allows(a) && (a != fleet.Resume || r.State == fleet.Paused || r.Tally[fleet.StandingTroubled] <= r.Tolerance)
}

// wayOn returns the action that gets a rollout going which has stopped.
func (r Rollout) wayOn() fleet.Action {
	if r.State == fleet.NeedsAttention && r.Tally[fleet.StandingTroubled] > 0 {
		return fleet.Retry
	}
	return fleet.Resume
}

func (r Rollout) skippable() []*fleet.Member {
	members := slices.DeleteFunc(slices.Clone(r.Members), func(m *fleet.Member) bool { return !m.Pending() })
	slices.SortFunc(members, func(a, b *fleet.Member) int { return strings.Compare(a.ClusterName, b.ClusterName) })
	return members
}

// takingPart counts the members that are neither left out nor skipped.
func takingPart(tally map[fleet.Standing]int) int {
	return Total(tally) - tally[fleet.StandingLeftOut] - tally[fleet.StandingSkipped]
}

// Total counts all the members in a tally.
func Total(tally map[fleet.Standing]int) (n int) {
	for _, count := range tally {
		n += count
	}
	return n
}

// Soak writes a soak time as a person would type it. None is empty.
func Soak(d time.Duration) string {
	switch text := d.String(); {
	case d == 0:
		return ""
	case d%time.Hour == 0:
		return strings.TrimSuffix(text, "0m0s")
	case d%time.Minute == 0:
		return strings.TrimSuffix(text, "0s")
	default:
		return text
	}
}
