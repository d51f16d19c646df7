package fleet_test

import (
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func frozenFrom(from time.Time) fleet.Calendar {
	return fleet.Calendar{Freezes: []fleet.Freeze{{Name: "sale", From: from, Until: from.AddDate(0, 1, 0)}}}
}

func TestAPhaseThatHasRolledAPoolRunsIntoAFreezeButOneThatHasOnlyCopiedATemplateWaits(t *testing.T) {
	for original, want := range map[fleet.Ref]fleet.Next{{}: fleet.Write, {Name: "template"}: fleet.Wait} {
		plan := samplePlan()
		plan.Steps[firstPoolStep].CopyOf = original
		u := runningAt(t, plan, firstPoolStep)
		u.SetConstraints(fleet.Constraints{Calendar: frozenFrom(minute(1))})
		wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
		see(u, fleet.Done, noon)
		wantNext(t, see(u, fleet.NotStarted, minute(1)), want)
	}
}

func TestARolloutsOverrideOfAFreezeEndsAfterADay(t *testing.T) {
	r, _ := launched(0)
	testkit.Must(r.Decide(fleet.Decision{Action: fleet.OverrideWindow, By: admin, Reason: "a fix"}, noon))
	u := requested(samplePlan(), operator)
	u.SetConstraints(fleet.Constraints{Calendar: frozenFrom(noon), WindowOverride: r.WindowOverride})
	testkit.WantEqual(t, u.Delay(minute(24*60-1)), fleet.Delay{})
	testkit.WantEqual(t, u.Delay(minute(24*60)).Until, noon.AddDate(0, 1, 0))
}
