package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/selector"
)

const day = 24 * time.Hour

// Window is a weekly time for maintenance. It goes by the clock on the wall, so a change of that shortens or lengthens it.
type Window struct {
	Name     string
	Selector selector.Selector
	Zone     *time.Location
	Days     []time.Weekday // on which it opens; at least one
	// Start and End count from midnight, and differ. An End before the Start is on the next day.
	Start, End time.Duration
}

// Freeze is a time in which no phase starts.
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

// For returns the part of the calendar that holds for a cluster.
func (c Calendar) For(labels map[string]string) Calendar {
	return Calendar{
		slices.DeleteFunc(slices.Clone(c.Windows), func(w Window) bool { return !w.Selector.Matches(labels) }),
		slices.DeleteFunc(slices.Clone(c.Freezes), func(f Freeze) bool { return !f.Selector.Matches(labels) }),
	}
}

// Opens returns the first moment from t on at which a phase may start. If that is later than t, it also says what is awaited.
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
	const tries = 100 // each passes a window of both, and windows come round every week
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

// opens walks from one change of the clocks to the next, since between two of them every day is as long as any other.
func (w Window) opens(t time.Time) time.Time {
	for {
		local := t.In(w.Zone)
		at := t.Add(w.wait(local))
		_, change := local.ZoneBounds()
		if !change.IsZero() && !change.After(t) { // where a zone goes on by rule, Go ends a leap year a day early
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
