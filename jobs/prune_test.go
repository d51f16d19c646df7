package jobs_test

import (
	"slices"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAnOldTimelineLosesItsProgressAndKeepsItsAuditRows(t *testing.T) {
	v := newFixture(t).request("v1beta2", prod(), fleet.Request{})
	v.decide(fleet.Approve)
	v.awaitState(fleet.Succeeded)
	after := func(age time.Duration) []fleet.Event {
		v.skew.Store(int64(age))
		testkit.Check(v.Prune(v.ctx()))
		return testkit.Must(v.DB.Timeline(v.ctx(), v.id, fleet.Query{})).Items
	}
	whole := after(fleet.TimelineRetention - time.Hour)
	audited := slices.DeleteFunc(slices.Clone(whole), func(e fleet.Event) bool { return e.Action == "" })
	requireEqual(t, "a timeline of that age has lines of progress", len(whole) > len(audited), true)
	requireEqual(t, "an older one", after(fleet.TimelineRetention+time.Hour), audited)
}
