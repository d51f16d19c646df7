//go:build e2e

// Package pages tests Slipway's pages in Chromium, mostly over the demo. It needs no API server.
package pages

import (
	"os"
	"testing"

	"slipway/internal/e2e/binary"
	"slipway/internal/testkit"
)

func TestMain(m *testing.M) {
	bin := testkit.Must(os.MkdirTemp("", "slipway-pages-bin-"))
	defer os.RemoveAll(bin)
	testkit.Check(binary.Build(bin))
	m.Run()
}
