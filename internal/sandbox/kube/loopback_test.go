package kubesim_test

import _ "slipway/internal/testkit" // keeps these tests to loopback
