//go:build e2e

package e2e

import (
	"net/http"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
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

	requireRollOrder(t, cluster, created, rig.ControlPlane, "mp-0", "md-0")
	requireWrites(t, name, patchControlPlane, patchPool, patchDeployment)
	requireKubelets(t, cluster, newVersion, newVersion, newVersion)
}

func TestAMachinePoolGetsItsImageAndIsMendedOfABadOne(t *testing.T) {
	t.Parallel()
	const name = "scaleset"
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Image: oldImage})
	oldNode := cluster.AddPool(t)
	o := newOperator(t, kubeconfig, name)

	// No instance of the bad image joins, so the provider keeps the old one.
	o.begin(api.UpgradeRequest{Version: newVersion, Image: newImage, WorkerImages: map[string]string{"mp-0": brokenImage}})
	o.waitsFor(oldNode)
	binary.Call[struct{}](o.Program, http.StatusOK, "POST /upgrades/"+o.upgrade.ID+"/cancel", encode(api.Decision{Reason: "the image is bad"}))
	requireMentions(t, o.rollWarning(true), "MachinePool "+name+"-mp-0")

	o.discovered(name)
	o.request(api.UpgradeRequest{Version: newVersion, Image: newImage})
	o.approve()
	o.waitsFor(oldNode)
	cluster.RollPool(t)
	o.follow("its success", func(u api.Upgrade) bool { return u.State == "succeeded" })
	requireWrites(t, name, createTemplate, patchControlPlane, createTemplate, patchDeployment, patchPoolImage, patchPool, patchPoolImage)
	requireKubelets(t, cluster, newVersion, newVersion, newVersion)
	o.rollWarning(false)
}
