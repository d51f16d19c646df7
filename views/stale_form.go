package views

import (
	"net/url"
	"strconv"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// Each *Values function returns the state that a form was rendered from, so that the handler can detect a stale form.
// Nil means that the form cannot undo anyone's change.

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

// FleetPauseValues identifies a pause of all upgrades.
func FleetPauseValues(s fleet.GlobalPause) url.Values {
	if !s.On() {
		return nil
	}
	return url.Values{"stop": {s.By, s.Reason, strconv.FormatInt(s.At.UnixMilli(), 10)}}
}

// SnoozeValues identifies a snooze.
func SnoozeValues(s fleet.Snooze, now time.Time) url.Values {
	if !s.Active(now) {
		return nil
	}
	return url.Values{"snooze": {s.By, strconv.FormatInt(s.Until.UnixMilli(), 10)}}
}

// PauseValues identifies a pause of an upgrade or a rollout, by its event's ID.
func PauseValues(event int64) url.Values {
	return url.Values{"pause": {strconv.FormatInt(event, 10)}}
}

// typedIn returns the submitted fields if they belong to the form with this action, or else nil.
func (v View) typedIn(action string) url.Values {
	if !v.submitted(action) {
		return nil
	}
	return v.Typed
}
