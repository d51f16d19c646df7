package views

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"slipway/internal/fleet"
)

// A chart's coordinates are in percent, so that it scales. Results without a value have a row of their own at the bottom.
const (
	plotLeft, plotRight = 3.0, 97.0
	plotTop, plotBottom = 20.0, 78.0
	noValueRow          = 92.0
)

// checkChart is a team's check with its results. It has no points before the first.
type checkChart struct {
	fleet.CheckHistory
	name  string
	check fleet.TeamCheck // zero if the config no longer has it

	low, high float64
}

// checkCharts returns a chart for each check that has run, and then for each that applies and has not.
func (u Upgrade) checkCharts() (charts []checkChart) {
	for _, h := range u.CheckHistories {
		c := checkChart{CheckHistory: h, name: h.Last.Check}
		if i := slices.IndexFunc(u.TeamChecks, func(check fleet.TeamCheck) bool { return check.Name == c.name }); i >= 0 {
			c.check = u.TeamChecks[i]
		}
		c.scale()
		charts = append(charts, c)
	}
	for _, check := range u.Constraints.Checks {
		if !slices.ContainsFunc(charts, func(c checkChart) bool { return c.name == check.Name }) {
			charts = append(charts, checkChart{name: check.Name, check: check})
		}
	}
	return charts
}

// failedInSoak names the checks whose latest result is from the soak, and is not a pass.
func failedInSoak(histories []fleet.CheckHistory) (names []string) {
	for _, h := range histories {
		if h.Last.Outcome != fleet.CheckPassed && slices.ContainsFunc(h.Points, func(p fleet.CheckRecord) bool { return p.Soak }) {
			names = append(names, h.Last.Check)
		}
	}
	return names
}

// scale fits zero, the bounds and every value in the chart.
func (c *checkChart) scale() {
	values := []*float64{c.check.Min, c.check.Max}
	for _, p := range c.Points {
		values = append(values, p.Value)
	}
	for _, value := range values {
		if value != nil {
			c.low, c.high = min(c.low, *value), max(c.high, *value)
		}
	}
}

func (c checkChart) from() time.Time { return c.Points[0].At }

func (c checkChart) x(at time.Time) float64 {
	span := c.Last.At.Sub(c.from())
	if span <= 0 {
		return (plotLeft + plotRight) / 2
	}
	return plotLeft + (plotRight-plotLeft)*min(max(float64(at.Sub(c.from()))/float64(span), 0), 1)
}

func (c checkChart) y(value *float64) float64 {
	span := c.high/2 - c.low/2 // halves, since the difference of two finite values can overflow
	switch {
	case value == nil:
		return noValueRow
	case span == 0:
		return plotBottom
	}
	return plotBottom - (plotBottom-plotTop)*((*value/2-c.low/2)/span)
}

// line joins the values, and leaves a gap at each result that has none.
func (c checkChart) line() string {
	var path strings.Builder
	command := "M"
	for _, p := range c.Points {
		if p.Value == nil {
			command = "M"
			continue
		}
		fmt.Fprintf(&path, "%s%.1f %.1f", command, c.x(p.At), c.y(p.Value))
		command = "L"
	}
	return path.String()
}

// soakFrom returns where the soak begins, if it has.
func (c checkChart) soakFrom() (x float64, soaked bool) {
	switch i := slices.IndexFunc(c.Points, func(p fleet.CheckRecord) bool { return p.Soak }); {
	case i < 0:
		return 0, false
	case i == 0:
		return 0, true
	default:
		return (c.x(c.Points[i-1].At) + c.x(c.Points[i].At)) / 2, true
	}
}

// tally counts the results by outcome, for those who cannot see the chart too.
func (c checkChart) tally() string {
	return fmt.Sprintf("%d passed, %d failed, %d unknown", c.Passed, c.Failed, c.Unknown)
}

// checkUnits says what a value of each type of check is.
var checkUnits = map[fleet.CheckType]string{fleet.PrometheusCheck: "worst sample", fleet.AlertmanagerCheck: "firing alerts", fleet.HTTPCheck: "seconds to answer"}

// checkMarks holds the strokes of each outcome's mark, around its point. Their shapes differ, and not only their colours.
var checkMarks = map[fleet.CheckOutcome]string{
	fleet.CheckPassed:  "M-1.25 0a1.25 1.25 0 1 0 2.5 0 1.25 1.25 0 1 0-2.5 0",
	fleet.CheckFailed:  "M-4-4l8 8M4-4l-8 8",
	fleet.CheckUnknown: "M0-4.5L4.5 0 0 4.5-4.5 0z",
}

// outcomeStyle shows a result that is unknown as a warning, since it holds a write.
func outcomeStyle(outcome fleet.CheckOutcome) style {
	return map[fleet.CheckOutcome]style{fleet.CheckPassed: good, fleet.CheckFailed: {"bad", "cross"}, fleet.CheckUnknown: {"warn", "question"}}[outcome]
}

func percent(position float64) string { return fmt.Sprintf("%.1f%%", position) }

func number(value float64) string { return strconv.FormatFloat(value, 'g', 4, 64) }
