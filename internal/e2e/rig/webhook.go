//go:build e2e

package rig

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Validator returns why a write is refused. For a creation, before is nil.
type Validator func(before, after *unstructured.Unstructured) error

// Validate serves an admission webhook for the one object of a resource that has the name, until the test ends.
func (r *Rig) Validate(t testing.TB, resource schema.GroupVersionResource, name string, v Validator) {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(v.review))
	t.Cleanup(server.Close)

	hook := &registration.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Webhooks: []registration.ValidatingWebhook{{
			Name:         "validation." + resource.Group,
			ClientConfig: registration.WebhookClientConfig{URL: &server.URL, CABundle: authorityOf(server)},
			Rules: []registration.RuleWithOperations{{
				Operations: []registration.OperationType{registration.Create, registration.Update},
				Rule:       registration.Rule{APIGroups: []string{resource.Group}, APIVersions: []string{resource.Version}, Resources: []string{resource.Resource}},
			}},
			MatchConditions:         []registration.MatchCondition{{Name: "name", Expression: "object.metadata.name == '" + name + "'"}},
			SideEffects:             new(registration.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
	must(t, r.client.Create(t.Context(), hook))
	t.Cleanup(func() { must(t, r.client.Delete(context.Background(), hook)) })
}

func (v Validator) review(w http.ResponseWriter, r *http.Request) {
	var review struct {
		metav1.TypeMeta
		Request struct {
			UID               types.UID
			Object, OldObject *unstructured.Unstructured
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if err := v(review.Request.OldObject, review.Request.Object); err != nil {
		response.Allowed, response.Result = false, &metav1.Status{Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Message: err.Error()}
	}
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response}) // Unanswered, the API server refuses the write.
}
