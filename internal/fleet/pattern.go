package fleet

import (
	"slices"
	"time"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// Pattern is a list of waves, saved for reuse.
type Pattern struct {
	Name     string
	Waves    []WaveSpec
	SavedBy  string
	SavedAt  time.Time
	Schedule Schedule
}

// DraftName names a rollout that the pattern's schedule drafts.
func (p Pattern) DraftName(now time.Time) string {
	return display.Shorten(p.Name, maxRolloutName/2) + ", patches of " + now.UTC().Format(time.DateOnly)
}

// Period is how often a schedule looks for something to patch.
type Period string

// The periods.
const (
	Never   Period = "never"
	Weekly  Period = "weekly"
	Monthly Period = "monthly"
)

// Periods lists every period.
var Periods = []Period{Never, Weekly, Monthly}

// Schedule has a pattern draft patch rollouts by itself. The zero value is none.
type Schedule struct {
	Every     Period    `json:"every"`
	First     time.Time `json:"first"` // it gives the weekday or the day of the month, and the time, in UTC
	Next      time.Time `json:"next"`
	Tolerance int       `json:"tolerance,omitempty"`
	// Whoever last changed the schedule or its waves requests each draft, and so cannot approve it alone.
	RequesterID   string `json:"requesterId"`
	RequesterName string `json:"requesterName"`

	LastAt     time.Time `json:"lastAt,omitzero"`
	LastResult string    `json:"lastResult,omitempty"` // a sentence
	RolloutID  string    `json:"rolloutId,omitempty"`  // its latest draft
}

// ScheduleRequest is a schedule as a person asks for it.
type ScheduleRequest struct {
	Every     string
	First     time.Time // zero means now, or as before if there is a schedule
	Tolerance int
}

// On reports whether there is a schedule.
func (s Schedule) On() bool { return s.Every != "" }

// Due reports whether it is time to look for something to patch.
func (s Schedule) Due(now time.Time) bool { return s.On() && !now.Before(s.Next) }

// Requester returns the user in whose name the schedule drafts.
func (s Schedule) Requester() account.User {
	return account.User{ID: s.RequesterID, Name: s.RequesterName}
}

// Set changes or removes the schedule. A change keeps the record of the last draft, so that the same patches are not drafted again.
func (s *Schedule) Set(typed ScheduleRequest, by account.User, now time.Time) error {
	every, err := input.ParseChoice("period", typed.Every, Periods)
	switch {
	case err != nil:
		return err
	case every == "":
		return fault.Errorf(fault.Invalid, "say how often: weekly, monthly or never")
	case every == Never:
		*s = Schedule{}
		return nil
	case typed.First.Sub(now) > MaxDelay:
		return fault.Errorf(fault.Invalid, "the first time must be within %s", display.Duration(MaxDelay))
	case !typed.First.IsZero() && !typed.First.Equal(s.First) && typed.First.Before(now.AddDate(-1, 0, 0)):
		return fault.Errorf(fault.Invalid, "the first time is more than a year in the past")
	}
	if err := checkTolerance(typed.Tolerance); err != nil {
		return err
	}
	s.Every, s.Tolerance, s.RequesterID, s.RequesterName = every, typed.Tolerance, by.ID, by.Name
	switch {
	case !typed.First.IsZero():
		s.First = typed.First.UTC()
	case s.First.IsZero():
		s.First, s.Next = now.UTC(), now.UTC()
		return nil
	}
	s.Next = s.after(now)
	return nil
}

// after returns the schedule's first time after t. A month that lacks the day uses its last.
func (s Schedule) after(t time.Time) time.Time {
	for n := 0; ; n++ {
		at := s.First.AddDate(0, 0, 7*n)
		if s.Every == Monthly {
			if at = s.First.AddDate(0, n, 0); at.Day() != s.First.Day() {
				at = at.AddDate(0, 0, -at.Day())
			}
		}
		if at.After(t) {
			return at
		}
	}
}

// Record notes what came of a look for something to patch. Times that were missed while Slipway was stopped are not made up for.
func (s *Schedule) Record(result string, now time.Time) {
	s.LastAt, s.LastResult, s.Next = now, result, s.after(now)
}

// HasNews reports whether a draft would give a cluster that is behind something that the last draft did not offer it.
func (r *Rollout) HasNews(last *Rollout, cat Catalog, clusters map[string]Cluster) bool {
	offered := map[string]Hop{}
	for _, m := range last.Members {
		if len(m.Hops) > 0 && m.State() != MemberCannotGo {
			offered[m.ClusterID] = m.Hops[0]
		}
	}
	return slices.ContainsFunc(r.where((*Member).TakesPart), func(m *Member) bool {
		hop, before := m.Hops[0], offered[m.ClusterID]
		if before.Images == nil { // the preview found that it pins none
			hop.Images = nil
		}
		statuses := cat.ImageStatuses(clusters[m.ClusterID], nil, nil, r.CreatedAt)
		return slices.ContainsFunc(statuses, func(s ImageStatus) bool { return s.State == ImageBehind }) &&
			(hop.Version != before.Version || !slices.Equal(hop.images(), before.images()))
	})
}
