package views

import (
	"slices"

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

// in returns the active upgrades in the given states, in that order.
func (o Overview) in(states ...fleet.UpgradeState) []fleet.Upgrade {
	var found []fleet.Upgrade
	for _, state := range states {
		for _, u := range o.Active {
			if u.State == state {
				found = append(found, u)
			}
		}
	}
	return found
}

// running splits the running upgrades by whether they move without a person.
func (o Overview) running() (moving, asking []fleet.Upgrade) {
	for _, u := range o.in(fleet.Running) {
		if awaitsCommit(&u) {
			asking = append(asking, u)
		} else {
			moving = append(moving, u)
		}
	}
	return moving, asking
}

func (o Overview) clusters() int {
	total := 0
	for _, v := range o.Versions {
		total += v.Clusters
	}
	return total
}

// series counts the clusters of each minor release, newest first.
func (o Overview) series() (counts []fleet.VersionCount, most int) {
	for _, count := range o.Versions {
		name := ""
		if v, err := fleet.ParseVersion(count.Version); err == nil {
			name = v.Series()
		}
		if !slices.ContainsFunc(counts, func(c fleet.VersionCount) bool { return c.Version == name }) {
			counts = append(counts, fleet.VersionCount{Version: name})
		}
		last := &counts[len(counts)-1]
		last.Clusters += count.Clusters
		most = max(most, last.Clusters)
	}
	return counts, most
}
