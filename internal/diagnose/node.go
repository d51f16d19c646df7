package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Node says why a Node is not ready. It reports false for one that is ready or does not exist.
func Node(ctx context.Context, c *kube.Client, node string, now time.Time) (fleet.Diagnosis, bool, error) {
	if node == "" { // an empty name would select every Node
		return nothing(nil)
	}
	var current *corev1.Node
	q := kube.Query{Resource: corev1.SchemeGroupVersion.WithResource("nodes"), Name: node}
	if err := kube.Each(ctx, c, q, func(n corev1.Node) { current = &n }); err != nil || current == nil {
		return nothing(err)
	}
	ready := corev1.NodeCondition{Message: "its kubelet has not reported"}
	evidence := []string{"It registered at " + current.CreationTimestamp.UTC().Format(time.RFC3339)}
	for _, each := range current.Status.Conditions {
		if each.Type == corev1.NodeReady {
			ready = each
		}
		if each.Type == corev1.NodeReady || each.Status == corev1.ConditionTrue { // the others are true when something is wrong
			evidence = append(evidence, explained(fmt.Sprintf("%s is %s", each.Type, each.Status), each.Reason, each.Message))
		}
	}
	if ready.Status == corev1.ConditionTrue {
		return nothing(nil)
	}

	// If the pods cannot be read, the condition is still worth showing.
	pods, _ := podsOn(ctx, c, node, kube.Pod.RunsCNI)
	for _, p := range pods {
		if container, fault := failing(p); fault != "" {
			return brokenCNI(ctx, c, p, container, fault)
		}
	}
	return found(fleet.Diagnosis{
		Cause:    fleet.CauseNodeNotReady,
		Summary:  explained("Node "+node+" is not ready", cmp.Or(ready.Message, ready.Reason)),
		Evidence: append(evidence, warnings(ctx, c, "Node", corev1.NamespaceDefault, node)...),
		Command:  fleet.Kubectl("describe", "node", node),
		Alarm:    overdue(cmp.Or(ready.LastTransitionTime.Time, current.CreationTimestamp.Time), now),
	})
}
