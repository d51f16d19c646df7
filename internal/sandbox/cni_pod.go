package sandbox

import "fmt"

// cniEvidence returns the CNI's pods, one on each Node, and the events of those in trouble.
func (c *Cluster) cniEvidence() (evidence []manifest) {
	ds := c.store.get(c.cni)
	if ds == nil {
		return nil
	}
	runs, crash := ds.Spec.Template.Spec.Containers[0], c.trouble.cniBroken
	nodes, _ := c.store.list(kindNode)
	for _, node := range nodes {
		pod := c.newPod(ds.Namespace, withSuffix(ds.Name, node.Name), node.Name, runs)
		pod.Labels, pod.OwnerReferences = ds.Spec.Selector.MatchLabels, ds.asOwner()
		switch {
		case c.trouble.cniUnpullable && c.booting[node.Name] != "":
			pod.Status.Phase = "Pending"
			evidence = append(evidence,
				waiting(pod, runs, 0, "ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", runs.Image)),
				c.newWarning(pod, node, "Failed", fmt.Sprintf("Failed to pull image %q: unexpected status from HEAD request: 429 Too Many Requests", runs.Image)))
		case crash && node.Status.holds("Ready"):
			crash = false
			where := fmt.Sprintf("%s_%s(%s)", pod.Name, pod.Namespace, pod.UID)
			evidence = append(evidence,
				waiting(pod, runs, 6, "CrashLoopBackOff", "back-off 5m0s restarting failed container="+runs.Name+" pod="+where),
				c.newWarning(pod, node, "BackOff", "Back-off restarting failed container "+runs.Name+" in pod "+where))
		default:
			pod.Status.Conditions = []condition{is("Ready", node.Status.holds("Ready"), "", "")}
			evidence = append(evidence, pod)
		}
	}
	return evidence
}

// waiting returns the pod as it is while its container does not run.
func waiting(pod manifest, runs container, restarts int, reason, message string) manifest {
	pod.Status.Conditions = []condition{is("Ready", false, "", "ContainersNotReady")}
	pod.body = fmt.Sprintf(`{"spec": {"containers": [%s]}, "status": {"containerStatuses": [{
		"name": %q, "image": %q, "ready": false, "restartCount": %d, "state": {"waiting": {"reason": %q, "message": %q}}
	}]}}`, encode(runs), runs.Name, runs.Image, restarts, reason, message)
	return pod
}

// newWarning makes an event from a Node's kubelet. It has the Node's age, so that it stays the same from step to step.
func (s *Server) newWarning(pod manifest, node *record, reason, message string) manifest {
	e := s.newObject(kindEvent, pod.Namespace, withSuffix(pod.Name, reason))
	e.Type, e.Involved = "Warning", &reference{APIVersion: "v1", Kind: kindPod, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	return manifest{e, fmt.Sprintf(`{
		"reason": %q, "message": %q, "source": {"component": "kubelet", "host": %q}, "count": 1, "firstTimestamp": %[4]s, "lastTimestamp": %[4]s
	}`, reason, message, node.Name, encode(node.CreationTimestamp))}
}
