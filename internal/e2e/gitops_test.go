//go:build e2e

package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"slipway/handlers/api"
	"slipway/internal/e2e/rig"
)

func TestAGitOpsClusterGoesUpByTheCommitsShownWithNoRightToWrite(t *testing.T) {
	t.Parallel()
	const name, namespace = "synced", "gitops"
	kubeconfig := slipwayKubeconfig(t)
	management.Bind(t, slipwayUser, "slipway-observer", namespace)
	cluster := management.NewCluster(t, rig.ClusterSpec{Namespace: namespace, Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Image: oldImage})
	label := []byte(`{"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "clusters"}}}`)
	_, err := asAdmin("cluster.x-k8s.io/v1beta2", "Cluster", namespace).Patch(t.Context(), name, types.MergePatchType, label, metav1.PatchOptions{})
	must(t, err)
	o := newOperator(t, kubeconfig, name)
	created := len(cluster.Log())

	o.begin(api.UpgradeRequest{Version: newVersion, Image: newImage})
	for i, step := range stepsOf(o.upgrade) {
		if step.Commit == "" {
			continue
		}
		o.follow("the turn of "+step.Title, func(u api.Upgrade) bool { return stepsOf(u)[i].State == "running" })
		_, err := asAdmin(step.Object.APIVersion, step.Object.Kind, namespace).Patch(t.Context(), step.Object.Name,
			types.ApplyPatchType, []byte(step.Commit), metav1.PatchOptions{FieldManager: "kustomize-controller", Force: new(true)})
		must(t, err)
	}
	o.succeeds("control-plane", "cni", "workers", "verify")

	requireRollOrder(t, cluster, created, rig.ControlPlane, "md-0")
	requireWrites(t, name)
	requireKubelets(t, cluster, newVersion, newVersion)
}

func stepsOf(u api.Upgrade) (steps []api.Step) {
	for _, phase := range u.Phases {
		steps = append(steps, phase.Steps...)
	}
	return steps
}
