package sandbox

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
)

// Server is one cluster's API server.
type Server struct {
	Name string

	sandbox *Sandbox
	url     string
	access  access
	api     api
	store   *store
	version atomic.Pointer[version.Version]
	faults  *faults
	admit   func(change) error // the admission webhooks

	mu     sync.Mutex // held through a client's write, to keep writes in order
	writes []Write
}

func (s *Sandbox) newServer(name, kubernetes string, kinds api) *Server {
	prefix := "/clusters/" + strings.ToLower(rand.Text())
	server := &Server{
		Name:    name,
		url:     "https://" + s.address + prefix,
		sandbox: s,
		access:  access{token: rand.Text()},
		api:     kinds,
		store:   newStore(),
		faults:  newFaults(),
		admit:   func(change) error { return nil },
	}
	server.version.Store(version.MustParse(kubernetes))
	server.store.ensure(server.newObject(kindNamespace, "", metav1.NamespaceSystem))
	s.mux.Handle(prefix+"/", http.StripPrefix(prefix, http.HandlerFunc(server.serve)))
	return server
}

func (s *Server) newObject(kind, namespace, name string) object {
	return object{TypeMeta: s.api.typeOf(kind), ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// Endpoint returns the server's URL.
func (s *Server) Endpoint() string { return s.url }

// target is what a path addresses. An empty namespace or name means all of them.
type target struct {
	schema.GroupVersionKind
	namespace, name string
}

func (t target) key() key { return key{storedKind(t.GroupVersionKind), t.namespace, t.name} }

func (t target) notFound() error {
	return apierrors.NewNotFound(groupResource(t.GroupVersionKind), t.name)
}

// apiPath captures the group, version, namespace, resource and name.
var apiPath = regexp.MustCompile(`^/(?:api|apis/([^/]+))/([^/]+)(?:(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+)(?:/status)?)?)?$`)

var errNoRoute = failure(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")

// serve answers a client on the network, which must sign in and meets the server's faults.
func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if !s.access.authenticates(r) {
		refuse(w, apierrors.NewUnauthorized("Unauthorized"))
	} else if err := s.faults.admit(r); err != nil {
		refuse(w, err)
	} else if err := s.route(w, r); err != nil {
		refuse(w, err)
	}
}

func refuse(w http.ResponseWriter, err error) {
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
		v := s.version.Load()
		send(w, apiversion.Info{Major: fmt.Sprint(v.Major()), Minor: fmt.Sprint(v.Minor()), GitVersion: "v" + v.String()})
		return nil
	case "/apis":
		send(w, s.api.groups())
		return nil
	case "/metrics":
		return s.metrics(w, r)
	case reviewPath:
		return s.review(w, r)
	}

	path := apiPath.FindStringSubmatch(r.URL.Path)
	if path == nil {
		return errNoRoute
	}
	gv, resource := schema.GroupVersion{Group: path[1], Version: path[2]}, path[4]
	served := s.api.resources(gv)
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
	_, err := w.Write(append(encode(body), '\n'))
	return err == nil && http.NewResponseController(w).Flush() == nil
}

func failure(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}}
}

func invalid(err error) error {
	return failure(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, err.Error())
}

// statusOf blames the request for any error that carries no status of its own.
func statusOf(err error) metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewBadRequest(err.Error())
	}
	st := known.Status()
	st.APIVersion, st.Kind = "v1", "Status"
	return st
}
