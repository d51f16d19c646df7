package fleet_test

import (
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAScheduleKeepsItsDayAndMakesUpForNothing(t *testing.T) {
	for every, want := range map[string][]string{
		"monthly": {"2027-01-31 06:00", "2027-02-28 06:00", "2027-03-31 06:00"},
		"weekly":  {"2027-01-31 06:00", "2027-02-07 06:00", "2027-02-14 06:00"},
	} {
		var s fleet.Schedule
		testkit.Check(s.Set(fleet.ScheduleRequest{Every: every, First: utc(want[0])}, operator, utc("2027-01-01 00:00")))
		for _, at := range want {
			testkit.WantEqual(t, s.Next, utc(at))
			testkit.WantEqual(t, []bool{s.Due(utc(at).Add(-1)), s.Due(utc(at))}, []bool{false, true})
			s.Record("", utc(at))
		}
		s.Record("", utc("2027-10-30 00:00"))
		testkit.WantEqual(t, s.Next, utc("2027-10-31 06:00"))
	}
}

func TestABadScheduleChangesNothing(t *testing.T) {
	for words, request := range map[string]fleet.ScheduleRequest{
		"daily":          {Every: "daily"},
		"say how often":  {},
		"within 90 days": {Every: "weekly", First: noon.AddDate(1, 0, 0)},
		"in the past":    {Every: "weekly", First: noon.AddDate(-2, 0, 0)},
		"the tolerance":  {Every: "weekly", Tolerance: -1},
	} {
		var s fleet.Schedule
		testkit.WantError(t, s.Set(request, operator, noon), fault.Invalid, words)
		testkit.WantEqual(t, s, fleet.Schedule{})
	}
}
