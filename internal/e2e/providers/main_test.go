//go:build e2e

// Package providers tests plans for each infrastructure provider on a real API server, with no controller.
//
// SLIPWAY_E2E_PROVIDERS may name a folder that has, in a folder for each provider, its CRDs as GROUP_PLURAL.yaml
// and its stock cluster templates. Without it, the providers' kinds have no schema, and testdata has the only template.
package providers

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"k8s.io/client-go/rest"

	"slipway/internal/e2e/rig"
)

var (
	// server serves one API version of each kind at a time, so the tests take turns.
	server    *rig.Rig
	published = os.Getenv("SLIPWAY_E2E_PROVIDERS")
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	rest.SetDefaultWarningHandler(rest.NoWarnings{}) // of the old API versions
	logs, err := os.MkdirTemp("", "slipway-e2e-logs-")
	if err != nil {
		return err
	}
	if server, err = rig.StartBare(logs); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.Join(fmt.Errorf("the log of the API server is in %s", logs), server.Stop())
	}
	return errors.Join(server.Stop(), os.RemoveAll(logs))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
