// Package apiserver simulates a Kubernetes API server: the wire protocol, the store, and faults.
package apiserver

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// Server is one cluster's API server.
type Server struct {
	Name string

	ca          []byte
	url         string
	access      access
	API         API
	Store       *Store
	KubeVersion atomic.Pointer[version.Version]
	faults      *faults
	Webhook     func(Change) error // validates every write by a client

	mu     sync.Mutex // held through a client's write, to keep writes in order
	writes []Write
}

// New starts an API server that serves those kinds, and reports that version of Kubernetes.
func New(host *sim.Host, name, kubernetes string, kinds API) *Server {
	prefix := "/clusters/" + strings.ToLower(rand.Text())
	server := &Server{
		Name:    name,
		url:     "https://" + host.Address + prefix,
		ca:      host.CA,
		access:  access{token: rand.Text()},
		API:     kinds,
		Store:   newStore(),
		faults:  newFaults(),
		Webhook: func(Change) error { return nil },
	}
	server.KubeVersion.Store(version.MustParse(kubernetes))
	server.Store.Ensure(server.NewObject(k8s.KindNamespace, "", metav1.NamespaceSystem))
	host.Mux.Handle(prefix+"/", http.StripPrefix(prefix, http.HandlerFunc(server.serve)))
	return server
}

// NewObject returns an object that has only its type, namespace and name.
func (s *Server) NewObject(kind, namespace, name string) k8s.Object {
	return k8s.Object{TypeMeta: s.API.TypeOf(kind), ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// Endpoint returns the server's URL.
func (s *Server) Endpoint() string { return s.url }

// target is what a path addresses. An empty namespace or name means all of them.
type target struct {
	schema.GroupVersionKind
	namespace, name string
}

func (t target) key() k8s.Key {
	return k8s.Key{Kind: k8s.StoredKind(t.GroupVersionKind), Namespace: t.namespace, Name: t.name}
}

func (t target) notFound() error {
	return apierrors.NewNotFound(k8s.GroupResource(t.GroupVersionKind), t.name)
}

// apiPath captures the group, version, namespace, resource and name.
var apiPath = regexp.MustCompile(`^/(?:api|apis/([^/]+))/([^/]+)(?:(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+)(?:/status)?)?)?$`)

var errNoRoute = statusError(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")

// serve authenticates a request from the network, applies the current fault, and routes it.
func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if !s.access.authenticates(r) {
		writeError(w, apierrors.NewUnauthorized("Unauthorized"))
	} else if err := s.faults.admit(r); err != nil {
		writeError(w, err)
	} else if err := s.route(w, r); err != nil {
		writeError(w, err)
	}
}

func writeError(w http.ResponseWriter, err error) {
	st := statusOf(err)
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
	}
	w.WriteHeader(int(st.Code))
	send(w, st)
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) error {
	switch r.URL.Path {
	case "/version":
		v := s.KubeVersion.Load()
		send(w, apiversion.Info{Major: fmt.Sprint(v.Major()), Minor: fmt.Sprint(v.Minor()), GitVersion: "v" + v.String()})
		return nil
	case "/apis":
		send(w, s.API.groups())
		return nil
	case "/metrics":
		return s.serveMetrics(w, r)
	case ReviewPath:
		return s.serveReview(w, r)
	}

	path := apiPath.FindStringSubmatch(r.URL.Path)
	if path == nil {
		return errNoRoute
	}
	gv, resource := schema.GroupVersion{Group: path[1], Version: path[2]}, path[4]
	served := s.API.resources(gv)
	if resource == "" && len(served.APIResources) > 0 {
		send(w, served)
		return nil
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource })
	if i < 0 {
		return errNoRoute
	}
	t := target{gv.WithKind(served.APIResources[i].Kind), path[3], path[5]}
	if r.Method == http.MethodGet {
		return s.read(w, r, t)
	}
	return s.write(w, r, t)
}

// send writes a line of JSON and flushes it. It reports whether the client is still there.
func send[T any](w http.ResponseWriter, body T) bool {
	_, err := w.Write(append(sim.Encode(body), '\n'))
	return err == nil && http.NewResponseController(w).Flush() == nil
}

func statusError(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}}
}

// Invalid wraps err in a 422 status.
func Invalid(err error) error {
	return statusError(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, err.Error())
}

// statusOf converts an error to a Status. An error that has none of its own is a 400.
func statusOf(err error) metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewBadRequest(err.Error())
	}
	st := known.Status()
	st.APIVersion, st.Kind = "v1", "Status"
	return st
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	refusal := statusError(http.StatusForbidden, metav1.StatusReasonForbidden, `forbidden: User "slipway" cannot get path "/metrics"`)
	if err := s.access.admit(r.Context(), "metrics", refusal); err != nil {
		return err
	}
	text := fmt.Sprintf("# TYPE kubernetes_build_info gauge\nkubernetes_build_info{git_version=\"v%s\"} 1\n", s.KubeVersion.Load())
	schemas := s.Store.List(k8s.KindFlowSchema)
	if slices.ContainsFunc(schemas, func(r *k8s.Record) bool {
		return len(r.ManagedFields) > 0 && r.ManagedFields[0].APIVersion == RemovedAPI
	}) {
		text += `# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="1.32",resource="flowschemas",subresource="",version="v1beta3"} 1
`
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, err := w.Write([]byte(text))
	return err
}

// RemovedAPI is an API version that Kubernetes 1.32 removes. /metrics reports it if a FlowSchema was written with it.
const RemovedAPI = groupFlowControl + "/v1beta3"
