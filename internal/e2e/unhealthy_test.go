//go:build e2e

package e2e

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"slipway/handlers/api"
	"slipway/internal/e2e/rig"
	"slipway/internal/testkit"
)

func TestAWorkerThatWasDeadBeforeHoldsNoStepAndIsReplaced(t *testing.T) {
	t.Parallel()
	const name = "limping"
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 3})
	dead := cluster.StopWorker(t)
	await(t, "Cilium to have 3 of 4 pods", func() bool {
		cilium := testkit.Must(kubernetes.NewForConfigOrDie(cluster.Workload).AppsV1().DaemonSets(metav1.NamespaceSystem).Get(t.Context(), "cilium", metav1.GetOptions{}))
		return cilium.Status.NumberReady == 3 && cilium.Status.DesiredNumberScheduled == 4
	})
	o := newOperator(t, kubeconfig, name)

	o.begin(api.UpgradeRequest{Version: newVersion})
	if !slices.ContainsFunc(o.upgrade.Preflight.Findings, func(f api.Result) bool { return f.Outcome == "warning" && strings.Contains(encode(f), dead) }) {
		t.Errorf("no warning tells the approver of %s: %s", dead, encode(o.upgrade.Preflight))
	}
	o.succeeds("control-plane", "cni", "workers", "verify")
	requireWrites(t, name, patchControlPlane, patchDeployment)
	requireKubelets(t, cluster, slices.Repeat([]string{newVersion}, 4)...)
	requireWorkersFollowed(t, cluster.Log(), 1)
}

func TestAnUpgradeEndsUnderAnAutoscalerThatNeverRests(t *testing.T) {
	t.Parallel()
	const name = "restless"
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 2})
	o := newOperator(t, kubeconfig, name)

	must(t, cluster.Scale(t.Context(), 3))
	stop := autoscale(t, cluster, 2, 3)
	defer stop()
	o.begin(api.UpgradeRequest{Version: newVersion})
	o.succeeds("control-plane", "cni", "workers", "verify")
	log := cluster.Log()
	stop()

	requireWrites(t, name, patchControlPlane, patchDeployment)
	old := map[string]bool{}
	for _, e := range log {
		if e.Kind == "Machine" && e.Version == oldVersion {
			if old[e.Name] = true; e.Type == watch.Deleted {
				delete(old, e.Name)
			}
		}
	}
	if diff := cmp.Diff(map[string]bool{}, old); diff != "" {
		t.Errorf("the upgrade succeeded with old Machines left:\n%s", diff)
	}
	requireWorkersFollowed(t, log, 1)
}

// autoscale gives the workers each size in turn, faster than the controllers can follow, until it is stopped.
func autoscale(t *testing.T, cluster *rig.Cluster, sizes ...int) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for i, tick := 0, time.Tick(3*time.Second); ctx.Err() == nil; i++ {
			select {
			case <-tick:
				if err := cluster.Scale(ctx, sizes[i%len(sizes)]); err != nil && ctx.Err() == nil {
					t.Errorf("scale the workers: %v", err)
				}
			case <-ctx.Done():
			}
		}
	})
	return func() { cancel(); running.Wait() }
}
