//go:build e2e

package providers

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

func TestACheckOfManyNodesReadsFromTheServersTableWhatTheWholeNodesSay(t *testing.T) {
	client := server.AdminClient()
	for i := range 124 {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("node-%03d", i)}}
		node.Spec.Unschedulable, node.Spec.ProviderID = i%3 == 0, "aws:///"+node.Name
		if status := []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown, ""}[i%4]; status != "" {
			node.Labels = map[string]string{corev1.LabelArchStable: "arm64", "node-role.kubernetes.io/control-plane": "", "eks.amazonaws.com/nodegroup-image": "ami-1"}
			node.Annotations = map[string]string{"cluster.x-k8s.io/owner-name": "prod-cp"}
			node.Status = corev1.NodeStatus{
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}},
				Addresses:  []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: "192.0.2.1"}, {Type: corev1.NodeInternalIP, Address: fmt.Sprint("10.0.0.", i)}},
				NodeInfo: corev1.NodeSystemInfo{
					KubeletVersion: "v1.34.1+rke2r1", OSImage: "Bottlerocket OS 1.44 (aws-k8s-1.34)", KernelVersion: "6.12.40", ContainerRuntimeVersion: "containerd://2.0.5", Architecture: "arm64",
				},
			}
		}
		must(t, client.Create(t.Context(), node))
		t.Cleanup(func() { must(t, client.Delete(context.WithoutCancel(t.Context()), node)) })
	}

	inspector, target := kube.Inspector{}, fleet.Target{Kubeconfig: server.AdminKubeconfig(t)}
	want, err := inspector.Nodes(t.Context(), target)
	must(t, err)
	for i := 100; i < len(want); i++ {
		want[i].Provider = "" // which shows that these came from the table
	}
	report, got, err := inspector.Inspect(t.Context(), target)
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" || report.Nodes != 124 || report.NodesReady != 31 {
		t.Errorf("%d of %d are ready: %s (-whole +checked):\n%s", report.NodesReady, report.Nodes, report.NodesProblem, diff)
	}
}
