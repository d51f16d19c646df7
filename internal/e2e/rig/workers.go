//go:build e2e

package rig

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// StopWorker marks a Node of NAME-md-0 as the node lifecycle controller marks one whose kubelet
// has gone silent. It returns the Node's name once Cluster API has counted it out.
func (c *Cluster) StopWorker(t testing.TB) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	nodes := c.workload.client.CoreV1().Nodes()
	workers, err := nodes.List(ctx, metav1.ListOptions{LabelSelector: "!" + controlPlaneRole})
	must(t, err)
	dead := workers.Items[0]
	for i, was := range dead.Status.Conditions {
		dead.Status.Conditions[i] = corev1.NodeCondition{
			Type: was.Type, Status: corev1.ConditionUnknown, Reason: "NodeStatusUnknown", Message: "Kubelet stopped posting node status.",
			LastHeartbeatTime: was.LastHeartbeatTime, LastTransitionTime: metav1.Now(),
		}
	}
	dead.ResourceVersion = "" // Cluster API may annotate it meanwhile
	_, err = nodes.UpdateStatus(ctx, &dead, metav1.UpdateOptions{})
	must(t, err)
	must(t, wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		s, _, err := c.status(ctx, machineDeployments, c.spec.Name+"-md-0")
		return s.ReadyReplicas < s.Replicas, err
	}))
	return dead.Name
}

// Scale sets the replicas of NAME-md-0 through the subresource that Cluster Autoscaler uses.
func (c *Cluster) Scale(ctx context.Context, replicas int) error {
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
	_, err := c.objects(machineDeployments).Patch(ctx, c.spec.Name+"-md-0", types.MergePatchType, patch, metav1.PatchOptions{}, "scale")
	return err
}
