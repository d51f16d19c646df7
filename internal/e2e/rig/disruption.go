//go:build e2e

package rig

import (
	"path/filepath"
	"testing"
)

// RunDisruptionController keeps the status of the cluster's PodDisruptionBudgets until the test ends.
// Without it, the API server refuses every eviction that a PDB covers.
func (c *Cluster) RunDisruptionController(t testing.TB) {
	t.Helper()
	name := c.spec.Name + "-disruption"
	kubeconfig, err := c.rig.writeKubeconfig(name, c.Workload)
	must(t, err)
	p := c.rig.spawn(name, filepath.Join(c.rig.inputs.kubernetes, "kube-controller-manager"),
		"--kubeconfig="+kubeconfig,
		"--controllers=disruption",
		"--leader-elect=false",
		"--secure-port=0", // serves nothing
	)
	t.Cleanup(func() { must(t, p.stop()) })
}
