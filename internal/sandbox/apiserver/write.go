package apiserver

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

var errModified = errors.New("the object has been modified; please apply your changes to the latest version and try again")

// Write is a client's write that took effect, even if the reply was lost.
type Write struct {
	Verb            string // "create", "patch" or "delete"
	Group           string // such as "cluster.x-k8s.io"
	Resource        string // such as "machinedeployments"
	Name            string
	UserAgent       string
	ResourceVersion uint64 // after the write; a patch that changes nothing does not raise it
}

// Writes returns the writes of clients, in order. Dry runs and those of the simulated controllers are not among them.
func (s *Server) Writes() []Write {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

// write serves create, patch and delete.
func (s *Server) write(w http.ResponseWriter, r *http.Request, t target) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	var (
		verb   string
		edit   func(*k8s.Record) ([]byte, error)
		code   = http.StatusOK
		dryRun = r.URL.Query().Has("dryRun")
	)
	switch {
	case r.Method == http.MethodPost && t.name == "":
		if t.name, body, err = prepareCreate(t, body); err != nil {
			return err
		}
		verb, code, edit = "create", http.StatusCreated, func(*k8s.Record) ([]byte, error) { return body, nil }
	case r.Method == http.MethodPatch:
		verb, edit = "patch", func(old *k8s.Record) ([]byte, error) { return patch(old.Raw, r.Header.Get("Content-Type"), body) }
	case r.Method == http.MethodDelete:
		var options metav1.DeleteOptions
		dryRun = dryRun || json.Unmarshal(body, &options) == nil && len(options.DryRun) > 0
		verb, edit = "delete", func(*k8s.Record) ([]byte, error) { return nil, nil }
	default:
		return apierrors.NewMethodNotSupported(k8s.GroupResource(t.GroupVersionKind), r.Method)
	}

	written, err := s.apply(t, verb, r.UserAgent(), dryRun, edit)
	if err != nil {
		return err
	}
	if err := s.faults.afterWrite(); err != nil && !dryRun && !fromController(r) {
		return err
	}
	w.WriteHeader(code)
	send(w, written.Raw)
	return nil
}

func (s *Server) apply(t target, verb, userAgent string, dryRun bool, edit func(*k8s.Record) ([]byte, error)) (*k8s.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	resource := k8s.GroupResource(t.GroupVersionKind)
	written, err := s.Store.write(t.key(), func(old *k8s.Record) ([]byte, error) {
		switch creating := verb == "create"; {
		case creating && old != nil:
			return nil, apierrors.NewAlreadyExists(resource, t.name)
		case !creating && old == nil:
			return nil, t.notFound()
		}
		return edit(old)
	}, func(c Change) (bool, error) { return !dryRun, s.Webhook(c) })
	if err != nil {
		return nil, err
	}
	if !dryRun && userAgent != controllerAgent {
		s.writes = append(s.writes, Write{verb, resource.Group, resource.Resource, t.name, userAgent, written.Revision})
	}
	return written, nil
}

// prepareCreate checks a new object, and gives it a UID of its own even if it is a copy.
func prepareCreate(t target, body []byte) (name string, prepared []byte, err error) {
	var o metav1.PartialObjectMetadata
	if err := json.Unmarshal(body, &o); err != nil {
		return "", nil, err
	}
	switch {
	case o.GroupVersionKind() != t.GroupVersionKind || k8s.Namespaced(t.Kind) != (t.namespace != ""):
		return "", nil, errors.New("the object does not belong at this path")
	case o.ResourceVersion != "":
		return "", nil, errors.New("resourceVersion should not be set on objects to be created")
	case o.Name == "":
		return "", nil, Invalid(errors.New("metadata.name: Required value"))
	}
	prepared, err = jsonpatch.MergePatch(body, sim.Encode(k8s.Object{ObjectMeta: metav1.ObjectMeta{UID: uuid.NewUUID()}}))
	return o.Name, prepared, err
}

func patch(doc []byte, contentType string, body []byte) ([]byte, error) {
	switch types.PatchType(contentType) {
	case types.MergePatchType:
		return jsonpatch.MergePatch(doc, body)
	case types.JSONPatchType:
		operations, err := jsonpatch.DecodePatch(body)
		if err != nil {
			return nil, err
		}
		if doc, err = operations.Apply(doc); err != nil {
			return nil, Invalid(err)
		}
		return doc, nil
	default:
		return nil, statusError(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType, "unsupported patch type "+contentType)
	}
}
