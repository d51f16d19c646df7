package views

import (
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// Overview is what the front page shows.
type Overview struct {
	Active      []fleet.Upgrade
	Unreachable fleet.List[fleet.Cluster]
	Versions    []fleet.VersionCount
	Warnings    fleet.List[fleet.Warning] // the newest that are not snoozed
	Recent      []fleet.Event
}

// Overview is the front page.
func (v Visit) Overview(o Overview) Page {
	return Page{Title: "Overview", Section: "/", Live: "/", Content: v.overview(o)}
}

// count counts the active upgrades in a state.
func (o Overview) count(state fleet.UpgradeState) (n int) {
	for _, u := range o.Active {
		if u.State == state {
			n++
		}
	}
	return n
}

func (o Overview) clusters() int {
	total := 0
	for _, v := range o.Versions {
		total += v.Clusters
	}
	return total
}

// release is the clusters that share a minor version and its support.
type release struct {
	series   string // empty if it is not known
	amazon   bool   // its builds have a calendar of their own
	support  fleet.Support
	clusters int
}

// releases groups the fleet's versions, newest first.
func (v Visit) releases(versions []fleet.VersionCount) (all []release, most int) {
	for _, count := range versions {
		r := release{support: v.supportOf(count.Version)}
		if version, err := fleet.ParseVersion(count.Version); err == nil {
			r.series, r.amazon = version.Series(), strings.HasPrefix(version.Suffix, "-eks-")
		}
		i := slices.IndexFunc(all, func(other release) bool { return other.series == r.series && other.amazon == r.amazon })
		if i < 0 {
			i, all = len(all), append(all, r)
		}
		all[i].clusters += count.Clusters
		most = max(most, all[i].clusters)
	}
	return all, most
}
