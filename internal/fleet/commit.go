package fleet

import (
	"fmt"
	"time"

	"slipway/internal/display"
)

// remindEvery is the time between two reminders of one change.
const remindEvery = day

// AwaitsCommit reports whether the upgrade stands still until a person makes the current step's change.
func (u *Upgrade) AwaitsCommit() bool {
	return u.State == Running && u.UnobservedSince.IsZero() && u.Progress[u.Current()].AwaitsCommit
}

// remind asks again for a change that has not arrived: first after a while, and then once a day. Such a wait never counts as a stall.
func (u *Upgrade) remind(first time.Duration, now time.Time) {
	if !u.AwaitsCommit() {
		return
	}
	p := &u.Progress[u.Current()]
	if p.AskedAt.IsZero() || p.AskedAt.After(now) { // the clock may have been set back
		p.AskedAt = now
	}
	if p.RemindedAt.After(now) {
		p.RemindedAt = now
	}
	if waited := now.Sub(p.AskedAt); waited >= first && now.Sub(p.RemindedAt) >= remindEvery {
		p.RemindedAt = now
		u.log(now, System, "upgrade.remind", fmt.Sprintf("Asked %s ago. %s", display.Duration(waited), u.Status))
	}
}
