package preflight

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/kube/kubetest"
	"slipway/internal/testkit"
)

func permissions(t *testing.T, reviews http.HandlerFunc) (fleet.Result, error) {
	write := func(verb, name string) Write {
		resource := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "pools"}
		return Write{verb, kube.Query{Resource: resource, Namespace: "prod", Name: name}}
	}
	s := kubetest.Serve(t, nil, kubetest.Handlers{"/apis/authorization.k8s.io/v1/selfsubjectaccessreviews": reviews})
	return Permissions(t.Context(), s.Client, []Write{write("patch", "a"), write("patch", "b"), write("create", "c")})
}

// allowing grants calls on the pools of prod, each given as a verb and a name.
func allowing(calls ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review authorizationv1.SelfSubjectAccessReview
		testkit.Check(json.NewDecoder(r.Body).Decode(&review))
		a := review.Spec.ResourceAttributes
		review.Status.Allowed = a.Group == "example.com" && a.Resource == "pools" && a.Namespace == "prod" && slices.Contains(calls, a.Verb+" "+a.Name)
		testkit.Check(json.NewEncoder(w).Encode(review))
	}
}

func TestPermissionsNameEachMissingRuleOnce(t *testing.T) {
	const pools = `, resource pools, API group "example.com", in namespace prod`
	for _, c := range []struct {
		name    string
		reviews http.HandlerFunc
		want    string
	}{
		{"all are granted", allowing("patch a", "patch b", "create "), "pass: Slipway may make the plan's 3 writes"},
		{"none is", allowing(), "blocker: Slipway lacks 2 RBAC rules *; RBAC rule: verb create" + pools + "; RBAC rule: verb patch" + pools},
		{"a create cannot be granted by name", allowing("patch a", "patch b", "create c"), "blocker: *writes; RBAC rule: verb create" + pools},
		{"it may not ask", kubetest.Fail(http.StatusForbidden), "could-not-check: *verb create, resource selfsubjectaccessreviews*"},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantResults(t, []fleet.Result{testkit.Must(permissions(t, c.reviews))}, fleet.CausePermission, c.want)
		})
	}
}

func TestAnOutageIsNoMissingPermission(t *testing.T) {
	if _, err := permissions(t, kubetest.Fail(http.StatusBadGateway)); fault.CodeOf(err) != fault.Unavailable {
		t.Errorf("got %v", err)
	}
}
