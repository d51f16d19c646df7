package apiserver

import (
	"net/http"
	"net/http/httptest"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// controllerAgent is the user agent of the simulated controllers. Their requests skip faults, and are not among Writes.
const controllerAgent = "anywhere-simulator"

// Put creates or replaces an object that no simulated controller acts on. The body is JSON.
func (s *Server) Put(kind, namespace, name, body string) {
	s.Recreate(k8s.Manifest{Object: s.NewObject(kind, namespace, name), Body: body})
}

// Edit applies a merge patch as someone else would, such as Flux or kubectl: the write is not
// among Writes, and panics if a webhook refuses it. Here and in Get and Delete, the kind
// "EKSAnywhereCluster" means EKS Anywhere's Cluster.
func (s *Server) Edit(kind, namespace, name, mergePatch string) {
	typ := s.API.TypeOf(kind)
	sim.Must(s.apply(target{typ.GroupVersionKind(), namespace, name}, "patch", controllerAgent, false, func(r *k8s.Record) ([]byte, error) {
		return jsonpatch.MergePatch(r.Raw, []byte(mergePatch))
	}))
}

// Get returns nil if there is no such object.
func (s *Server) Get(kind, namespace, name string) *unstructured.Unstructured {
	return s.Store.Get(k8s.Key{Kind: kind, Namespace: namespace, Name: name}).Unstructured()
}

// Delete removes an object as someone else would.
func (s *Server) Delete(kind, namespace, name string) {
	s.Store.Remove(k8s.Key{Kind: kind, Namespace: namespace, Name: name})
}

// Recreate deletes each object if it exists, and creates it again.
func (s *Server) Recreate(manifests ...k8s.Manifest) {
	for _, m := range manifests {
		if m.Namespace != "" {
			s.Store.Ensure(s.NewObject(k8s.KindNamespace, "", m.Namespace))
		}
		s.Store.Remove(m.Key())
		s.Store.Set(m.Key(), m.Encode())
	}
}

// inProcess passes a controller's requests straight to a server. It skips faults, and keeps no connection, so an idle cluster needs no goroutine.
type inProcess struct{ server *Server }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	if err := p.server.route(w, r); err != nil {
		writeError(w, err)
	}
	return w.Result(), nil
}

func fromController(r *http.Request) bool { return r.UserAgent() == controllerAgent }

// ControllerClient returns a client for a simulated controller.
func (s *Server) ControllerClient() dynamic.Interface {
	return sim.Must(dynamic.NewForConfig(&rest.Config{Host: "http://sandbox.invalid", Transport: inProcess{s}, UserAgent: controllerAgent, QPS: -1}))
}
