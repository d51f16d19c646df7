// Package fleet is Slipway's vocabulary and its rules: what a cluster, a plan
// and an upgrade are, and when an upgrade may take its next step.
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
