//go:build e2e

package e2e

import (
	"testing"

	"slipway/handlers/api"
	"slipway/internal/e2e/rig"
)

func TestAMachinePoolIsDoneOnlyOnceItsNodesAre(t *testing.T) {
	t.Parallel()
	const name = "pooled"
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1})
	oldNode := cluster.AddPool(t)
	o := newOperator(t, kubeconfig, name)
	created := len(cluster.Log())

	o.begin(api.UpgradeRequest{Version: newVersion, Order: []string{"mp-0"}})
	// The pool's counts are complete at the new generation, though its provider has done nothing.
	o.waitsFor(oldNode)
	requireWrites(t, name, patchControlPlane, patchPool)
	cluster.RollPool(t)
	o.succeeds("control-plane", "cni", "workers", "verify")

	requireTurns(t, cluster, created, rig.ControlPlane, "mp-0", "md-0")
	requireWrites(t, name, patchControlPlane, patchPool, patchDeployment)
	requireKubelets(t, cluster, newVersion, newVersion, newVersion)
}
