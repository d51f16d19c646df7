package main

import (
	"time"

	"slipway/internal/fleet"
)

// demoRules has a catalog, a window and a freeze, and lets any request in the demo run at once.
func demoRules(now time.Time) fleet.Rules {
	rules := fleet.Rules{MaxRunning: fleet.DefaultMaxRunning, Calendar: demoCalendar(now)}
	for _, v := range []fleet.Version{{Major: 1, Minor: 32, Patch: 9}, {Major: 1, Minor: 33, Patch: 5}, {Major: 1, Minor: 34, Patch: 1}, {Major: 1, Minor: 35}} {
		rules.Catalog = append(rules.Catalog, fleet.CatalogEntry{Version: v, Images: map[string]string{
			"vsphere": "ubuntu-2404-kube-" + v.String(), "tinkerbell": "https://images.invalid/ubuntu-" + v.String() + ".gz",
		}})
	}
	return rules
}

// demoCalendar selects clusters that no scene upgrades. Its window is open for the demo's first ten hours, and its freeze is a week away.
func demoCalendar(now time.Time) fleet.Calendar {
	const day = 24 * time.Hour
	const teams = "team in (api,chat)"
	opens := time.Duration(now.UTC().Add(-time.Hour).Hour()) * time.Hour
	from := now.UTC().Truncate(day).AddDate(0, 0, 7)
	return fleet.Calendar{
		Windows: []fleet.Window{{
			Name: "Daily maintenance", Selector: teams, Zone: time.UTC, Start: opens, End: (opens + 12*time.Hour) % day,
			Days: []time.Weekday{time.Sunday, time.Monday, time.Tuesday, time.Wednesday, time.Thursday, time.Friday, time.Saturday},
		}},
		Freezes: []fleet.Freeze{{Name: "Product launch", Selector: teams, From: from, Until: from.AddDate(0, 0, 3)}},
	}
}
