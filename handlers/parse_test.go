package handlers

import (
	"testing"
	"time"
)

func TestASoakTakesDays(t *testing.T) {
	for typed, want := range map[string]time.Duration{"2d": 48 * time.Hour, "1D 12h": 36 * time.Hour, "0.5d": 12 * time.Hour, "90m": 90 * time.Minute, "": 0} {
		if got, err := ParseSoak(" " + typed + " "); got != want || err != nil {
			t.Errorf("%q gives %s, %v", typed, got, err)
		}
	}
	for _, typed := range []string{"d", "2d3", "1d-1h", "1h2d", "2 days", "999999d"} {
		if got, err := ParseSoak(typed); err == nil {
			t.Errorf("%q gives %s", typed, got)
		}
	}
}
