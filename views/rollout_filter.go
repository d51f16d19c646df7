package views

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// MemberFilter narrows a rollout's page to some of its clusters. Each member state is also a filter.
type MemberFilter string

// The filters other than member states.
const (
	toUpgrade   MemberFilter = "to-upgrade"
	needsPerson MemberFilter = "needs-a-person"
	withBlocker MemberFilter = "blocked" // only the preview can tell
	hopping     MemberFilter = "several-hops"
)

// MemberFilters lists every filter.
var MemberFilters = func() []MemberFilter {
	filters := []MemberFilter{toUpgrade, needsPerson, withBlocker, hopping}
	for _, state := range fleet.MemberStates {
		filters = append(filters, MemberFilter(state))
	}
	return filters
}()

// count describes n clusters that match the filter, as in "2 already there".
func (f MemberFilter) count(n int) string {
	switch {
	case f == needsPerson && n != 1:
		return fmt.Sprint(n, " need a person")
	case f == hopping:
		return fmt.Sprint(n, " with more than one hop")
	case f == MemberFilter(fleet.MemberRunning):
		return fmt.Sprint(n, " under way")
	}
	return fmt.Sprint(n, " ", strings.ToLower(label(f)))
}

// picked returns the members that a filter shows.
func (r Rollout) picked(f MemberFilter, members []*fleet.Member) []*fleet.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m *fleet.Member) bool {
		switch f {
		case "":
			return false
		case toUpgrade:
			return !m.TakesPart()
		case needsPerson:
			return !m.NeedsPerson()
		case withBlocker:
			return !r.blocks(m)
		case hopping:
			return !m.TakesPart() || len(m.Hops) < 2
		}
		return m.State() != fleet.MemberState(f)
	})
}

// showing returns the URL of the current tab with a filter, which may be empty.
func (r Rollout) showing(f MemberFilter) string {
	query := url.Values{}
	if r.ShowsPreview {
		query.Set("view", "preview")
	}
	if f != "" {
		query.Set("show", string(f))
	}
	return strings.TrimSuffix(RolloutPath(r.ID)+"?"+query.Encode(), "?")
}
