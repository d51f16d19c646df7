package fleet_test

import (
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func window(zone string, start, end float64, days ...time.Weekday) fleet.Window {
	hours := func(n float64) time.Duration { return time.Duration(n * float64(time.Hour)) }
	return fleet.Window{Name: zone, Zone: testkit.Must(time.LoadLocation(zone)), Days: days, Start: hours(start), End: hours(end)}
}

func utc(text string) time.Time { return testkit.Must(time.Parse("2006-01-02 15:04", text)) }

// Berlin's clocks go from 02:00 to 03:00 on 2026-03-29, and from 03:00 back to 02:00 on 2026-10-25.
func TestAWindowGoesByTheClockOnTheWall(t *testing.T) {
	night, gap, astride := window("Europe/Berlin", 22, 4, time.Saturday), window("Europe/Berlin", 2, 2.5, time.Sunday), window("Europe/Berlin", 2.5, 5, time.Sunday)
	for name, test := range map[string]struct {
		fleet.Window
		now, want string
	}{
		"in winter":                             {night, "2026-03-21 12:00", "2026-03-21 21:00"},
		"in summer":                             {night, "2026-04-04 12:00", "2026-04-04 20:00"},
		"past midnight, on the next day":        {night, "2026-03-21 23:30", "2026-03-21 23:30"},
		"not past midnight on its own day":      {night, "2026-03-20 23:30", "2026-03-21 21:00"},
		"in its last minute, on a short night":  {night, "2026-03-29 01:59", "2026-03-29 01:59"},
		"not at its end, on a short night":      {night, "2026-03-29 02:00", "2026-04-04 20:00"},
		"in its last minute, on a long night":   {night, "2026-10-25 02:59", "2026-10-25 02:59"},
		"not in an hour that is left out":       {gap, "2026-03-28 12:00", "2026-04-05 00:00"},
		"at the jump, if it starts in that gap": {astride, "2026-03-28 12:00", "2026-03-29 01:00"},
		"in an hour that comes twice":           {gap, "2026-10-24 12:00", "2026-10-25 00:00"},
		"and in that hour again":                {gap, "2026-10-25 00:30", "2026-10-25 01:00"},
		"up to midnight":                        {window("UTC", 0, 24, time.Monday), "2026-03-02 23:59", "2026-03-02 23:59"},
	} {
		if got, _ := (fleet.Calendar{Windows: []fleet.Window{test.Window}}).Opens(utc(test.now)); !got.Equal(utc(test.want)) {
			t.Errorf("%s: it opens at %s, want %s", name, got.UTC(), test.want)
		}
	}
}

func TestACalendarOpensAtTheFirstQuarterHourThatIsOpen(t *testing.T) {
	const quarter = 15 * time.Minute
	zones := []string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"}
	changes := []time.Time{utc("2026-03-29 00:00"), utc("2026-04-05 00:00"), utc("2026-09-06 00:00"), utc("2026-10-04 00:00"), utc("2026-10-25 00:00")}
	testkit.Seed(t, 500)
	rapid.Check(t, func(t *rapid.T) {
		quarters := func(least, most int) time.Duration {
			return time.Duration(rapid.IntRange(least, most).Draw(t, "quarters")) * quarter
		}
		now := rapid.SampledFrom(changes).Draw(t, "change").Add(quarters(-200, 50))
		var c fleet.Calendar
		for range rapid.IntRange(0, 2).Draw(t, "windows") {
			w := window(rapid.SampledFrom(zones).Draw(t, "zone"), 0, 0, time.Weekday(rapid.IntRange(0, 6).Draw(t, "day")), time.Sunday)
			w.Start = quarters(0, 95)
			w.End = (w.Start + quarters(1, 95)) % (24 * time.Hour)
			c.Windows = append(c.Windows, w)
		}
		for range rapid.IntRange(0, 2).Draw(t, "freezes") {
			from := now.Add(quarters(-100, 300))
			c.Freezes = append(c.Freezes, fleet.Freeze{From: from, Until: from.Add(quarters(1, 300))})
		}

		want := now
		for !isOpen(c, want) {
			want = want.Add(quarter)
		}
		if got, awaited := c.Opens(now); !got.Equal(want) || (awaited == "") != want.Equal(now) {
			t.Fatalf("from %s it opens at %s for %q, want %s", now, got.UTC(), awaited, want)
		}
	})
}

// isOpen reads the clock and nothing else.
func isOpen(c fleet.Calendar, at time.Time) bool {
	inside := func(w fleet.Window) bool {
		local := at.In(w.Zone)
		clock := time.Duration(local.Hour())*time.Hour + time.Duration(local.Minute())*time.Minute
		today, yesterday := slices.Contains(w.Days, local.Weekday()), slices.Contains(w.Days, (local.Weekday()+6)%7)
		if w.Start < w.End {
			return today && clock >= w.Start && clock < w.End
		}
		return today && clock >= w.Start || yesterday && clock < w.End
	}
	frozen := slices.ContainsFunc(c.Freezes, func(f fleet.Freeze) bool { return !at.Before(f.From) && at.Before(f.Until) })
	return !frozen && (len(c.Windows) == 0 || slices.ContainsFunc(c.Windows, inside))
}
