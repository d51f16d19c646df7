//go:build e2e

package rig

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

//go:embed manifests/audit-policy.yaml
var auditPolicy []byte

// Write is a request to change something, whether or not it was granted. Dry runs are left out.
type Write struct {
	At       time.Time // when the API server received it
	Verb     string    // create, update, patch, delete or deletecollection
	Group    string    // of the API
	Resource string    // such as "machinedeployments" or "machines/status"
	Name     string
	Code     int // the HTTP status of the answer
}

type auditEvent struct {
	RequestReceivedTimestamp time.Time
	Verb, RequestURI         string
	User                     struct{ Username string }
	ObjectRef                struct{ APIGroup, Resource, Subresource, Name string }
	ResponseStatus           struct{ Code int }
}

// Writes returns, oldest first, what a user has asked the management API server
// to change. Access reviews change nothing and are left out.
// A ServiceAccount's username is "system:serviceaccount:NAMESPACE:NAME".
func (r *Rig) Writes(t testing.TB, username string) []Write {
	t.Helper()
	var writes []Write
	for _, e := range r.requests(t, username) {
		if !slices.Contains([]string{"get", "list", "watch"}, e.Verb) && !strings.Contains(e.RequestURI, "dryRun=All") {
			writes = append(writes, Write{
				At:       e.RequestReceivedTimestamp,
				Verb:     e.Verb,
				Group:    e.ObjectRef.APIGroup,
				Resource: path.Join(e.ObjectRef.Resource, e.ObjectRef.Subresource),
				Name:     e.ObjectRef.Name,
				Code:     e.ResponseStatus.Code,
			})
		}
	}
	slices.SortStableFunc(writes, func(a, b Write) int { return a.At.Compare(b.At) })
	return writes
}

// Denied returns the verb and the URI of each request by a ServiceAccount that was forbidden.
// An informer hides these: denied a watch, it lists over and over.
func (r *Rig) Denied(t testing.TB, username string) []string {
	t.Helper()
	var denied []string
	for _, e := range r.requests(t, username) {
		if e.ResponseStatus.Code == http.StatusForbidden {
			denied = append(denied, e.Verb+" "+e.RequestURI)
		}
	}
	return denied
}

func (r *Rig) requests(t testing.TB, username string) []auditEvent {
	t.Helper()
	lines, err := os.ReadFile(r.auditLog())
	must(t, err)

	var events []auditEvent
	for line := range bytes.Lines(lines) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // still being written
		}
		var e auditEvent
		must(t, json.Unmarshal(line, &e))
		if e.User.Username == username {
			events = append(events, e)
		}
	}
	return events
}

func (r *Rig) auditLog() string { return filepath.Join(r.stateDir, "audit.log") }
