package views

import (
	"strings"
	"time"

	"slipway/internal/fleet"
)

// Total counts all the members in a tally.
func Total(tally map[fleet.Standing]int) (n int) {
	for _, count := range tally {
		n += count
	}
	return n
}

// Soak writes a soak time as a person would type it. None is empty.
func Soak(d time.Duration) string {
	switch text := d.String(); {
	case d == 0:
		return ""
	case d%time.Hour == 0:
		return strings.TrimSuffix(text, "0m0s")
	case d%time.Minute == 0:
		return strings.TrimSuffix(text, "0s")
	default:
		return text
	}
}
