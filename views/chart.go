package views

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/display"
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
	transitions []fleet.Transition
	more        int // the number of faster transitions that are left out
}

// end returns where a transition's bar stops. An unfinished transition is drawn to the end of its phase.
func (l lane) end(p fleet.Transition) time.Time { return cmp.Or(p.To, l.EndedAt) }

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
		var all []fleet.Transition
		for _, i := range phase.Steps {
			all = append(all, u.Progress[i].Transitions...)
		}
		l := lane{Phase: phase, more: max(0, len(all)-maxBars)}
		slices.SortStableFunc(all, func(a, b fleet.Transition) int { return cmp.Compare(l.end(b).Sub(b.From), l.end(a).Sub(a.From)) })
		l.transitions = all[:len(all)-l.more]
		slices.SortStableFunc(l.transitions, func(a, b fleet.Transition) int { return a.From.Compare(b.From) })
		c.lanes = append(c.lanes, l)
	}
	return c
}

// place returns a period's position and width in percent, so that the chart scales. A minimum width keeps short bars visible.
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
	return display.Duration(d)
}
