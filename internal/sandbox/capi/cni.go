package capisim

import (
	"fmt"

	"slipway/internal/sandbox/k8s"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
)

// cniPods returns the CNI's pods, one on each Node, and warning events for those that fail.
func (c *Cluster) cniPods() (objects []k8s.Manifest) {
	ds := c.Store.Get(c.cni)
	if ds == nil {
		return nil
	}
	container, crash := ds.Spec.Template.Spec.Containers[0], c.failures.cniBroken
	for _, node := range c.Store.List(k8s.KindNode) {
		pod := c.NewPod(ds.Namespace, sim.WithSuffix(ds.Name, node.Name), node.Name, container)
		pod.Labels, pod.OwnerReferences = ds.Spec.Selector.MatchLabels, ds.AsOwner()
		switch {
		case c.failures.cniUnpullable && c.booting[node.Name] != k8s.NodeInfo{}:
			pod.Status.Phase = "Pending"
			objects = append(objects,
				waiting(pod, container, 0, "ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", container.Image)),
				c.newWarning(pod, node, "Failed", fmt.Sprintf("Failed to pull image %q: unexpected status from HEAD request: 429 Too Many Requests", container.Image)))
		case crash && node.Ready():
			crash = false
			where := fmt.Sprintf("%s_%s(%s)", pod.Name, pod.Namespace, pod.UID)
			objects = append(objects,
				waiting(pod, container, 6, "CrashLoopBackOff", "back-off 5m0s restarting failed container="+container.Name+" pod="+where),
				c.newWarning(pod, node, "BackOff", "Back-off restarting failed container "+container.Name+" in pod "+where))
		default:
			pod.Status.Conditions = []k8s.Condition{k8s.NewCondition("Ready", node.Ready(), "", "")}
			objects = append(objects, pod)
		}
	}
	return objects
}

// waiting puts the pod's container in the Waiting state.
func waiting(pod k8s.Manifest, container k8s.Container, restarts int, reason, message string) k8s.Manifest {
	pod.Status.Conditions = []k8s.Condition{k8s.NewCondition("Ready", false, "", "ContainersNotReady")}
	pod.Body = fmt.Sprintf(`{"spec": {"containers": [%s]}, "status": {"containerStatuses": [{
		"name": %q, "image": %q, "ready": false, "restartCount": %d, "state": {"waiting": {"reason": %q, "message": %q}}
	}]}}`, sim.Encode(container), container.Name, container.Image, restarts, reason, message)
	return pod
}

// newWarning makes a kubelet's warning event. It uses the Node's creation time, so that the event does not change between steps.
func (c *Cluster) newWarning(pod k8s.Manifest, node *k8s.Record, reason, message string) k8s.Manifest {
	e := c.NewObject(k8s.KindEvent, pod.Namespace, sim.WithSuffix(pod.Name, reason))
	e.Type, e.Involved = "Warning", &k8s.Reference{APIVersion: "v1", Kind: k8s.KindPod, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	return k8s.Manifest{Object: e, Body: fmt.Sprintf(`{
		"reason": %q, "message": %q, "source": {"component": "kubelet", "host": %q}, "count": 1, "firstTimestamp": %[4]s, "lastTimestamp": %[4]s
	}`, reason, message, node.Name, sim.Encode(node.CreationTimestamp))}
}

// countPods returns what the CNI's status will say once it has caught up with the Nodes.
func (c *Cluster) countPods() kubesim.PodCount {
	pods := kubesim.CountPods(c.Store.List(k8s.KindNode))
	if c.failures.cniBroken {
		pods.Ready = max(0, pods.Ready-1)
	}
	return pods
}

// reportCNI publishes the count taken a step ago, so that the DaemonSet lags behind the Nodes.
func (c *Cluster) reportCNI() {
	if ds := c.Store.Get(c.cni); ds != nil {
		c.writeStatus(c.Store, ds, c.pods.Status(ds.Generation))
	}
	if pods := c.countPods(); pods != c.pods {
		c.pods = pods
		c.requeue()
	}
}
