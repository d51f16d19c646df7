package sandbox

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AddBudget adds or replaces a disruption budget and its running pods, which have one controller
// and the label app=NAME. It holds up no drain, whatever it allows: BlockDrain does that.
func (s *Server) AddBudget(namespace, name string, pods, minAvailable int) {
	earlier, _ := s.store.list(kindPod)
	for _, pod := range earlier {
		if pod.Namespace == namespace && pod.Labels["app"] == name {
			s.store.remove(pod.key())
		}
	}
	s.put(s.newBudget(namespace, name, s.schedule(pods), minAvailable)...)
}

// RemoveBudget removes a budget and leaves its pods.
func (s *Server) RemoveBudget(namespace, name string) {
	s.store.remove(key{kindBudget, namespace, name})
}

// newBudget makes a pod on each of the Nodes, and the budget that covers them.
func (s *Server) newBudget(namespace, name string, nodes []string, minAvailable int) (all []manifest) {
	for i, node := range nodes {
		all = append(all, s.newReplica(namespace, name, i, node))
	}
	allowed := max(0, len(nodes)-minAvailable)
	budget := s.newObject(kindBudget, namespace, name)
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	budget.Status = status{ObservedGeneration: 1, Conditions: []condition{is("DisruptionAllowed", allowed > 0, "SufficientPods", "InsufficientPods")}}
	return append(all, manifest{budget, fmt.Sprintf(`{
		"spec": {"minAvailable": %[1]d},
		"status": {"desiredHealthy": %[1]d, "expectedPods": %[2]d, "currentHealthy": %[2]d, "disruptionsAllowed": %[3]d}
	}`, minAvailable, len(nodes), allowed)})
}

// AddDeadWebhook adds a validating webhook that fails closed, and whose Service has no ready
// endpoint. The Service and its namespace are named after the part of name before any dot.
func (s *Server) AddDeadWebhook(name string) {
	service, _, _ := strings.Cut(name, ".")
	slice := s.newObject(kindEndpointSlice, service, withSuffix(service, ""))
	slice.Labels = map[string]string{"kubernetes.io/service-name": service}
	s.put(
		manifest{s.newObject(kindService, service, service), `{"spec": {"type": "ClusterIP", "ports": [{"port": 443, "targetPort": 8443}]}}`},
		manifest{slice, `{"addressType": "IPv4", "ports": [{"port": 8443}], "endpoints": [{"addresses": ["192.0.2.17"], "conditions": {"ready": false}}]}`},
		manifest{s.newObject(kindValidatingWebhook, "", name), fmt.Sprintf(`{"webhooks": [{
			"name": "validate.%[1]s.example.com", "failurePolicy": "Fail", "sideEffects": "None", "admissionReviewVersions": ["v1"],
			"clientConfig": {"service": {"namespace": %[1]q, "name": %[1]q, "port": 443}},
			"rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
		}]}`, service)},
	)
}

const removedAPI = groupFlowControl + "/v1beta3"

// UseRemovedAPI has a client write a FlowSchema through v1beta3, which Kubernetes 1.32 removes.
func (s *Server) UseRemovedAPI(manager string) {
	schema := s.newObject(kindFlowSchema, "", manager)
	schema.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: removedAPI, Time: new(metav1.Now()),
	}}
	s.put(manifest{schema, `{"spec": {"priorityLevelConfiguration": {"name": "workload-low"}}}`})
}

func (s *Server) metrics(w http.ResponseWriter, r *http.Request) error {
	refusal := failure(http.StatusForbidden, metav1.StatusReasonForbidden, `forbidden: User "slipway" cannot get path "/metrics"`)
	if err := s.access.admit(r.Context(), "metrics", refusal); err != nil {
		return err
	}
	text := fmt.Sprintf("# TYPE kubernetes_build_info gauge\nkubernetes_build_info{git_version=\"v%s\"} 1\n", s.version.Load())
	schemas, _ := s.store.list(kindFlowSchema)
	if slices.ContainsFunc(schemas, func(r *record) bool { return len(r.ManagedFields) > 0 && r.ManagedFields[0].APIVersion == removedAPI }) {
		text += `# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="1.32",resource="flowschemas",subresource="",version="v1beta3"} 1
`
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, err := w.Write([]byte(text))
	return err
}
