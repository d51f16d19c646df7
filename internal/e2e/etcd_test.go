//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/watch"

	"slipway/handlers/api"
	"slipway/internal/e2e/rig"
)

func TestTheEtcdHandOffSurvivesACrashAndLeavesNoPause(t *testing.T) {
	t.Parallel()
	const name = "handoff"
	kubeconfig := slipwayKubeconfig(t)
	sim := newSimulator("default", name)
	sim.run(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Etcd: sim.installEtcd})
	o := newOperator(t, kubeconfig, name)
	created := len(cluster.Log())

	sim.StickEtcdMember(true) // so that the crash falls inside etcd's roll
	o.begin(api.UpgradeRequest{Version: newVersion, EtcdVersion: "3.5.21"})
	o.waitsFor(name + "-etcd-4 is not a healthy member")
	o.server.Kill()
	sim.StickEtcdMember(false)
	o.startAgain()
	o.succeeds("etcd", "control-plane", "cni", "workers", "verify")

	requireRollOrder(t, cluster, created, rig.Etcd, rig.ControlPlane, "md-0")
	requireWrites(t, name, patchControlPlane, patchEtcd, patchControlPlane, patchDeployment)
	requireHandOff(t, cluster.Log()[created:])
	requireKubelets(t, cluster, newVersion, newVersion)
	controlPlane := fetch(t, "controlplane.cluster.x-k8s.io/v1beta2", "KubeadmControlPlane", "default", name+"-cp")
	if marks := encode(controlPlane.GetAnnotations()); strings.Contains(marks, "pause") {
		t.Errorf("the control plane is left with %s", marks)
	}
}

// requireHandOff reads from the watch log that etcd's members were replaced while the control plane was
// paused, and that the old ones went only after its old machine had.
func requireHandOff(t *testing.T, log []rig.Event) {
	t.Helper()
	var story []string
	paused := false
	for _, e := range log {
		switch {
		case e.Kind == "KubeadmControlPlane" && e.Paused != paused:
			paused = e.Paused
			story = append(story, map[bool]string{true: "pause", false: "unpause"}[paused])
		case e.Kind == "Machine" && e.Group == rig.Etcd && e.Type != watch.Modified,
			e.Kind == "Machine" && e.Group == rig.ControlPlane && e.Type == watch.Deleted:
			story = append(story, e.Group+" "+string(e.Type))
		}
	}
	want := []string{"pause", "etcd ADDED", "unpause", "control-plane DELETED", "etcd DELETED"}
	if story = slices.Compact(story); !slices.Equal(story, want) {
		t.Errorf("the hand-off went %q, want %q", story, want)
	}
}
