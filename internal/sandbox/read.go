package sandbox

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

type list struct {
	metav1.TypeMeta
	metav1.ListMeta `json:"metadata"`

	Items []json.RawMessage `json:"items"`
}

type event struct {
	Type   watch.EventType `json:"type"`
	Object json.RawMessage `json:"object"`
}

// event tells a change as a watcher sees it: entering the selection is an addition, and
// leaving it a deletion.
func (s selection) event(c change) (e event, seen bool) {
	was, now := s.has(c.before), !c.deleted && s.has(c.after)
	switch {
	case was && now:
		return event{watch.Modified, c.after.raw}, true
	case was:
		return event{watch.Deleted, c.after.raw}, true
	default:
		return event{watch.Added, c.after.raw}, now
	}
}

// read serves get, list and watch.
func (s *Server) read(w http.ResponseWriter, r *http.Request, t target) error {
	query, verb := r.URL.Query(), "list"
	if t.name != "" {
		verb = "get"
	} else if query.Get("watch") == "true" {
		verb = "watch"
	}
	if !simulated(r) {
		if err := s.access.admitRead(r.Context(), verb, t); err != nil {
			return err
		}
	}
	if verb == "get" {
		found := s.store.get(t.key())
		if found == nil {
			return t.notFound()
		}
		send(w, found.raw)
		return nil
	}

	sel, err := newSelection(t, query)
	if err != nil {
		return err
	}
	records, revision := s.store.selected(sel)
	at := strconv.FormatUint(revision, 10)

	if verb == "list" {
		body, err := listPage(records, at, query)
		if err != nil {
			return err
		}
		body.APIVersion, body.Kind = t.GroupVersion().String(), t.Kind+"List"
		send(w, body)
		return nil
	}

	from, streamingList := query.Get("resourceVersion"), query.Get("sendInitialEvents") == "true"
	if from != "" && from != "0" && !streamingList {
		if revision, err = strconv.ParseUint(from, 10, 64); err != nil {
			return err
		}
		records = nil
	}
	var backlog []event
	for _, r := range records {
		backlog = append(backlog, event{watch.Added, r.raw})
	}
	if streamingList {
		end := s.newObject(t.key().kind, "", "")
		end.ResourceVersion, end.Annotations = at, map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		backlog = append(backlog, event{watch.Bookmark, encode(end)})
	}
	s.stream(r.Context(), w, sel, backlog, revision)
	return nil
}

// stream sends the backlog and then every change after revision, until either side hangs up.
func (s *Server) stream(ctx context.Context, w http.ResponseWriter, sel selection, backlog []event, revision uint64) {
	cut := s.faults.nextOutage()
	if http.NewResponseController(w).Flush() != nil {
		return
	}
	for {
		if fault, err := s.faults.await(ctx); err != nil || fault == Down {
			return
		}
		changes, changed, err := s.store.since(revision)
		if err != nil {
			send(w, event{watch.Error, encode(statusOf(err))})
			return
		}
		for _, c := range changes {
			if e, seen := sel.event(c); seen {
				backlog = append(backlog, e)
			}
			revision = c.after.revision
		}
		for _, e := range backlog {
			if !send(w, e) {
				return
			}
		}
		backlog = nil

		select {
		case <-changed:
		case <-cut:
			return
		case <-ctx.Done():
			return
		}
	}
}
