package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// access says who may use a server, and what they cannot read.
type access struct {
	mu                 sync.Mutex
	token              string
	eks                *eksLogin // nil if it takes no EKS token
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

// Stall replaces the set of resources whose reads hang until the client goes.
func (s *Server) Stall(resources ...string) {
	s.access.locked(func() { s.access.stalled = slices.Clone(resources) })
}

// RotateToken makes the server refuse its old token. Kubeconfig gives the new one.
func (s *Server) RotateToken() { s.access.locked(func() { s.access.token = rand.Text() }) }

// ExpireAt rotates to a token that is shaped as a JWT and claims to expire then.
// The server goes on taking it, so that a test can see how an expired one is reported.
func (s *Server) ExpireAt(t time.Time) {
	part := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":"system:serviceaccount:kube-system:slipway","exp":%d}`, t.Unix())
	token := part([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + part(claims) + "." + part([]byte(rand.Text()))
	s.access.locked(func() { s.access.token = token })
}

// Kubeconfig returns a kubeconfig with one context, and the authority and token inline.
func (s *Server) Kubeconfig() []byte {
	s.access.mu.Lock()
	defer s.access.mu.Unlock()
	return s.kubeconfig(s.Name, "token: "+s.access.token)
}

func (s *Server) kubeconfig(name, user string) []byte {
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
`, name, s.url, base64.StdEncoding.EncodeToString(s.sandbox.ca), user)
}

func (a *access) authenticates(r *http.Request) bool {
	token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	a.mu.Lock()
	defer a.mu.Unlock()
	return bearer && (token == a.token || a.eks != nil && a.eks.accepts(r.Context(), token))
}

func (a *access) forbids(resource string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Contains(a.forbidden, resource)
}

// admitRead returns the error, if any, that a read gets instead of being served.
func (a *access) admitRead(ctx context.Context, verb string, t target) error {
	resource, scope := groupResource(t.GroupVersionKind), "at the cluster scope"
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
