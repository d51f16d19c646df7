package apiserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

type event struct {
	Type   watch.EventType `json:"type"`
	Object json.RawMessage `json:"object"`
}

// event converts a change to a watch event. An object that enters the selection is Added, and one that leaves it is Deleted.
func (s selection) event(c Change) (e event, seen bool) {
	was, now := s.matches(c.Before), !c.Deleted && s.matches(c.After)
	switch {
	case was && now:
		return event{watch.Modified, c.After.Raw}, true
	case was:
		return event{watch.Deleted, c.After.Raw}, true
	default:
		return event{watch.Added, c.After.Raw}, now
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
	if !fromController(r) {
		if err := s.access.admitRead(r.Context(), verb, t); err != nil {
			return err
		}
	}
	if verb == "get" {
		found := s.Store.Get(t.key())
		if found == nil {
			return t.notFound()
		}
		send(w, found.Raw)
		return nil
	}

	sel, err := newSelection(t, query)
	if err != nil {
		return err
	}
	records, revision := s.Store.match(sel)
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
	backlog := sim.Map(records, func(r *k8s.Record) event { return event{watch.Added, r.Raw} })
	if streamingList {
		end := s.NewObject(t.key().Kind, "", "")
		end.ResourceVersion, end.Annotations = at, map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		backlog = append(backlog, event{watch.Bookmark, sim.Encode(end)})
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
		if fault, err := s.faults.waitWhileHung(ctx); err != nil || fault == Down {
			return
		}
		changes, changed, err := s.Store.changesSince(revision)
		if err != nil {
			send(w, event{watch.Error, sim.Encode(statusOf(err))})
			return
		}
		for _, c := range changes {
			if e, seen := sel.event(c); seen {
				backlog = append(backlog, e)
			}
			revision = c.After.Revision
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

// selection is the set of objects that a list or a watch asks for.
type selection struct {
	target
	labels labels.Selector
	fields fields.Selector
}

func newSelection(t target, query url.Values) (selection, error) {
	byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return selection{}, err
	}
	for _, term := range byField.Requirements() {
		if !selectable(t.Kind, &k8s.Object{}).Has(term.Field) {
			return selection{}, fmt.Errorf("field label not supported: %s", term.Field)
		}
	}
	return selection{t, byLabel, byField}, nil
}

// selectable returns the fields that a kind can be selected by. A real server refuses any other.
func selectable(kind string, o *k8s.Object) fields.Set {
	set := fields.Set{"metadata.name": o.Name, "metadata.namespace": o.Namespace}
	switch kind {
	case k8s.KindPod:
		set["spec.nodeName"], set["status.phase"] = o.Spec.NodeName, o.Status.Phase
	case k8s.KindSecret:
		set["type"] = o.Type
	case k8s.KindEvent:
		about := cmp.Or(o.Involved, &k8s.Reference{})
		set["involvedObject.apiVersion"], set["involvedObject.kind"] = about.APIVersion, about.Kind
		set["involvedObject.namespace"], set["involvedObject.name"] = about.Namespace, about.Name
		set["involvedObject.uid"], set["type"] = string(about.UID), o.Type
	}
	return set
}

func (s selection) matches(r *k8s.Record) bool {
	return r != nil && r.Key().Kind == s.key().Kind && (s.namespace == "" || r.Namespace == s.namespace) &&
		s.labels.Matches(labels.Set(r.Labels)) && s.fields.Matches(selectable(r.Kind, &r.Object))
}

// match lists a selection. It uses an index where it can, so that a benchmark of many clusters does not measure the simulation.
func (s *Store) match(sel selection) ([]*k8s.Record, uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	kind := sel.key().Kind
	var records []*k8s.Record
	if name, exact := sel.fields.RequiresExactMatch("metadata.name"); exact && sel.namespace != "" {
		records = []*k8s.Record{s.byKind[kind][k8s.Key{Kind: kind, Namespace: sel.namespace, Name: name}]}
	} else if cluster, exact := sel.labels.RequiresExactMatch(k8s.LabelCluster); exact && sel.namespace != "" {
		records = slices.Clone(s.byCluster[k8s.Key{Kind: kind, Namespace: sel.namespace, Name: cluster}])
	} else {
		records = slices.Collect(maps.Values(s.byKind[kind]))
	}
	records = slices.DeleteFunc(records, func(r *k8s.Record) bool { return !sel.matches(r) })
	slices.SortFunc(records, byName)
	return records, s.revision
}

// listPage returns the part of sorted records that a query's limit and continue ask for. Every page
// has the revision of the first, so that a watch from there misses nothing.
func listPage(records []*k8s.Record, revision string, query url.Values) (body metav1.List, err error) {
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "0"))
	if err != nil {
		return body, err
	}
	if token := query.Get("continue"); token != "" {
		parts := strings.SplitN(token, "/", 3)
		if len(parts) != 3 {
			return body, errors.New("continue key is not valid")
		}
		next := new(k8s.Record)
		revision, next.Namespace, next.Name = parts[0], parts[1], parts[2]
		from, _ := slices.BinarySearchFunc(records, next, byName)
		records = records[from:]
	}
	if limit > 0 && len(records) > limit {
		body.Continue = strings.Join([]string{revision, records[limit].Namespace, records[limit].Name}, "/")
		records = records[:limit]
	}
	body.ResourceVersion, body.Items = revision, make([]runtime.RawExtension, len(records))
	for i, r := range records {
		body.Items[i].Raw = r.Raw
	}
	return body, nil
}
