// Package fleet defines clusters, plans, upgrades and rollouts,
// and the rules that decide when an upgrade may take its next step.
//
// A plan is a list of steps. A step makes at most one write, and then waits at its gate: the conditions that prove
// that the change is complete. A rollout upgrades many clusters in waves, each cluster one minor version (a hop) at a time.
//
// The package does no I/O and reads no clock, so every rule can be tested as a function.
package fleet

import (
	"crypto/rand"
	"strings"
)

// NewID returns a random identifier of 26 letters and digits.
func NewID() string {
	return strings.ToLower(rand.Text())
}
