//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/e2e/rig"
)

func TestAClusterClassGoesUpOneGroupAtATimeAndKeepsTheUsersHold(t *testing.T) {
	t.Parallel()
	const name = "classy"
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{
		Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Image: oldImage,
		Topology: &rig.Topology{Versions: []string{oldVersion, newVersion}, Groups: []string{"apps", "held", "web"}, Deferred: "held"},
	})
	o := newOperator(t, kubeconfig, name)
	created := len(cluster.Log())

	// Only the webhook knows which versions the class allows.
	why := o.refused(api.UpgradeRequest{Version: "v1.34.2", Image: "kindest/node:v1.34.2"})
	if !strings.Contains(why, "dry run") || !strings.Contains(why, "versions defined in the ClusterClass") {
		t.Errorf("a version that the class lacks is refused with %q", why)
	}

	o.begin(api.UpgradeRequest{Version: newVersion, Image: newImage, Order: []string{"web"}})
	o.succeeds("control-plane", "cni", "workers", "verify")

	requireRollOrder(t, cluster, created, rig.ControlPlane, "web", "apps")
	requireWrites(t, name, patchCluster, patchCluster, patchCluster)
	requireKubelets(t, cluster, oldVersion, newVersion, newVersion, newVersion)
	stored := encode(fetch(t, "cluster.x-k8s.io/v1beta2", "Cluster", "default", name).Object["spec"])
	if strings.Count(stored, "defer-upgrade") != 1 || !strings.Contains(stored, `defer-upgrade":""`) {
		t.Errorf("the user's hold is not the only one left: %s", stored)
	}
}
