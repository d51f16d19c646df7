// Package fleet defines clusters, plans, upgrades and rollouts,
// and the rules that decide when an upgrade may take its next step.
//
// It does no I/O and reads no clock, so every rule can be tested as a function.
package fleet

import (
	"crypto/rand"
	"strings"
)

// NewID returns a random identifier of 26 letters and digits.
func NewID() string {
	return strings.ToLower(rand.Text())
}
