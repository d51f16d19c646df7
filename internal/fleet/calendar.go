package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/selector"
)

const day = 24 * time.Hour

// Window is a weekly maintenance window. It follows local time, so a daylight saving change shortens or lengthens it.
type Window struct {
	Name     string
	Selector selector.Selector
	Zone     *time.Location
	Days     []time.Weekday // the days on which it opens; at least one
	// Start and End count from midnight, and differ. An End before the Start is on the next day.
	Start, End time.Duration
}

// Freeze is a period in which no phase may start.
type Freeze struct {
	Name        string
	Selector    selector.Selector
	From, Until time.Time
}

// Calendar says when phases may start: inside any of its windows, if it has any, and outside all its freezes.
type Calendar struct {
	Windows []Window
	Freezes []Freeze
}

// For returns the windows and freezes that apply to a cluster with these labels.
func (c Calendar) For(labels map[string]string) Calendar {
	return c.filter(func(s selector.Selector) bool { return s.Matches(labels) })
}

func (c Calendar) filter(keep func(selector.Selector) bool) Calendar {
	return Calendar{
		slices.DeleteFunc(slices.Clone(c.Windows), func(w Window) bool { return !keep(w.Selector) }),
		slices.DeleteFunc(slices.Clone(c.Freezes), func(f Freeze) bool { return !keep(f.Selector) }),
	}
}

// Opens returns the earliest time from t on at which a phase may start. If that is after t, awaited names the window or freeze.
func (c Calendar) Opens(t time.Time) (at time.Time, awaited string) {
	for at = t; ; {
		if i := slices.IndexFunc(c.Freezes, func(f Freeze) bool { return !at.Before(f.From) && at.Before(f.Until) }); i >= 0 {
			at, awaited = c.Freezes[i].Until, fmt.Sprintf("the end of the freeze “%s”", c.Freezes[i].Name)
			continue
		}
		if len(c.Windows) == 0 {
			return at, awaited
		}
		first := slices.MinFunc(c.Windows, func(v, w Window) int { return v.opens(at).Compare(w.opens(at)) })
		if first.opens(at).Equal(at) {
			return at, awaited
		}
		if at = first.opens(at); awaited == "" {
			awaited = fmt.Sprintf("the window “%s”", first.Name)
		}
	}
}

// opensWith returns the first moment from t on at which both calendars are open. It returns t and false if their windows never overlap.
func (c Calendar) opensWith(other Calendar, t time.Time) (at time.Time, awaited string, ever bool) {
	const tries = 100 // each try skips a window of both calendars, and windows repeat weekly
	at = t
	for range tries {
		own, first := c.Opens(at)
		others, second := other.Opens(own)
		if at, awaited = others, cmp.Or(awaited, first, second); at.Equal(own) {
			return at, awaited, true
		}
	}
	return t, "", false
}

// opens returns the earliest time from t on at which the window is open. It handles one UTC offset at a time, because wait assumes 24-hour days.
func (w Window) opens(t time.Time) time.Time {
	for {
		local := t.In(w.Zone)
		at := t.Add(w.wait(local))
		_, change := local.ZoneBounds()
		if !change.IsZero() && !change.After(t) { // for zones defined by a recurring rule, ZoneBounds ends a leap year a day early
			change = t.Truncate(day).Add(day)
		}
		if change.IsZero() || at.Before(change) {
			return at
		}
		t = change
	}
}

// wait returns how long it is until the window is open, if the clocks do not change.
func (w Window) wait(local time.Time) time.Duration {
	hour, minute, second := local.Clock()
	sinceMidnight := time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(local.Nanosecond())
	length := w.End - w.Start
	if length < 0 {
		length += day
	}
	for days := -1; days <= 7; days++ {
		start := time.Duration(days)*day + w.Start - sinceMidnight
		if slices.Contains(w.Days, (local.Weekday()+time.Weekday(days+7))%7) && start+length > 0 {
			return max(start, 0)
		}
	}
	panic("fleet: the window " + w.Name + " has no day")
}
