//go:build e2e

package bench

import _ "slipway/internal/testkit" // keeps these tests to loopback
