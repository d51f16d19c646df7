// Package kubetest is a stand-in API server that lists whatever a test wrote, however odd or stale.
package kubetest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/testkit"
)

// Objects holds objects as YAML, by the name of their resource.
type Objects map[string][]string

// Handlers answer in place of a list, by a request's whole path or its last word.
type Handlers map[string]http.HandlerFunc

// Server is a running stand-in.
type Server struct {
	Client *kube.Client

	mu    sync.Mutex
	paths []string
}

// Serve starts a server on loopback, which stops with the test.
func Serve(t testing.TB, objects Objects, handlers Handlers) *Server {
	t.Helper()
	s := &Server{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.paths = append(s.paths, r.URL.Path)
		s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		for _, key := range []string{r.URL.Path, path.Base(r.URL.Path)} {
			if handle, ok := handlers[key]; ok {
				handle(w, r)
				return
			}
		}
		if r.Method != http.MethodGet {
			t.Errorf("the client sent %s %s", r.Method, r.URL)
		}
		list(w, r, objects[path.Base(r.URL.Path)])
	}))
	t.Cleanup(server.Close)
	s.Client = testkit.Must(kube.Connect(fleet.Target{Kubeconfig: fmt.Appendf(nil, `{
		clusters: [{name: c, cluster: {server: %q}}], users: [{name: u, user: {token: t}}],
		contexts: [{name: x, context: {cluster: c, user: u}}]}`, server.URL)}))
	return s
}

// Calls returns the paths that were asked for, and that contain the text.
func (s *Server) Calls(text string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.paths), func(p string) bool { return !strings.Contains(p, text) })
}

// Fail answers as an API server does when it refuses.
func Fail(code int32) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(int(code))
		_ = json.NewEncoder(w).Encode(metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
			Status:   metav1.StatusFailure, Code: code, Message: http.StatusText(int(code)),
		})
	}
}

// Text answers with a fixed body.
func Text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func list(w http.ResponseWriter, r *http.Request, objects []string) {
	byLabel := testkit.Must(labels.Parse(r.FormValue("labelSelector")))
	byField := testkit.Must(fields.ParseSelector(r.FormValue("fieldSelector")))
	_, scope, scoped := strings.Cut(r.URL.Path, "/namespaces/")
	items := []map[string]any{}
	for _, text := range objects {
		var o unstructured.Unstructured
		testkit.Check(yaml.Unmarshal([]byte(text), &o.Object))
		values := fields.Set{}
		for _, term := range byField.Requirements() {
			values[term.Field], _, _ = unstructured.NestedString(o.Object, strings.Split(term.Field, ".")...)
		}
		if (!scoped || path.Dir(scope) == o.GetNamespace()) && byLabel.Matches(labels.Set(o.GetLabels())) && byField.Matches(values) {
			items = append(items, o.Object)
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": "v1", "kind": "ObjectList", "items": items})
}
