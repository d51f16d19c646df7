package fleet

import (
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
)

// SupportState says how near a version is to its end of support.
type SupportState string

// The states of support.
const (
	SupportUnknown  SupportState = "unknown"
	Supported       SupportState = "supported"
	SupportEnding   SupportState = "ending"
	SupportExtended SupportState = "extended" // past standard support, at a price
	SupportEnded    SupportState = "ended"
)

// SupportNotice is how long before the end of support a warning starts.
const SupportNotice = 90 * 24 * time.Hour

// Support is how long a version is supported for.
type Support struct {
	State SupportState
	End   time.Time // zero if it is unknown
}

// SupportDates say when the support of a cluster's minor ends.
type SupportDates struct {
	StandardEnd time.Time `json:"standardEnd,omitzero"` // zero if it is unknown
	ExtendedEnd time.Time `json:"extendedEnd,omitzero"` // zero if there is no extended support
	Declined    bool      `json:"declined,omitempty"`   // the cluster's owner has turned extended support off
}

// At returns the state of support at a time.
func (s SupportDates) At(now time.Time) Support {
	switch extends := !s.Declined && !s.ExtendedEnd.IsZero(); {
	case s.StandardEnd.IsZero():
		return Support{State: SupportUnknown}
	case s.StandardEnd.Sub(now) > SupportNotice:
		return Support{Supported, s.StandardEnd}
	case now.Before(s.StandardEnd):
		return Support{SupportEnding, s.StandardEnd}
	case !extends:
		return Support{SupportEnded, s.StandardEnd}
	case now.Before(s.ExtendedEnd):
		return Support{SupportExtended, s.ExtendedEnd}
	}
	return Support{SupportEnded, s.ExtendedEnd}
}

// SupportTerms are a cluster's support dates, with their cost and warning messages.
type SupportTerms struct {
	SupportDates
	Charged bool // extended support costs Lifecycle.ExtendedRate
	// Warnings has a format string for each state that needs a warning. Its arguments are the minor and the end date.
	Warnings map[SupportState]string
}

var upstreamWarnings = map[SupportState]string{
	SupportEnding: "upstream support for Kubernetes %s ends on %s",
	SupportEnded:  "upstream support for Kubernetes %s ended on %s",
}

// SupportCalendar identifies a source of support dates.
type SupportCalendar struct{ ID, Name string }

// UpstreamCalendar is the Kubernetes project's calendar. Pages show no name for it.
var UpstreamCalendar = SupportCalendar{ID: "upstream"}

// Calendars lists every support calendar.
func (drivers Drivers) Calendars() []SupportCalendar {
	own, distributions := []SupportCalendar{UpstreamCalendar}, []SupportCalendar{}
	for _, d := range drivers {
		info := d.Info()
		if info.OwnCalendar {
			own = append(own, SupportCalendar{string(info.Kind), info.Name})
		}
		if info.Distribution.Suffix != "" {
			distributions = append(distributions, info.Distribution.Calendar)
		}
	}
	return append(own, distributions...)
}

// CalendarIDs lists the ID of every support calendar.
func (drivers Drivers) CalendarIDs() []string {
	return display.Strings(drivers.Calendars(), func(c SupportCalendar) string { return c.ID })
}

// SupportCalendar returns the calendar that applies to the cluster.
func (c Cluster) SupportCalendar() SupportCalendar {
	if info := c.Drivers.Info(c.describedAs()); info.OwnCalendar {
		return SupportCalendar{string(info.Kind), info.Name}
	}
	if d, found := c.Distribution(); found {
		return d.Calendar
	}
	return UpstreamCalendar
}

// Distribution returns the distribution that the cluster's version belongs to, if a driver knows it.
func (c Cluster) Distribution() (Distribution, bool) {
	for _, driver := range c.Drivers {
		if d := driver.Info().Distribution; d.Suffix != "" && strings.Contains(c.Version, d.Suffix) {
			return d, true
		}
	}
	return Distribution{}, false
}

func (l Lifecycle) termsOf(c Cluster) SupportTerms {
	if c.SupportCalendar() == UpstreamCalendar {
		return SupportTerms{SupportDates: l.Releases.Dates(c.Version), Warnings: upstreamWarnings}
	}
	return c.Inventory(nil).Support
}

// SupportOf returns the cluster's support state, according to its calendar.
func (l Lifecycle) SupportOf(c Cluster, now time.Time) Support { return l.termsOf(c).At(now) }

// Findings warns of a cluster whose version is near or past its end of support.
func (l Lifecycle) Findings(c Cluster, now time.Time) []Finding {
	terms, f, minor := l.termsOf(c), Findings{At: c.SeenAt}, MinorOf(c.Version)
	if c.IsHosted() {
		f.At, minor = c.Hosted.ReadAt, c.Hosted.Version
	}
	if support := terms.At(now); terms.Warnings[support.State] != "" {
		f.Add(CheckSupport, minor, terms.Warnings[support.State], minor, support.End.Format(time.DateOnly)).
			WithSeverity(Severity{"stage": 1 + slices.Index([]SupportState{SupportEnding, SupportExtended, SupportEnded}, support.State)})
	}
	return f.List
}

const hoursInAMonth = 730 // the average that cloud providers bill by

// ExtendedSupportCost lists the clusters that pay for extended support, or soon will.
type ExtendedSupportCost struct {
	Paying, Soon []Cluster
	Monthly      float64 // US dollars for one cluster
}

// ExtendedSupportCost groups clusters by whether they pay now or soon, and keeps their order.
func (l Lifecycle) ExtendedSupportCost(clusters []Cluster, now time.Time) ExtendedSupportCost {
	s := ExtendedSupportCost{Monthly: l.ExtendedRate * hoursInAMonth}
	for _, c := range clusters {
		terms := l.termsOf(c)
		switch state := terms.At(now).State; {
		case !terms.Charged:
		case state == SupportEnding:
			s.Soon = append(s.Soon, c)
		case state == SupportExtended, state == SupportEnded:
			s.Paying = append(s.Paying, c)
		}
	}
	return s
}

// Sum returns the monthly cost now, and the increase once the Soon clusters pay too.
func (s ExtendedSupportCost) Sum() (now, more float64) {
	return s.Monthly * float64(len(s.Paying)), s.Monthly * float64(len(s.Soon))
}
