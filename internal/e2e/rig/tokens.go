//go:build e2e

package rig

import (
	"os"
	"path/filepath"
	"testing"
)

// RunTokenController fills the management cluster's ServiceAccount Secrets with tokens until the test ends.
func (r *Rig) RunTokenController(t testing.TB) {
	t.Helper()
	const name = "tokens"
	kubeconfig, err := r.writeKubeconfig(name, r.Admin)
	must(t, err)
	key := filepath.Join(r.stateDir, name+".key")
	must(t, os.WriteFile(key, r.Admin.KeyData, 0o600)) // the API server has one key for everything
	p := r.spawn(name, filepath.Join(r.inputs.kubernetes, "kube-controller-manager"),
		"--kubeconfig="+kubeconfig,
		"--controllers=serviceaccount-token",
		"--service-account-private-key-file="+key,
		"--leader-elect=false",
		"--secure-port=0", // serves nothing
	)
	t.Cleanup(func() { must(t, p.stop()) })
}

// KubectlEnv returns the variables with which a shell finds kubectl, and is the management cluster's admin.
func (r *Rig) KubectlEnv(t testing.TB) []string {
	t.Helper()
	kubeconfig, err := r.writeKubeconfig("kubectl", r.Admin)
	must(t, err)
	return []string{"KUBECONFIG=" + kubeconfig, "PATH=" + r.inputs.kubernetes + string(os.PathListSeparator) + os.Getenv("PATH")}
}
