package sandbox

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

	"slipway/internal/sandbox/anywhere"
)

var errModified = errors.New("the object has been modified; please apply your changes to the latest version and try again")

// Write is a client's write that a Server carried out, whether or not the client was told so.
type Write struct {
	Verb            string // "create", "patch" or "delete"
	Group           string // such as "cluster.x-k8s.io"
	Resource        string // such as "machinedeployments"
	Namespace       string
	Name            string
	UserAgent       string
	ResourceVersion uint64 // the object's afterwards; a patch that changes nothing leaves it as it was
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
		edit   func(*record) ([]byte, error)
		code   = http.StatusOK
		dryRun = r.URL.Query().Has("dryRun")
	)
	switch {
	case r.Method == http.MethodPost && t.name == "":
		if t.name, body, err = prepareCreate(t, body); err != nil {
			return err
		}
		verb, code, edit = "create", http.StatusCreated, func(*record) ([]byte, error) { return body, nil }
	case r.Method == http.MethodPatch:
		verb, edit = "patch", func(old *record) ([]byte, error) { return patch(old.raw, r.Header.Get("Content-Type"), body) }
	case r.Method == http.MethodDelete:
		var options metav1.DeleteOptions
		dryRun = dryRun || json.Unmarshal(body, &options) == nil && len(options.DryRun) > 0
		verb, edit = "delete", func(*record) ([]byte, error) { return nil, nil }
	default:
		return apierrors.NewMethodNotSupported(groupResource(t.GroupVersionKind), r.Method)
	}

	written, err := s.apply(t, verb, r.UserAgent(), dryRun, edit)
	if err != nil {
		return err
	}
	if err := s.faults.reply(); err != nil && !dryRun && !simulated(r) {
		return err
	}
	w.WriteHeader(code)
	send(w, written.raw)
	return nil
}

func (s *Server) apply(t target, verb, userAgent string, dryRun bool, edit func(*record) ([]byte, error)) (*record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	resource := groupResource(t.GroupVersionKind)
	written, err := s.store.writeIf(t.key(), func(old *record) ([]byte, error) {
		switch creating := verb == "create"; {
		case creating && old != nil:
			return nil, apierrors.NewAlreadyExists(resource, t.name)
		case !creating && old == nil:
			return nil, t.notFound()
		}
		return edit(old)
	}, func(c change) (bool, error) { return !dryRun, s.admit(c) })
	if err != nil {
		return nil, err
	}
	if !dryRun && userAgent != anywhere.UserAgent {
		s.writes = append(s.writes, Write{verb, resource.Group, resource.Resource, t.namespace, t.name, userAgent, written.revision})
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
	case o.GroupVersionKind() != t.GroupVersionKind || namespaced(t.Kind) != (t.namespace != ""):
		return "", nil, errors.New("the object does not belong at this path")
	case o.ResourceVersion != "":
		return "", nil, errors.New("resourceVersion should not be set on objects to be created")
	case o.Name == "":
		return "", nil, invalid(errors.New("metadata.name: Required value"))
	}
	prepared, err = jsonpatch.MergePatch(body, encode(object{ObjectMeta: metav1.ObjectMeta{UID: uuid.NewUUID()}}))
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
			return nil, invalid(err)
		}
		return doc, nil
	default:
		return nil, failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType, "unsupported patch type "+contentType)
	}
}
