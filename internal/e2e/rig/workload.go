//go:build e2e

package rig

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// workload does, inside a workload cluster, the little that a roll needs of
// the kubelets and of kube-controller-manager.
type workload struct {
	client    kubernetes.Interface
	informers informers.SharedInformerFactory
}

// newWorkload tells handler of every change that calls for a sync.
func newWorkload(config *rest.Config, handler cache.ResourceEventHandler) (*workload, error) {
	c, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	w := &workload{client: c, informers: informers.NewSharedInformerFactory(c, 0)}
	for _, informer := range []cache.SharedIndexInformer{
		w.informers.Core().V1().Nodes().Informer(),
		w.informers.Core().V1().Pods().Informer(),
		w.informers.Apps().V1().DaemonSets().Informer(),
	} {
		if _, err := informer.AddEventHandler(handler); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// join registers a Ready Node and, on the control plane, its static pods.
func (w *workload) join(ctx context.Context, n node) error {
	if _, err := w.client.CoreV1().Nodes().Create(ctx, n.object(), metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	pods := w.client.CoreV1().Pods(metav1.NamespaceSystem)
	running := []byte(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`)
	for _, pod := range n.staticPods() {
		if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		if _, err := pods.Patch(ctx, pod.Name, types.MergePatchType, running, metav1.PatchOptions{}, "status"); err != nil {
			return err
		}
	}
	return nil
}

func (w *workload) sync(ctx context.Context) error {
	// Not from the cache: a Node that has just joined must not look gone.
	nodes, err := w.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	return errors.Join(w.reapPods(ctx, nodes.Items), w.runCNI(ctx, nodes.Items))
}

// reapPods removes the pods that were evicted or have lost their Node.
func (w *workload) reapPods(ctx context.Context, nodes []corev1.Node) error {
	exists := make(map[string]bool, len(nodes))
	for _, n := range nodes {
		exists[n.Name] = true
	}
	pods, err := w.informers.Core().V1().Pods().Lister().List(labels.Everything())
	if err != nil {
		return err
	}
	for _, pod := range pods {
		orphaned := pod.Spec.NodeName != "" && !exists[pod.Spec.NodeName]
		if !orphaned && pod.DeletionTimestamp == nil {
			continue
		}
		err := w.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
