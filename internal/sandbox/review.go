package sandbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const reviewPath = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"

var reviewKind = schema.GroupVersionKind{Group: "authorization.k8s.io", Version: "v1", Kind: "SelfSubjectAccessReview"}

type accessReview struct {
	metav1.TypeMeta

	Spec struct {
		Resource    attributes `json:"resourceAttributes,omitzero"`
		NonResource attributes `json:"nonResourceAttributes,omitzero"`
	} `json:"spec"`
	Status struct {
		Allowed bool `json:"allowed"`
	} `json:"status"`
}

type attributes struct {
	Verb     string `json:"verb"`
	Resource string `json:"resource,omitzero"`
	Path     string `json:"path,omitzero"`
}

// review tells a client whether it may do something. It is a POST, but stores nothing.
func (s *Server) review(w http.ResponseWriter, r *http.Request) error {
	if err := s.access.admitRead(r.Context(), "create", target{GroupVersionKind: reviewKind}); err != nil {
		return err
	}
	var review accessReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		return err
	}
	asked := cmp.Or(review.Spec.Resource, review.Spec.NonResource)
	fault, _ := s.faults.current()
	review.APIVersion, review.Kind = reviewKind.ToAPIVersionAndKind()
	review.Status.Allowed = !s.access.forbids(cmp.Or(asked.Resource, strings.TrimPrefix(asked.Path, "/"))) &&
		(fault != ReadOnly || slices.Contains([]string{"get", "list", "watch"}, asked.Verb))
	w.WriteHeader(http.StatusCreated)
	send(w, review)
	return nil
}
