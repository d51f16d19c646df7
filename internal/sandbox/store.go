package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// history is the least number of changes that a watch may fall behind before it expires.
const history = 4096

// record is one revision of an object. It never changes once stored.
type record struct {
	object
	revision uint64
	raw      json.RawMessage // all of it, with the fields that object does not know
}

// change is one write. A creation has no before; a deletion's after is the last state.
type change struct {
	before, after *record
	deleted       bool
}

// store holds one API server's objects and a log of their recent changes. Watches read the log
// at their own pace, so a slow one neither blocks a writer nor misses an event unawares.
// client-go's object tracker cannot do that: it keeps no history, and panics on a slow reader.
type store struct {
	writing  sync.Mutex   // held through a whole write; readers do not wait for it
	onChange func(change) // runs under writing, so it sees the store as the change left it

	mu        sync.RWMutex
	revision  uint64
	byKind    map[string]map[key]*record
	byCluster map[key][]*record // keyed by the cluster's name; oldest first
	log       []change          // consecutive revisions, ending at revision
	changed   chan struct{}     // closed and replaced on each change
}

func newStore() *store {
	return &store{
		onChange:  func(change) {},
		byKind:    map[string]map[key]*record{},
		byCluster: map[key][]*record{},
		changed:   make(chan struct{}),
	}
}

// get returns nil if there is no such object.
func (s *store) get(k key) *record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byKind[k.kind][k]
}

// list returns the objects of a kind in order of name, and the revision they were read at.
func (s *store) list(kind string) ([]*record, uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.SortedFunc(maps.Values(s.byKind[kind]), byName), s.revision
}

func byName(a, b *record) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// ofCluster returns one cluster's objects of a kind, oldest first.
func (s *store) ofCluster(kind, namespace, cluster string) []*record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.byCluster[key{kind, namespace, cluster}])
}

// since returns the changes after a revision, and a channel that is closed on the next one.
func (s *store) since(revision uint64) ([]change, <-chan struct{}, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	kept := uint64(len(s.log))
	if revision > s.revision || s.revision-revision > kept {
		return nil, nil, apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", revision, s.revision))
	}
	return s.log[kept-(s.revision-revision):], s.changed, nil
}

// write stores the JSON that edit makes of the current record, which is nil if there is none.
// Nil JSON deletes the object, and an edit that changes nothing makes no revision.
func (s *store) write(k key, edit func(*record) ([]byte, error)) (*record, error) {
	return s.writeIf(k, edit, func(change) (bool, error) { return true, nil })
}

// writeIf is write, except that keep has the last word. A change that it drops without an error
// is returned as it would have been stored.
func (s *store) writeIf(k key, edit func(*record) ([]byte, error), keep func(change) (bool, error)) (*record, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	before := s.get(k)
	raw, err := edit(before)
	if err != nil {
		return nil, err
	}
	c := change{before: before, deleted: raw == nil}
	switch {
	case before == nil && c.deleted, before != nil && !c.deleted && sameJSON(before.raw, raw):
		return before, nil
	case c.deleted:
		raw = before.raw
	}
	if c.after, err = revise(k, before, raw, s.revision+1); err != nil {
		return nil, err
	}
	if ok, err := keep(c); !ok || err != nil {
		return c.after, err
	}
	s.commit(c)
	s.onChange(c)
	return c.after, nil
}

// revise decodes an object and sets the metadata that the server owns.
func revise(k key, before *record, raw []byte, revision uint64) (*record, error) {
	r := &record{revision: revision}
	if err := r.decode(k.kind, raw); err != nil {
		return nil, invalid(err)
	}
	r.Namespace = cmp.Or(r.Namespace, k.namespace)
	if r.key() != k {
		return nil, apierrors.NewBadRequest("the object's kind, namespace or name does not match the request")
	}
	fields := topLevel(raw)
	switch {
	case before == nil:
		r.UID, r.CreationTimestamp, r.Generation = cmp.Or(r.UID, uuid.NewUUID()), metav1.Now(), 1
	case r.ResourceVersion != "" && r.ResourceVersion != before.ResourceVersion:
		return nil, apierrors.NewConflict(groupResource(r.GroupVersionKind()), r.Name, errModified)
	default:
		r.UID, r.Generation = before.UID, before.Generation
		if r.CreationTimestamp.IsZero() || before.CreationTimestamp.Before(&r.CreationTimestamp) { // a test may only make it older
			r.CreationTimestamp = before.CreationTimestamp
		}
		if !sameJSON(topLevel(before.raw)["spec"], fields["spec"]) {
			r.Generation++
		}
	}
	r.ResourceVersion = strconv.FormatUint(revision, 10)
	fields["metadata"] = encode(r.ObjectMeta)
	r.raw = encode(fields)
	return r, nil
}

// sameJSON ignores the order of keys. jsonpatch.Equal would panic on an absent value.
func sameJSON(a, b []byte) bool {
	var x, y any
	return bytes.Equal(a, b) || json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

// topLevel splits JSON that is known to be an object.
func topLevel(raw []byte) map[string]json.RawMessage {
	fields := map[string]json.RawMessage{}
	err := json.Unmarshal(raw, &fields)
	return must(fields, err)
}

func (s *store) commit(c change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := c.after.key()
	if s.byKind[k.kind] == nil {
		s.byKind[k.kind] = map[key]*record{}
	}
	at := -1 // an object that stays in its cluster keeps its place in the index
	if c.before != nil && c.before.cluster() != "" {
		index := key{k.kind, k.namespace, c.before.cluster()}
		i := slices.Index(s.byCluster[index], c.before)
		s.byCluster[index] = slices.Delete(s.byCluster[index], i, i+1)
		if c.before.cluster() == c.after.cluster() {
			at = i
		}
	}
	delete(s.byKind[k.kind], k)
	if !c.deleted {
		s.byKind[k.kind][k] = c.after
	}
	if !c.deleted && c.after.cluster() != "" {
		index := key{k.kind, k.namespace, c.after.cluster()}
		if at < 0 {
			at = len(s.byCluster[index])
		}
		s.byCluster[index] = slices.Insert(s.byCluster[index], at, c.after)
	}

	if len(s.log) == 2*history {
		s.log = slices.Clone(s.log[history:])
	}
	s.log = append(s.log, c)
	s.revision = c.after.revision
	close(s.changed)
	s.changed = make(chan struct{})
}
