package views

import (
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// Overview is what the front page shows.
type Overview struct {
	Active              []fleet.Upgrade
	Rollouts            []fleet.Rollout // those that are active
	Unreachable         fleet.List[fleet.Cluster]
	Missing             fleet.List[fleet.Cluster]
	Versions            []fleet.VersionGroup
	Warnings            fleet.List[fleet.Warning] // the newest that are not snoozed
	Recent              []fleet.Event
	ExtendedSupportCost fleet.ExtendedSupportCost
	GroupsBehind        int // on their patch or image
	Blocked             int // the clusters that cannot go to their next minor
	Config              fleet.ConfigStatus

	Unfinished     []Unfinished
	MoreUnfinished bool
}

// Unfinished is a cluster with a warning of a stuck or half-done roll.
type Unfinished struct {
	Cluster fleet.Cluster
	Repair  Repair
}

// Overview is the front page.
func (v View) Overview(o Overview) Page {
	scheduled := slices.ContainsFunc(o.Active, func(u fleet.Upgrade) bool { return !u.Scheduling.OpensAt.IsZero() })
	return Page{Title: "Overview", Section: "/", Live: "/", Ticks: scheduled, Content: v.overview(o)}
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
	minor    string
	calendar fleet.SupportCalendar
	support  fleet.Support
	clusters int
}

func (r release) name() string { return strings.TrimSpace(r.minor + " " + r.calendar.Name) }

func (r release) href() string {
	return "/clusters?minor=" + r.minor + "&calendar=" + r.calendar.ID
}

// releases groups the fleet's versions, newest first.
func (v View) releases(o Overview) (all []release, most int) {
	for _, g := range o.Versions {
		c := g.Example
		c.Hosted.Support.Declined = false // this setting is per cluster, and the row covers many
		r := release{minor: fleet.MinorOf(c.Version), calendar: c.SupportCalendar(), support: v.supportOf(c)}
		i := slices.IndexFunc(all, func(other release) bool { return other.minor == r.minor && other.calendar == r.calendar })
		if i < 0 {
			i, all = len(all), append(all, r)
		}
		all[i].clusters += g.Clusters
		most = max(most, all[i].clusters)
	}
	return all, most
}
