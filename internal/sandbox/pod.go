package sandbox

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// newPod makes a pod that is running and ready, and has no controller.
func (s *Server) newPod(namespace, name, node string, runs container) manifest {
	pod := s.newObject(kindPod, namespace, name)
	pod.UID, pod.Spec.NodeName = pod.key().uid(), node
	pod.Status = status{Phase: "Running", Conditions: []condition{is("Ready", true, "", "")}}
	return manifest{pod, fmt.Sprintf(`{"spec": {"containers": [%s]}}`, encode(runs))}
}

// newReplica makes the i-th pod of a StatefulSet.
func (s *Server) newReplica(namespace, app string, i int, node string) manifest {
	set := object{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "StatefulSet"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app},
	}
	set.UID = set.key().uid()
	pod := s.newPod(namespace, fmt.Sprintf("%s-%d", app, i), node, container{app, app + ":latest"})
	pod.Labels, pod.OwnerReferences = map[string]string{"app": app}, set.asOwner()
	return pod
}

// AddBarePod adds a running pod that has no controller, and an emptyDir.
func (s *Server) AddBarePod(namespace, name string) {
	runs := container{name, "busybox:1.37"}
	pod := s.newPod(namespace, name, s.schedule(1)[0], runs)
	pod.body = fmt.Sprintf(`{"spec": {"containers": [%s], "volumes": [{"name": "scratch", "emptyDir": {}}]}}`, encode(runs))
	s.put(pod)
}

// schedule returns a Node for each of that many pods: the workers in turn, if there are any.
func (s *Server) schedule(pods int) []string {
	nodes, _ := s.store.list(kindNode)
	isWorker := func(n *record) bool { return !metav1.HasLabel(n.ObjectMeta, labelNodeRole) }
	if slices.ContainsFunc(nodes, isWorker) {
		nodes = slices.DeleteFunc(nodes, func(n *record) bool { return !isWorker(n) })
	}
	names := make([]string, pods)
	for i := 0; i < pods && len(nodes) > 0; i++ {
		names[i] = nodes[i%len(nodes)].Name
	}
	return names
}

// movePods moves the pods whose Node is gone, except those that are evidence. One without a controller is lost.
func (s *Server) movePods(evidence map[key]string) {
	pods, _ := s.store.list(kindPod)
	pods = slices.DeleteFunc(pods, func(p *record) bool {
		return evidence[p.key()] != "" || s.store.get(key{kind: kindNode, name: p.Spec.NodeName}) != nil
	})
	for i, node := range s.schedule(len(pods)) {
		if metav1.GetControllerOf(pods[i]) == nil {
			s.store.remove(pods[i].key())
		} else {
			s.store.merge(pods[i].key(), object{Spec: spec{NodeName: node}})
		}
	}
}
