package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// TimelineRetention is how long after its end an upgrade keeps the lines of its timeline that are not in the audit trail.
const TimelineRetention = 90 * day

// AuditFilter narrows the audit trail. Each zero field means "no restriction".
type AuditFilter struct {
	Actor, ClusterName string    // whole, in any letter case
	Action             string    // any of several, with commas between
	Since, Until       time.Time // Until itself is left out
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
	from, err1 := parseMoment("since", since, 0)
	to, err2 := parseMoment("until", until, day)
	if err = cmp.Or(err1, err2); err == nil && strings.TrimSpace(until) != "" && !to.After(from) {
		err = fault.Errorf(fault.Invalid, "until must be later than since")
	}
	return from, to, err
}

func parseMoment(name, typed string, intoTheDay time.Duration) (time.Time, error) {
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
