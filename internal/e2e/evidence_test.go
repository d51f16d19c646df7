//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/watch"

	"slipway/internal/e2e/rig"
)

// requireRollOrder checks in the watch log that only these groups rolled, each after the one before it had finished.
// The events up to since are from the cluster's creation.
func requireRollOrder(t *testing.T, cluster *rig.Cluster, since int, want ...string) {
	t.Helper()
	var turns []string
	last := map[string]rig.Event{}
	for i, e := range cluster.Log() {
		if key := e.Kind + " " + e.Name; e.Group != "" {
			if i >= since && moves(last[key], e) {
				turns = append(turns, e.Group)
			}
			last[key] = e
		}
	}
	if diff := cmp.Diff(want, slices.Compact(turns)); diff != "" {
		t.Errorf("the groups' turns (-want +got):\n%s", diff)
	}
}

// moves reports whether an event is part of a roll, given the object's event before it.
func moves(before, e rig.Event) bool {
	if e.Group == rig.Etcd {
		// Old members go only after the control plane has rolled.
		return e.Type == watch.Added || e.EtcdReady && !before.EtcdReady || e.Kind == "EtcdadmCluster" && e.Generation != before.Generation
	}
	return e.Type != watch.Modified || e.Version != before.Version
}

// requireWrites reads from the audit log all that Slipway has asked to change of a cluster. A patch
// that lost a race with a controller is left out: it stored nothing, and was made again.
func requireWrites(t *testing.T, cluster string, want ...string) {
	t.Helper()
	var got []string
	for _, w := range management.Writes(t, slipwayUser) {
		if strings.HasPrefix(w.Name+"-", cluster+"-") && !lostRace(w) {
			got = append(got, w.Verb+" "+w.Resource+"."+w.Group)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("Slipway's writes (-want +got):\n%s", diff)
	}
}

func lostRace(w rig.Write) bool { return w.Verb == "patch" && w.Code == http.StatusConflict }

// The writes, as requireWrites spells them.
const (
	patchCluster      = "patch clusters.cluster.x-k8s.io"
	patchControlPlane = "patch kubeadmcontrolplanes.controlplane.cluster.x-k8s.io"
	patchDeployment   = "patch machinedeployments.cluster.x-k8s.io"
	patchMachine      = "patch machines.cluster.x-k8s.io"
	patchPool         = "patch machinepools.cluster.x-k8s.io"
	patchPoolImage    = "patch dockermachinepools.infrastructure.cluster.x-k8s.io"
	patchEtcd         = "patch etcdadmclusters.etcdcluster.cluster.x-k8s.io"
	patchAnywhere     = "patch clusters.anywhere.eks.amazonaws.com"
	createConfig      = "create vspheremachineconfigs.anywhere.eks.amazonaws.com"
	createTemplate    = "create dockermachinetemplates.infrastructure.cluster.x-k8s.io"
)
