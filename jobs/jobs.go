// Package jobs holds all that changes Slipway's state: accounts, imports, the
// checks that keep clusters current, and the runner of upgrades.
//
// It reaches clusters only through the small interfaces that it declares.
package jobs

import (
	"log/slog"
	"time"

	"slipway/db"
)

// Env is what every job works with.
type Env struct {
	DB  *db.DB
	Log *slog.Logger
	Now func() time.Time
}
