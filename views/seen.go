package views

import (
	"net/url"
	"strconv"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// Each function here says what a form saw of the thing that it would change. Nil means that there is nothing to undo.

// RolesValues fills in the form for an account's roles, with a spare row.
func RolesValues(u account.User) url.Values {
	values := url.Values{}
	for _, g := range u.AllGrants() {
		values.Add("role", string(g.Role))
		values.Add("selector", string(g.Selector))
	}
	values.Add("role", "")
	values.Add("selector", "")
	return values
}

// StopValues tells one pause of all upgrades from another.
func StopValues(s fleet.FleetPause) url.Values {
	if !s.On() {
		return nil
	}
	return url.Values{"stop": {s.By, s.Reason, strconv.FormatInt(s.At.UnixMilli(), 10)}}
}

// SnoozeValues tells one snooze from another.
func SnoozeValues(s fleet.Snooze, now time.Time) url.Values {
	if !s.Active(now) {
		return nil
	}
	return url.Values{"snooze": {s.By, strconv.FormatInt(s.Until.UnixMilli(), 10)}}
}

// PauseValues tells one pause of an upgrade or a rollout from another, by the number of its event.
func PauseValues(event int64) url.Values {
	return url.Values{"pause": {strconv.FormatInt(event, 10)}}
}

// typedIn returns the fields that were just sent, but only to the form that they were typed in.
func (v Visit) typedIn(action string) url.Values {
	if !v.sent(action) {
		return nil
	}
	return v.Typed
}
