package views

import (
	"fmt"
	"strconv"
	"strings"

	"slipway/internal/fleet"
)

// trend lays ready against blocked out over time, in percent of the plot, so that it scales.
type trend struct {
	days []fleet.ReadinessDay
	top  int // the count at the upper edge. It is even, so that the middle has a whole number too
}

func trendOf(days []fleet.ReadinessDay) trend {
	t := trend{days: days, top: 2}
	for _, d := range days {
		t.top = max(t.top, d.Ready, d.Blocked)
	}
	t.top += t.top % 2
	return t
}

// series is one line of a trend.
type series struct {
	verdict fleet.ReadinessVerdict
	count   func(fleet.ReadinessDay) int
}

var trendSeries = []series{
	{fleet.VerdictReady, func(d fleet.ReadinessDay) int { return d.Ready }},
	{fleet.VerdictBlocked, func(d fleet.ReadinessDay) int { return d.Blocked }},
}

func (t trend) today() fleet.ReadinessDay { return t.days[len(t.days)-1] }

// x puts today at the right edge, even if it is the only day.
func (t trend) x(i int) float64 {
	return 100 - 100*float64(len(t.days)-1-i)/float64(max(len(t.days)-1, 1))
}

func (t trend) y(count int) float64 { return 100 - 100*float64(count)/float64(t.top) }

func inPercent(value float64) string { return strconv.FormatFloat(value, 'f', 2, 64) + "%" }

func (t trend) points(s series) string {
	var text strings.Builder
	for i, d := range t.days {
		fmt.Fprintf(&text, "%.1f,%.1f ", t.x(i), t.y(s.count(d)))
	}
	return text.String()
}

// column returns the strip of the plot in which a day's tooltip shows.
func (t trend) column(i int) (x, width string) {
	half := 50 / float64(max(len(t.days)-1, 1))
	from, to := max(t.x(i)-half, 0), min(t.x(i)+half, 100)
	return inPercent(from), inPercent(to - from)
}

func shortDay(d fleet.ReadinessDay) string { return d.Day.Format("Jan 2") }

func describeDay(d fleet.ReadinessDay) string {
	return fmt.Sprintf("%s: %d ready, %d blocked", shortDay(d), d.Ready, d.Blocked)
}

// description is the chart in words.
func (t trend) description() string {
	text := "Ready against blocked clusters. "
	if len(t.days) > 2 {
		text += describeDay(t.days[0]) + ". " + describeDay(t.days[len(t.days)/2]) + ". "
	} else if len(t.days) == 2 {
		text += describeDay(t.days[0]) + ". "
	}
	return text + describeDay(t.today()) + "."
}

// change says how far a line has moved since the first day, or returns "".
func (t trend) change(s series) string {
	switch by := s.count(t.today()) - s.count(t.days[0]); {
	case by > 0:
		return fmt.Sprint("up ", by)
	case by < 0:
		return fmt.Sprint("down ", -by)
	}
	return ""
}
