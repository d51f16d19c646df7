//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"slipway/handlers/api"
	"slipway/internal/e2e/rig"
)

func TestAChartInTheOldAPIVersionWithItsOwnTemplateNamesGoesUp(t *testing.T) {
	t.Parallel()
	const name, namespace, v1beta1 = "charted", "charts", "controlplane.cluster.x-k8s.io/v1beta1"
	kubeconfig := slipwayKubeconfig(t)
	management.Bind(t, slipwayUser, "slipway-observer", namespace)
	cluster := management.NewCluster(t, rig.ClusterSpec{Namespace: namespace, Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Image: oldImage})
	helm := metav1.PatchOptions{FieldManager: "helm"}
	marks := []byte(`{"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": {"meta.helm.sh/release-name": "charted"}}}`)
	_, err := asAdmin(v1beta1, "KubeadmControlPlane", namespace).Patch(t.Context(), name+"-cp", types.MergePatchType, marks, helm)
	must(t, err)
	o := newOperator(t, kubeconfig, name)
	created := len(cluster.Log())

	o.begin(api.UpgradeRequest{Version: newVersion, Image: newImage})
	steps := stepsOf(o.upgrade)
	if roll := steps[1]; roll.GitOps != "Helm" || !strings.Contains(roll.Commit, "apiVersion: "+v1beta1) || !strings.Contains(roll.Commit, "machineTemplate:\n    infrastructureRef:") {
		t.Fatalf("%s is asked to apply:\n%s", roll.GitOps, roll.Commit)
	}
	for i, made := range steps {
		if made.CopyOf.Name == "" {
			continue
		}
		o.follow("the turn of "+made.Title, func(u api.Upgrade) bool { return stepsOf(u)[i].AwaitsCommit })
		checksummed := strings.NewReplacer(made.Object.Name, fmt.Sprintf("%s-5f3c9e%d", name, i))
		template, roll := readManifest(t, checksummed.Replace(made.Commit)), readManifest(t, checksummed.Replace(steps[i+1].Commit))
		_, err := asAdmin(template.GetAPIVersion(), template.GetKind(), namespace).Create(t.Context(), template, metav1.CreateOptions{FieldManager: "helm"})
		must(t, err)
		patch, err := roll.MarshalJSON()
		must(t, err)
		_, err = asAdmin(roll.GetAPIVersion(), roll.GetKind(), namespace).Patch(t.Context(), roll.GetName(), types.MergePatchType, patch, helm)
		must(t, err)
	}
	o.succeeds("control-plane", "cni", "workers", "verify")

	requireRollOrder(t, cluster, created, rig.ControlPlane, "md-0")
	requireWrites(t, name)
	requireKubelets(t, cluster, newVersion, newVersion)
}

func readManifest(t *testing.T, text string) *unstructured.Unstructured {
	object := new(unstructured.Unstructured)
	must(t, yaml.Unmarshal([]byte(text), object))
	return object
}
