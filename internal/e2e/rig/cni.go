//go:build e2e

package rig

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// runCNI gives the cilium DaemonSet a pod on every Node, which is ready if its Node is, and has it count them.
func (w *workload) runCNI(ctx context.Context, nodes []corev1.Node) error {
	cni, err := w.informers.Apps().V1().DaemonSets().Lister().DaemonSets(metav1.NamespaceSystem).Get("cilium")
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	var all, ready int32
	for _, node := range nodes {
		up := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if err := w.runAgent(ctx, cni, node.Name, up); err != nil {
			return err
		}
		if all++; up {
			ready++
		}
	}
	want := appsv1.DaemonSetStatus{
		ObservedGeneration:     cni.Generation,
		DesiredNumberScheduled: all,
		CurrentNumberScheduled: all,
		UpdatedNumberScheduled: all,
		NumberReady:            ready,
		NumberAvailable:        ready,
		NumberUnavailable:      all - ready,
	}
	if equality.Semantic.DeepEqual(cni.Status, want) {
		return nil
	}
	cni = cni.DeepCopy()
	cni.Status = want
	_, err = w.client.AppsV1().DaemonSets(cni.Namespace).UpdateStatus(ctx, cni, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) {
		return nil // The newer version is on its way, and brings another sync.
	}
	return err
}

func (w *workload) runAgent(ctx context.Context, cni *appsv1.DaemonSet, node string, up bool) error {
	name, ready := cni.Name+"-"+node, corev1.ConditionFalse
	if up {
		ready = corev1.ConditionTrue
	}
	pods := w.client.CoreV1().Pods(cni.Namespace)
	pod, err := w.informers.Core().V1().Pods().Lister().Pods(cni.Namespace).Get(name)
	if err != nil {
		pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: cni.Spec.Template.Labels}, Spec: cni.Spec.Template.Spec}
		pod.Spec.NodeName = node
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cni, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
		if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if len(pod.Status.Conditions) > 0 && pod.Status.Conditions[0].Status == ready {
		return nil
	}
	status := fmt.Appendf(nil, `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q}]}}`, ready)
	_, err = pods.Patch(ctx, name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	return client.IgnoreNotFound(err)
}
