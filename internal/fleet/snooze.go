package fleet

import (
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
)

// Snooze keeps a warning off the front page for a while. The zero Snooze does not.
type Snooze struct {
	Until  time.Time `json:"until,omitzero"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
}

// Active reports whether the snooze still lasts.
func (s Snooze) Active(now time.Time) bool { return now.Before(s.Until) }

// MaxSnooze is the longest that a warning can be snoozed for.
const MaxSnooze = 90 * 24 * time.Hour

// NewSnooze returns a snooze that begins now.
func NewSnooze(by account.User, reason string, length time.Duration, now time.Time) (Snooze, error) {
	switch reason = strings.TrimSpace(reason); {
	case reason == "":
		return Snooze{}, fault.Errorf(fault.Invalid, "a snooze needs a reason")
	case utf8.RuneCountInString(reason) > MaxReason:
		return Snooze{}, errLongReason
	case length <= 0 || length > MaxSnooze:
		return Snooze{}, fault.Errorf(fault.Invalid, "a snooze must end in the future, and within %s", display.Duration(MaxSnooze))
	}
	return Snooze{Until: now.Add(length), By: by.Name, Reason: reason}, nil
}

// Severity is the size of a problem, by one or more named measures. One that is left out, or is negative, is zero.
// Nodes are counted and not named, or each one that an autoscaler replaces would pass for growth.
type Severity map[string]int

// everything is the measure of a problem that cannot get worse.
const everything = math.MaxInt32

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (e Severity) exceeds(other Severity) bool {
	for measure, size := range e {
		if size > max(other[measure], 0) {
			return true
		}
	}
	return false
}

// SetSnooze snoozes the problem at the size that it has now. The zero Snooze wakes the warning.
func (w *Warning) SetSnooze(s Snooze) {
	if w.Snooze, w.SnoozedSeverity = s, w.Severity; s == (Snooze{}) {
		w.SnoozedSeverity = nil
	}
}

// Update renews the warning, and ends its snooze if the problem has outgrown that. It returns what the audit trail should say.
func (w *Warning) Update(f Finding, now time.Time) []Event {
	if w.SnoozedSeverity == nil && w.Snooze.Active(now) && w.Message == f.Message { // it was stored without one
		w.SnoozedSeverity = f.Severity
	}
	if w.Finding = f; !w.Snooze.Active(now) || !f.Severity.exceeds(w.SnoozedSeverity) {
		return nil
	}
	w.SetSnooze(Snooze{})
	return []Event{w.Event(now, System, "warning.wake", "Ended the snooze, since the problem has grown")}
}

// Event returns an audit event about the warning.
func (w Warning) Event(at time.Time, actor, action, message string) Event {
	return Event{At: at, Actor: actor, Action: action, Message: message + ": " + w.Sentence(), ClusterID: w.ClusterID, ClusterName: w.ClusterName}
}
