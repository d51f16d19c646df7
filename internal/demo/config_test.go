package demo

import (
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestTheDemoHasTheSameSupportOnAnyDay(t *testing.T) {
	t.Parallel()
	for _, year := range []int{2020, 2026, 2040} {
		now := time.Date(year, time.July, 4, 23, 0, 0, 0, time.UTC)
		l := testkit.Must(lifecycleAt(now))
		for version, want := range map[string]fleet.SupportState{"v1.31.13": fleet.SupportEnded, "v1.32.9": fleet.SupportEnding, "v1.33.5": fleet.Supported, "v1.34.1": fleet.Supported} {
			if got := l.SupportOf(fleet.Cluster{Version: version}, now).State; got != want {
				t.Errorf("in %d, %s is %s, want %s", year, version, got, want)
			}
		}
	}
}

func TestTheDemosCalendarIsOpenForTenHoursFromAnyStart(t *testing.T) {
	t.Parallel()
	sunday := time.Date(2027, time.December, 26, 0, 0, 0, 0, time.FixedZone("", 5*3600+1800))
	for start := sunday; start.Before(sunday.AddDate(0, 0, 8)); start = start.Add(29 * time.Minute) {
		calendar := calendarAt(start).For(map[string]string{"team": "chat"})
		if len(calendar.Windows) != 1 || len(calendar.Freezes) != 1 {
			t.Fatalf("the calendar is %+v", calendar)
		}
		for now := start; !now.After(start.Add(10 * time.Hour)); now = now.Add(30 * time.Minute) {
			if _, awaited := calendar.Opens(now); awaited != "" {
				t.Fatalf("begun at %s, it waits for %s at %s", start, awaited, now)
			}
		}
	}
}
