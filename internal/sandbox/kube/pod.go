package kubesim

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/apiserver"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// NewPod makes a pod that is running and ready, and has no controller.
func (s *Server) NewPod(namespace, name, node string, container k8s.Container) k8s.Manifest {
	pod := s.NewObject(k8s.KindPod, namespace, name)
	pod.UID, pod.Spec.NodeName = pod.Key().UID(), node
	pod.Status = k8s.Status{Phase: "Running", Conditions: []k8s.Condition{k8s.NewCondition("Ready", true, "", "")}}
	return k8s.Manifest{Object: pod, Body: fmt.Sprintf(`{"spec": {"containers": [%s]}}`, sim.Encode(container))}
}

// NewStatefulPod makes the i-th pod of a StatefulSet.
func (s *Server) NewStatefulPod(namespace, app string, i int, node string) k8s.Manifest {
	set := k8s.Object{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "StatefulSet"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app},
	}
	set.UID = set.Key().UID()
	pod := s.NewPod(namespace, fmt.Sprintf("%s-%d", app, i), node, k8s.Container{Name: app, Image: app + ":latest"})
	pod.Labels, pod.OwnerReferences = map[string]string{"app": app}, set.AsOwner()
	return pod
}

// AddBarePod adds a running pod that has no controller, and an emptyDir.
func (s *Server) AddBarePod(namespace, name string) {
	container := k8s.Container{Name: name, Image: "busybox:1.37"}
	pod := s.NewPod(namespace, name, s.schedule(1)[0], container)
	pod.Body = fmt.Sprintf(`{"spec": {"containers": [%s], "volumes": [{"name": "scratch", "emptyDir": {}}]}}`, sim.Encode(container))
	s.Recreate(pod)
}

// schedule picks a Node for each of that many pods, round robin, among the workers if there are any.
func (s *Server) schedule(pods int) []string {
	nodes := s.Store.List(k8s.KindNode)
	isWorker := func(n *k8s.Record) bool { return !metav1.HasLabel(n.ObjectMeta, labelNodeRole) }
	if slices.ContainsFunc(nodes, isWorker) {
		nodes = sim.Filter(nodes, isWorker)
	}
	names := make([]string, pods)
	for i := 0; i < pods && len(nodes) > 0; i++ {
		names[i] = nodes[i%len(nodes)].Name
	}
	return names
}

// MovePods reschedules the pods whose Node is gone, except those in skip. A pod without a controller is deleted.
func (s *Server) MovePods(skip map[k8s.Key]string) {
	pods := slices.DeleteFunc(s.Store.List(k8s.KindPod), func(p *k8s.Record) bool {
		return skip[p.Key()] != "" || s.Store.Get(k8s.NodeKey(p.Spec.NodeName)) != nil
	})
	for i, node := range s.schedule(len(pods)) {
		if metav1.GetControllerOf(pods[i]) == nil {
			s.Store.Remove(pods[i].Key())
		} else {
			s.Store.Merge(pods[i].Key(), k8s.Object{Spec: k8s.Spec{NodeName: node}})
		}
	}
}

// AddBudget adds or replaces a PodDisruptionBudget and its running pods, which have one controller and the label app=NAME.
// It never blocks a simulated drain: use BlockDrain for that.
func (s *Server) AddBudget(namespace, name string, pods, minAvailable int) {
	for _, pod := range s.Store.List(k8s.KindPod) {
		if pod.Namespace == namespace && pod.Labels["app"] == name {
			s.Store.Remove(pod.Key())
		}
	}
	s.Recreate(s.NewBudget(namespace, name, s.schedule(pods), minAvailable)...)
}

// RemoveBudget removes a PDB and leaves its pods.
func (s *Server) RemoveBudget(namespace, name string) { s.Delete(k8s.KindPDB, namespace, name) }

// NewBudget makes a pod on each of the Nodes, and the PDB that covers them.
func (s *Server) NewBudget(namespace, name string, nodes []string, minAvailable int) (all []k8s.Manifest) {
	for i, node := range nodes {
		all = append(all, s.NewStatefulPod(namespace, name, i, node))
	}
	allowed := max(0, len(nodes)-minAvailable)
	budget := s.NewObject(k8s.KindPDB, namespace, name)
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	budget.Status = k8s.Status{ObservedGeneration: 1, Conditions: []k8s.Condition{k8s.NewCondition("DisruptionAllowed", allowed > 0, "SufficientPods", "InsufficientPods")}}
	return append(all, k8s.Manifest{Object: budget, Body: fmt.Sprintf(`{
		"spec": {"minAvailable": %[1]d},
		"status": {"desiredHealthy": %[1]d, "expectedPods": %[2]d, "currentHealthy": %[2]d, "disruptionsAllowed": %[3]d}
	}`, minAvailable, len(nodes), allowed)})
}

// AddDeadWebhook adds a validating webhook that fails closed, and whose Service has no ready
// endpoint. The Service and its namespace are named after the part of name before any dot.
func (s *Server) AddDeadWebhook(name string) {
	service, _, _ := strings.Cut(name, ".")
	slice := s.NewObject(k8s.KindEndpointSlice, service, sim.WithSuffix(service, ""))
	slice.Labels = map[string]string{"kubernetes.io/service-name": service}
	s.Recreate(
		k8s.Manifest{Object: s.NewObject(k8s.KindService, service, service), Body: `{"spec": {"type": "ClusterIP", "ports": [{"port": 443, "targetPort": 8443}]}}`},
		k8s.Manifest{Object: slice, Body: `{"addressType": "IPv4", "ports": [{"port": 8443}], "endpoints": [{"addresses": ["192.0.2.17"], "conditions": {"ready": false}}]}`},
		k8s.Manifest{Object: s.NewObject(k8s.KindValidatingWebhook, "", name), Body: fmt.Sprintf(`{"webhooks": [{
			"name": "validate.%[1]s.example.com", "failurePolicy": "Fail", "sideEffects": "None", "admissionReviewVersions": ["v1"],
			"clientConfig": {"service": {"namespace": %[1]q, "name": %[1]q, "port": 443}},
			"rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
		}]}`, service)},
	)
}

// UseRemovedAPI writes a FlowSchema as that field manager through v1beta3, which Kubernetes 1.32 removes.
func (s *Server) UseRemovedAPI(manager string) {
	schema := s.NewObject(k8s.KindFlowSchema, "", manager)
	schema.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: apiserver.RemovedAPI, Time: new(metav1.Now()),
	}}
	s.Recreate(k8s.Manifest{Object: schema, Body: `{"spec": {"priorityLevelConfiguration": {"name": "workload-low"}}}`})
}
