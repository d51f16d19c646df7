package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// System is the actor of Slipway's own actions. No account can have this name.
const System = "(slipway)"

// Event is a line of the audit trail or of an upgrade's timeline.
type Event struct {
	At    time.Time
	Actor string
	// Action names the change for the audit trail, as in "upgrade.approve".
	// An event without an action appears only in the timeline.
	Action  string
	Message string

	ClusterID   string
	ClusterName string // stored too, because audit events outlive the cluster
	UpgradeID   string
	RolloutID   string // set only for events about the rollout itself
	// PullRequest is the address of the pull request that the event is about, for its notice. It is not stored.
	PullRequest string
}

// TimelineRetention is how long a finished upgrade keeps the timeline events that are not audit events.
const TimelineRetention = 90 * day

// AuditFilter narrows the audit trail. Each zero field means "no restriction".
type AuditFilter struct {
	Actor, ClusterName string    // exact matches, ignoring case
	Action             string    // a comma-separated list
	Since, Until       time.Time // Until is exclusive
}

// MaxActions is how many actions one filter may name.
const MaxActions = 200

// Actions returns the actions that the filter names, sorted, and each once.
func (f AuditFilter) Actions() []string {
	actions := strings.Fields(strings.ToLower(strings.ReplaceAll(f.Action, ",", " ")))
	slices.Sort(actions)
	return slices.Compact(actions)
}

// ParsePeriod reads two times in RFC 3339, or two dates in UTC, of which the second is included. Either may be empty.
func ParsePeriod(since, until string) (from, to time.Time, err error) {
	from, err1 := parseTime("since", since, 0)
	to, err2 := parseTime("until", until, day)
	if err = cmp.Or(err1, err2); err == nil && strings.TrimSpace(until) != "" && !to.After(from) {
		err = fault.Errorf(fault.Invalid, "until must be later than since")
	}
	return from, to, err
}

func parseTime(name, typed string, intoTheDay time.Duration) (time.Time, error) {
	text := strings.ToUpper(strings.TrimSpace(typed))
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return date.Add(intoTheDay), nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil && text != "" {
		return at, fault.Errorf(fault.Invalid, "%s must be a date such as 2026-03-02, or a time such as 2026-03-02T15:04:05Z, not %q", name, display.Sanitize(typed))
	}
	return at, nil
}
