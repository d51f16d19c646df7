package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func TestTheLabelsOfAnImportGoOnTopOfThoseOfAClusterObject(t *testing.T) {
	c := fleet.Cluster{ManagementID: "mgmt", AlsoImported: true, OwnLabels: map[string]string{"env": "prdo"}}
	source := fleet.Source{Labels: map[string]string{"env": "dev", "team": "shop"}}
	c.SetSource(source)
	for _, step := range []struct {
		own  map[string]string
		want string
	}{{map[string]string{"env": " prod "}, "env=prod, team=shop"}, {map[string]string{}, "env=dev, team=shop"}} {
		testkit.WantEqual(t, len(testkit.Must(c.Relabel(step.own, account.User{}, time.Time{}))), 1)
		testkit.WantEqual(t, fleet.FormatLabels(c.Labels), step.want)
		c.SetSource(source)
		testkit.WantEqual(t, fleet.FormatLabels(c.Labels), step.want)
	}
}

func TestARequestWaitsForTheWindowsOfItsOldLabelsAndItsNew(t *testing.T) {
	monday := time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC)
	window := func(selector selector.Selector, from, to time.Duration, days ...time.Weekday) fleet.Window {
		return fleet.Window{Name: string(selector), Selector: selector, Zone: time.UTC, Days: days, Start: from * time.Hour, End: to * time.Hour}
	}
	rules := fleet.Rules{Calendar: fleet.Calendar{Windows: []fleet.Window{
		window("env=prod", 2, 4, time.Tuesday, time.Friday), window("env=staging", 3, 5, time.Monday, time.Friday), window("env=lab", 2, 4, time.Sunday),
	}}}
	hold := func(requestedAs, now string) fleet.Delay {
		u := fleet.NewUpgrade(fleet.Cluster{Labels: map[string]string{"env": requestedAs}}, samplePlan(), fleet.Scheduling{}, account.User{}, monday)
		u.SetConstraints(rules.ConstraintsFor(&u, map[string]string{"env": now}))
		return u.Delay(monday)
	}
	testkit.WantEqual(t, hold("prod", "dev").Until.Sub(monday), 26*time.Hour)
	testkit.WantEqual(t, hold("dev", "prod").Until.Sub(monday), 26*time.Hour)
	testkit.WantEqual(t, hold("prod", "staging").Until.Sub(monday), (4*24+3)*time.Hour)
	testkit.WantEqual(t, hold("prod", "lab"), fleet.Delay{
		Why: "Waiting: its cluster's labels have changed since the request, and the windows of the old and the new never overlap. Change them back, or cancel it and request it again",
	})
}
