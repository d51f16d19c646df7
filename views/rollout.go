package views

import (
	"fmt"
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
	Forecast     fleet.Forecast            // only for the preview
	Show         MemberFilter              // empty for every cluster
	LastPause    int64                     // the ID of the event that paused or halted it; set only if it can be resumed
	Windowed     bool                      // the config has windows or freezes
	Revert       Revert
}

// Rollout is a rollout's page.
func (v View) Rollout(r Rollout) Page {
	query := url.Values{"view": {v.param("view")}, "plans": {v.param("plans")}, "show": {string(r.Show)}, "cursor": {v.param("cursor")}}
	return Page{Title: r.Title(), Section: "/rollouts", Live: RolloutPath(r.ID) + "?" + query.Encode(), Ticks: r.EndedAt.IsZero(), Content: v.rollout(r)}
}

// rolloutState is the state to show. A rollout that needs attention is shown as halted.
func rolloutState(r *fleet.Rollout) string {
	if r.State == fleet.NeedsAttention {
		return halted
	}
	return string(r.State)
}

// rolloutTarget is a rollout's version, or what it does in place of going to one.
func rolloutTarget(r *fleet.Rollout) string {
	switch {
	case r.Reverts != "":
		return "revert"
	case r.Patch:
		return "patch"
	}
	return r.Version
}

func (r Rollout) skippable() []*fleet.Member {
	members := slices.DeleteFunc(slices.Clone(r.Members), func(m *fleet.Member) bool { return !m.Pending() })
	slices.SortFunc(members, func(a, b *fleet.Member) int { return strings.Compare(a.ClusterName, b.ClusterName) })
	return members
}

// Soak formats a soak time as a person would type it. Zero gives "".
func Soak(d time.Duration) string {
	const day = 24 * time.Hour
	if d < 2*day {
		return Duration(d)
	}
	return fmt.Sprintf("%dd%s", d/day, Duration(d%day))
}

// Duration formats a duration in Go's syntax, without trailing zero units. Zero gives "".
func Duration(d time.Duration) string {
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
