package views

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/fleet"
)

// maxBars bounds the machines that are drawn under one phase.
const maxBars = 12

// chart lays a finished upgrade out over time.
type chart struct {
	from, to time.Time
	lanes    []lane
}

// lane is a phase with its machines.
type lane struct {
	fleet.Phase
	passages []fleet.Passage
	more     int // quicker passages that are left out
}

// chartOf returns a chart with no lanes if the upgrade has not ended, or never began.
func chartOf(u *fleet.Upgrade) chart {
	c := chart{to: u.EndedAt}
	for _, phase := range u.Phases() {
		if !u.State.Final() || phase.StartedAt.IsZero() || phase.State == fleet.StepSkipped {
			continue
		}
		if c.from.IsZero() {
			c.from = phase.StartedAt
		}
		phase.EndedAt = phaseEnd(u, phase)
		var all []fleet.Passage
		for _, i := range phase.Steps {
			all = append(all, u.Progress[i].Passages...)
		}
		for i := range all {
			all[i].To = cmp.Or(all[i].To, phase.EndedAt)
		}
		slices.SortStableFunc(all, func(a, b fleet.Passage) int { return cmp.Compare(b.To.Sub(b.From), a.To.Sub(a.From)) })
		slowest := all[:min(len(all), maxBars)]
		slices.SortStableFunc(slowest, func(a, b fleet.Passage) int { return a.From.Compare(b.From) })
		c.lanes = append(c.lanes, lane{phase, slowest, len(all) - len(slowest)})
	}
	return c
}

// place returns where a period lies on the axis, in percent, so that a bar fits any width. The shortest still shows.
func (c chart) place(from, to time.Time) (x, width string) {
	const least = 0.6
	percent := func(d time.Duration) float64 { return 100 * float64(d) / float64(max(c.to.Sub(c.from), 1)) }
	return fmt.Sprintf("%.2f%%", min(percent(from.Sub(c.from)), 100-least)), fmt.Sprintf("%.2f%%", max(percent(to.Sub(from)), least))
}

// barLength keeps short bars of different lengths from all reading "0 s".
func barLength(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fleet.Span(d)
}
