package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zones of its own

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

type windowConfig struct {
	Name     string    `yaml:"name"`
	Selector yaml.Node `yaml:"selector"`
	TimeZone string    `yaml:"timeZone"`
	Days     []string  `yaml:"days"`
	Start    string    `yaml:"start"`
	End      string    `yaml:"end"`
}

type freezeConfig struct {
	Name     string    `yaml:"name"`
	Selector yaml.Node `yaml:"selector"`
	TimeZone string    `yaml:"timeZone"` // empty means UTC
	From     string    `yaml:"from"`
	Until    string    `yaml:"until"`
}

const wholeDay = 24 * time.Hour

func (c windowConfig) read(e *entry) fleet.Window {
	w := fleet.Window{
		Name: e.name(c.Name), Selector: value(e, "selector", c.Selector, parseSelector), Zone: value(e, "timeZone", c.TimeZone, parseZone),
		Days: value(e, "days", c.Days, parseDays), Start: value(e, "start", c.Start, parseClock), End: value(e, "end", c.End, parseClock),
	}
	switch w.Start {
	case wholeDay:
		e.refuse("start", "24:00 can only be an end: start at 00:00 on the next day")
	case w.End:
		e.refuse("end", "the window never opens, since it ends as it starts: a whole day is 00:00 to 24:00")
	}
	return w
}

func (c freezeConfig) read(e *entry) fleet.Freeze {
	f := fleet.Freeze{Name: e.name(c.Name), Selector: value(e, "selector", c.Selector, parseSelector)}
	zone := value(e, "timeZone", cmp.Or(strings.TrimSpace(c.TimeZone), "UTC"), parseZone)
	f.From = value(e, "from", c.From, func(typed string) (time.Time, error) { return parseMoment(typed, zone, 0) })
	f.Until = value(e, "until", c.Until, func(typed string) (time.Time, error) { return parseMoment(typed, zone, 1) })
	if !f.Until.After(f.From) {
		e.refuse("until", "the freeze must end after it begins")
	}
	return f
}

var zoneWord = regexp.MustCompile(`[a-z]+`)

// parseZone returns UTC with any error, so that the rest of the entry can still be read.
func parseZone(typed string) (*time.Location, error) {
	name := strings.Join(strings.Fields(typed), "_")
	lower := strings.ToLower(name)
	switch lower {
	case "":
		return time.UTC, errors.New("a time zone is required, such as Europe/Berlin or UTC")
	case "local", "localtime":
		return time.UTC, fmt.Errorf("%q would change with the machine: name a time zone such as Europe/Berlin", name)
	}
	for _, spelling := range []string{name, zoneWord.ReplaceAllStringFunc(lower, display.Capitalize), strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return time.UTC, fmt.Errorf("%q is not a known time zone: give a name such as Europe/Berlin or UTC", display.Sanitize(typed))
}

func parseDays(typed []string) (days []time.Weekday, err error) {
	if len(typed) == 0 {
		return nil, errors.New("the window never opens, since it has no day: list some, as in [sat, sun]")
	}
	week := []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
	for _, each := range typed {
		name := strings.ToLower(strings.TrimSpace(each))
		day := slices.IndexFunc(week, func(full string) bool { return len(name) >= 3 && strings.HasPrefix(full, name) })
		if day < 0 {
			return nil, fmt.Errorf("%q is not a day: list each one, as in [sat, sun] or [Monday]", display.Sanitize(each))
		}
		days = append(days, time.Weekday(day))
	}
	slices.Sort(days)
	return slices.Compact(days), nil
}

// parseClock returns the time since midnight.
func parseClock(typed string) (time.Duration, error) {
	text := strings.TrimSpace(typed)
	if text == "24:00" {
		return wholeDay, nil
	}
	t, err := time.Parse("15:04", text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time of day from 00:00 to 24:00", display.Sanitize(typed))
	}
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute, nil
}

// parseMoment parses a date with an optional time. A date alone means midnight, daysLater days after that date.
func parseMoment(typed string, zone *time.Location, daysLater int) (time.Time, error) {
	text := strings.ToUpper(strings.Join(strings.Fields(typed), "T"))
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		date = date.AddDate(0, 0, daysLater)
		midnight := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
		if midnight.Day() != date.Day() { // daylight saving time skips this midnight, so the day starts at the clock change
			_, midnight = midnight.ZoneBounds()
		}
		return midnight, nil
	}
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", time.RFC3339} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date such as 2026-12-20, 2026-12-20 18:00 or 2026-12-20T18:00:00+01:00", display.Sanitize(typed))
}
