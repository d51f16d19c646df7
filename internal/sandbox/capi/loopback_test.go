package capisim

import _ "slipway/internal/testkit" // keeps these tests to loopback
