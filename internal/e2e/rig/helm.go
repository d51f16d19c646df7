//go:build e2e

package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"
)

// Helm runs the real Helm against an API server. SLIPWAY_E2E_HELM, which "make e2e" sets, is its path.
func Helm(t testing.TB, server *rest.Config, args ...string) {
	t.Helper()
	kubeconfig, err := kubeconfigFor(server)
	must(t, err)
	home := t.TempDir()
	path := filepath.Join(home, "kubeconfig")
	must(t, os.WriteFile(path, kubeconfig, 0o600))

	helm := exec.CommandContext(t.Context(), program(t, "SLIPWAY_E2E_HELM"), args...)
	helm.Env = []string{"HOME=" + home, "KUBECONFIG=" + path}
	if out, err := helm.CombinedOutput(); err != nil {
		t.Fatalf("rig: helm %q: %v\n%s", args, err, out)
	}
}
