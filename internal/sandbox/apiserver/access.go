package apiserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	authorizationv1 "k8s.io/api/authorization/v1"

	"slipway/internal/sandbox/k8s"
)

// access holds a server's authentication and authorization settings.
type access struct {
	mu                 sync.Mutex
	token              string
	otherToken         func(context.Context, string) bool // nil if only token signs in
	forbidden, stalled []string
}

func (a *access) locked(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}

// Forbid replaces the set of resources, such as "deployments" or "metrics", whose reads get a 403.
// An access review denies every verb on them.
func (s *Server) Forbid(resources ...string) {
	s.access.locked(func() { s.access.forbidden = slices.Clone(resources) })
}

// Stall replaces the set of resources whose reads hang until the client disconnects.
func (s *Server) Stall(resources ...string) {
	s.access.locked(func() { s.access.stalled = slices.Clone(resources) })
}

// RotateToken makes the server refuse its old token. Kubeconfig gives the new one.
func (s *Server) RotateToken() { s.access.locked(func() { s.access.token = rand.Text() }) }

// AcceptTokens makes the server also accept any token that valid accepts, as a token webhook does.
func (s *Server) AcceptTokens(valid func(ctx context.Context, token string) bool) {
	s.access.locked(func() { s.access.otherToken = valid })
}

// ExpireAt rotates to a JWT-shaped token that expires at t.
// The server still accepts it afterwards, so that a test can see how an expired token is reported.
func (s *Server) ExpireAt(t time.Time) {
	part := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":"system:serviceaccount:kube-system:slipway","exp":%d}`, t.Unix())
	token := part([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + part(claims) + "." + part([]byte(rand.Text()))
	s.access.locked(func() { s.access.token = token })
}

// Kubeconfig returns a kubeconfig with one context, and the CA and token inline.
func (s *Server) Kubeconfig() []byte {
	s.access.mu.Lock()
	defer s.access.mu.Unlock()
	return s.KubeconfigFor(s.Name, "token: "+s.access.token)
}

// KubeconfigFor returns a kubeconfig whose context has that name, and whose user is the given YAML.
func (s *Server) KubeconfigFor(name, user string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: %[1]q
contexts:
- name: %[1]q
  context:
    cluster: %[1]q
    user: %[1]q
clusters:
- name: %[1]q
  cluster:
    server: %[2]s
    certificate-authority-data: %[3]s
users:
- name: %[1]q
  user:
    %[4]s
`, name, s.url, base64.StdEncoding.EncodeToString(s.ca), user)
}

func (a *access) authenticates(r *http.Request) bool {
	token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	a.mu.Lock()
	defer a.mu.Unlock()
	return bearer && (token == a.token || a.otherToken != nil && a.otherToken(r.Context(), token))
}

func (a *access) forbids(resource string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Contains(a.forbidden, resource)
}

// admitRead returns the error, if any, that a read gets instead of being served.
func (a *access) admitRead(ctx context.Context, verb string, t target) error {
	resource, scope := k8s.GroupResource(t.GroupVersionKind), "at the cluster scope"
	if t.namespace != "" {
		scope = fmt.Sprintf("in the namespace %q", t.namespace)
	}
	return a.admit(ctx, resource.Resource, apierrors.NewForbidden(resource, t.name,
		fmt.Errorf("User %q cannot %s resource %q in API group %q %s", "slipway", verb, resource.Resource, resource.Group, scope))) //nolint:staticcheck // Kubernetes's own words
}

func (a *access) admit(ctx context.Context, resource string, refusal error) error {
	a.mu.Lock()
	stalled := slices.Contains(a.stalled, resource)
	a.mu.Unlock()
	switch {
	case a.forbids(resource):
		return refusal
	case stalled:
		<-ctx.Done()
		return ctx.Err()
	}
	return nil
}

// ReviewPath is where a client posts a SelfSubjectAccessReview.
const ReviewPath = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"

var reviewKind = authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview")

// serveReview tells a client whether it may do something. It is a POST, but stores nothing.
func (s *Server) serveReview(w http.ResponseWriter, r *http.Request) error {
	if err := s.access.admitRead(r.Context(), "create", target{GroupVersionKind: reviewKind}); err != nil {
		return err
	}
	var review authorizationv1.SelfSubjectAccessReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		return err
	}
	asked := review.Spec.ResourceAttributes
	if path := cmp.Or(review.Spec.NonResourceAttributes, &authorizationv1.NonResourceAttributes{}); asked == nil {
		asked = &authorizationv1.ResourceAttributes{Verb: path.Verb, Resource: strings.TrimPrefix(path.Path, "/")}
	}
	fault, _ := s.faults.current()
	review.APIVersion, review.Kind = reviewKind.ToAPIVersionAndKind()
	review.Status.Allowed = !s.access.forbids(asked.Resource) && (fault != ReadOnly || slices.Contains([]string{"get", "list", "watch"}, asked.Verb))
	w.WriteHeader(http.StatusCreated)
	send(w, review)
	return nil
}
