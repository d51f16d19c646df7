package testkit

import "slipway/internal/loopback"

// A test process that imports this package reaches loopback only.
func init() { loopback.Only() }

// Beyond lists hosts that the loopback guard must refuse. Their port is invalid, and the dialer checks
// the port before it resolves a name, so a test of a broken guard still sends nothing.
var Beyond = []string{"192.0.2.1:99999", "[2001:db8::1]:99999", "slipway.invalid:99999"}
