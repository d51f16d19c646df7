// Package jobs holds all that changes Slipway's state: accounts, imports, the
// checks that keep clusters current, VPC claims, the runner of upgrades, and rollouts.
//
// It reaches clusters and AWS only through the small interfaces that it declares.
package jobs

import (
	"log/slog"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
)

// Env is what every job works with.
type Env struct {
	DB        *db.DB
	Log       *slog.Logger
	Now       func() time.Time
	Lifecycle fleet.Lifecycle
	Rules     fleet.Rules
}
