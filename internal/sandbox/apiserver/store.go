package apiserver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// history is how many changes a watch can fall behind, at least, before it expires.
const history = 4096

// Change is one write. Before is nil for a creation. For a deletion, After is the object's last state.
type Change struct {
	Before, After *k8s.Record
	Deleted       bool
}

// Store holds one API server's objects and a log of their recent changes.
// Watches read the log at their own pace, so a slow one neither blocks a writer nor silently misses an event.
// client-go's object tracker keeps no history, and panics on a slow reader.
type Store struct {
	writing  sync.Mutex   // held through a whole write; readers do not wait for it
	onChange func(Change) // called with writing held, so it sees the store exactly as the change left it

	mu        sync.RWMutex
	revision  uint64
	byKind    map[string]map[k8s.Key]*k8s.Record
	byCluster map[k8s.Key][]*k8s.Record // keyed by the cluster's name; oldest first
	log       []Change                  // consecutive revisions, ending at revision
	changed   chan struct{}             // closed and replaced on each change
}

func newStore() *Store {
	return &Store{
		onChange:  func(Change) {},
		byKind:    map[string]map[k8s.Key]*k8s.Record{},
		byCluster: map[k8s.Key][]*k8s.Record{},
		changed:   make(chan struct{}),
	}
}

// OnChange replaces the function that is called after each write, before the next can begin.
func (s *Store) OnChange(notify func(Change)) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.onChange = notify
}

// Get returns nil if there is no such object.
func (s *Store) Get(k k8s.Key) *k8s.Record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byKind[k.Kind][k]
}

// List returns the objects of a kind in order of name.
func (s *Store) List(kind string) []*k8s.Record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.byKind[kind]), byName)
}

func byName(a, b *k8s.Record) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// ListByCluster returns one cluster's objects of a kind, oldest first.
func (s *Store) ListByCluster(kind, namespace, cluster string) []*k8s.Record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.byCluster[k8s.Key{Kind: kind, Namespace: namespace, Name: cluster}])
}

// changesSince returns the changes after a revision, and a channel that is closed on the next one.
func (s *Store) changesSince(revision uint64) ([]Change, <-chan struct{}, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	kept := uint64(len(s.log))
	if revision > s.revision || s.revision-revision > kept {
		return nil, nil, apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", revision, s.revision))
	}
	return s.log[kept-(s.revision-revision):], s.changed, nil
}

// write stores the JSON that edit returns for the current record, which is nil if the object does not exist.
// Nil JSON deletes the object, and an edit that changes nothing makes no new revision.
// If keep returns false, the change is not stored, but is returned as it would have been: a dry run.
func (s *Store) write(k k8s.Key, edit func(*k8s.Record) ([]byte, error), keep func(Change) (bool, error)) (*k8s.Record, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	before := s.Get(k)
	raw, err := edit(before)
	if err != nil {
		return nil, err
	}
	c := Change{Before: before, Deleted: raw == nil}
	switch {
	case before == nil && c.Deleted, before != nil && !c.Deleted && sim.SameJSON(before.Raw, raw):
		return before, nil
	case c.Deleted:
		raw = before.Raw
	}
	if c.After, err = revise(k, before, raw, s.revision+1); err != nil {
		return nil, err
	}
	if ok, err := keep(c); !ok || err != nil {
		return c.After, err
	}
	s.commit(c)
	s.onChange(c)
	return c.After, nil
}

// revise decodes an object and sets the metadata that the server owns.
func revise(k k8s.Key, before *k8s.Record, raw []byte, revision uint64) (*k8s.Record, error) {
	r := &k8s.Record{Revision: revision}
	if err := r.Decode(k.Kind, raw); err != nil {
		return nil, Invalid(err)
	}
	r.Namespace = cmp.Or(r.Namespace, k.Namespace)
	if r.Key() != k {
		return nil, apierrors.NewBadRequest("the object's kind, namespace or name does not match the request")
	}
	fields := k8s.SplitJSON(raw)
	switch {
	case before == nil:
		r.UID, r.CreationTimestamp, r.Generation = cmp.Or(r.UID, uuid.NewUUID()), metav1.Now(), 1
	case r.ResourceVersion != "" && r.ResourceVersion != before.ResourceVersion:
		return nil, apierrors.NewConflict(k8s.GroupResource(r.GroupVersionKind()), r.Name, errModified)
	default:
		r.UID, r.Generation = before.UID, before.Generation
		if r.CreationTimestamp.IsZero() || before.CreationTimestamp.Before(&r.CreationTimestamp) { // a test may backdate an object, but not make it newer
			r.CreationTimestamp = before.CreationTimestamp
		}
		if !sim.SameJSON(k8s.SplitJSON(before.Raw)["spec"], fields["spec"]) {
			r.Generation++
		}
	}
	r.ResourceVersion = strconv.FormatUint(revision, 10)
	fields["metadata"] = sim.Encode(r.ObjectMeta)
	r.Raw = sim.Encode(fields)
	return r, nil
}

func (s *Store) commit(c Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := c.After.Key()
	if s.byKind[k.Kind] == nil {
		s.byKind[k.Kind] = map[k8s.Key]*k8s.Record{}
	}
	at := -1 // an object that stays in its cluster keeps its place in the index
	if c.Before != nil && c.Before.ClusterName() != "" {
		index := k8s.Key{Kind: k.Kind, Namespace: k.Namespace, Name: c.Before.ClusterName()}
		i := slices.Index(s.byCluster[index], c.Before)
		s.byCluster[index] = slices.Delete(s.byCluster[index], i, i+1)
		if c.Before.ClusterName() == c.After.ClusterName() {
			at = i
		}
	}
	delete(s.byKind[k.Kind], k)
	if !c.Deleted {
		s.byKind[k.Kind][k] = c.After
	}
	if !c.Deleted && c.After.ClusterName() != "" {
		index := k8s.Key{Kind: k.Kind, Namespace: k.Namespace, Name: c.After.ClusterName()}
		if at < 0 {
			at = len(s.byCluster[index])
		}
		s.byCluster[index] = slices.Insert(s.byCluster[index], at, c.After)
	}

	if len(s.log) == 2*history {
		s.log = slices.Clone(s.log[history:])
	}
	s.log = append(s.log, c)
	s.revision = c.After.Revision
	close(s.changed)
	s.changed = make(chan struct{})
}

// The simulators' own writes follow. They race with clients, so each tolerates an object that
// was just created or deleted, and touches only the fields that it names.

func (s *Store) mustWrite(k k8s.Key, edit func(*k8s.Record) []byte) *k8s.Record {
	return sim.Must(s.write(k, func(r *k8s.Record) ([]byte, error) { return edit(r), nil }, func(Change) (bool, error) { return true, nil }))
}

// Ensure creates an object unless it exists.
func (s *Store) Ensure(o k8s.Object) *k8s.Record {
	return s.mustWrite(o.Key(), func(r *k8s.Record) []byte {
		if r != nil {
			return r.Raw
		}
		return sim.Encode(o)
	})
}

// Merge sets the non-zero fields of patch. It returns nil if the object does not exist.
func (s *Store) Merge(k k8s.Key, patch k8s.Object) *k8s.Record { return s.Patch(k, sim.Encode(patch)) }

// Patch applies a JSON merge patch. Unlike Merge, it can remove a field.
func (s *Store) Patch(k k8s.Key, mergePatch []byte) *k8s.Record {
	return s.mustWrite(k, func(r *k8s.Record) []byte {
		if r == nil {
			return nil
		}
		return sim.Must(jsonpatch.MergePatch(r.Raw, mergePatch))
	})
}

// SetStatus replaces an object's whole status, if the object exists.
func (s *Store) SetStatus(k k8s.Key, st k8s.Status) {
	s.mustWrite(k, func(r *k8s.Record) []byte {
		if r == nil {
			return nil
		}
		fields := k8s.SplitJSON(r.Raw)
		fields["status"] = sim.Encode(st.WithTransitionTimes(r.Status))
		return sim.Encode(fields)
	})
}

// Set stores raw as the whole object.
func (s *Store) Set(k k8s.Key, raw []byte) { s.mustWrite(k, func(*k8s.Record) []byte { return raw }) }

// Remove deletes an object if it exists.
func (s *Store) Remove(k k8s.Key) { s.Set(k, nil) }
