package fleet

import (
	"slices"
	"time"
)

// ConfigStatus says how the settings in force relate to the config file.
type ConfigStatus struct {
	File     string    // empty if the server has none
	LoadedAt time.Time // when the file was last accepted; zero without a file

	// Problem says why the file is refused, and is empty if it is not. The settings of LoadedAt then stay in force.
	Problem      string
	ProblemSince time.Time

	NeedsRestart []string // the keys that have changed since the start, and do not reload
}

// ConfigChange is how a valid config file differs from the settings in force. It names top-level keys.
type ConfigChange struct {
	Added, Changed, Removed []string // of the keys that reload
	NeedsRestart            []string // as in ConfigStatus
}

// Keys returns the keys whose settings the change puts in force.
func (c ConfigChange) Keys() []string { return slices.Concat(c.Added, c.Changed, c.Removed) }
