//go:build e2e

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/rig"
)

// slipwayUser is who the API server takes the holder of slipwayKubeconfig to be.
const slipwayUser = "system:serviceaccount:slipway:slipway"

// management is the one management cluster that all tests share. Each adds clusters under names of its own.
var management *rig.Rig

// forge is the one Gitea that all tests share. Each adds repositories of its own.
var forge *rig.Gitea

func TestMain(m *testing.M) {
	if err := runOnRig(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runOnRig(m *testing.M) error {
	// The tests mostly wait for the controllers, so one for each core is too few. Many more would starve those.
	if err := flag.Set("test.parallel", "7"); err != nil {
		return err
	}
	bin, err := os.MkdirTemp("", "slipway-e2e-bin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	if err := binary.Build(bin); err != nil {
		return err
	}
	logs, err := os.MkdirTemp("", "slipway-e2e-logs-")
	if err != nil {
		return err
	}
	if management, err = rig.Start(logs); err != nil {
		_ = os.Remove(logs) // only if nothing was logged
		return err
	}
	if err := errors.Join(runWithGitOps(m), management.Stop()); err != nil {
		return fmt.Errorf("%w\nthe logs of the API servers and controllers are in %s", err, logs)
	}
	return os.RemoveAll(logs)
}

func runWithGitOps(m *testing.M) (err error) {
	if err := management.StartFlux(); err != nil {
		return err
	}
	if forge, err = rig.NewGitea(); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("a test failed")
	}
	return errors.Join(err, forge.Stop())
}

// slipwayKubeconfig returns a kubeconfig for the management cluster with the rights of docs/rbac.yaml and no
// others. The test fails at its end if those were not enough.
func slipwayKubeconfig(t *testing.T) []byte {
	t.Helper()
	forbidNothing(t)
	return management.Kubeconfig(t, "../../docs/rbac.yaml", "slipway", "slipway")
}

// forbidNothing fails the test at its end if the API server denied Slipway a request.
func forbidNothing(t *testing.T) {
	t.Cleanup(func() {
		if denied := management.Denied(t, slipwayUser); len(denied) > 0 {
			t.Errorf("docs/rbac.yaml forbids %d of Slipway's requests, first %s", len(denied), denied[0])
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
