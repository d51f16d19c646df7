//go:build e2e

package e2e

import (
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"slipway/internal/e2e/rig"
	"slipway/internal/testkit"
)

// shop is a careless tenant of a workload cluster, with one bare pod, shop/web-0.
type shop struct {
	t      *testing.T
	client client.Client
	pod    *corev1.Pod
}

// openShop runs the pod on the cluster's first worker.
func openShop(t *testing.T, cluster *rig.Cluster) shop {
	t.Helper()
	s := shop{t: t, client: testkit.Must(client.New(cluster.Workload, client.Options{}))}
	worker := awaitMachine(t, cluster, "a worker", func(e rig.Event) bool { return e.Group == "md-0" })
	s.pod = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-0", Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{NodeName: worker.Name, Containers: []corev1.Container{{Name: "web", Image: "web"}}},
	}
	must(t, s.client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.pod.Namespace}}))
	must(t, s.client.Create(t.Context(), s.pod))
	s.pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	must(t, s.client.Status().Update(t.Context(), s.pod))
	return s
}

// addBudget creates the PDB shop/web, which needs the one pod, and waits until the disruption controller has counted the pod.
func (s shop) addBudget() client.Object {
	s.t.Helper()
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.pod.Namespace, Name: "web"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: s.pod.Labels}},
	}
	must(s.t, s.client.Create(s.t.Context(), budget))
	await(s.t, "the budget's status", func() bool {
		must(s.t, s.client.Get(s.t.Context(), client.ObjectKeyFromObject(budget), budget))
		return budget.Status.CurrentHealthy == 1
	})
	return budget
}

// addDeadWebhook registers a webhook that has no Service. It matches a kind that does not exist, so it is never called.
func (s shop) addDeadWebhook() client.Object {
	s.t.Helper()
	config := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "policy"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:                    "widgets.example.com",
			AdmissionReviewVersions: []string{"v1"},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			ClientConfig:            admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: s.pod.Namespace, Name: "policy"}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{"example.com"}, APIVersions: []string{"v1"}, Resources: []string{"widgets"}},
			}},
		}},
	}
	must(s.t, s.client.Create(s.t.Context(), config))
	return config
}

func (s shop) remove(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		must(s.t, s.client.Delete(s.t.Context(), object))
	}
}
