package kube

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// store is what client-go's reflector fills. A whole informer would add a queue and two goroutines to each
// of the hundreds of caches that upgrades follow, and a second copy of each object's name.
type store[T any] struct {
	transform func(*unstructured.Unstructured) *cacheEntry[T]
	changed   func()

	lock  sync.RWMutex
	byKey map[cache.ObjectName]*cacheEntry[T] // nil until the first list is complete
}

// cacheEntry is an immutable entry of a cache. Its methods let it be an item of a list.
type cacheEntry[T any] struct {
	key         cache.ObjectName
	value       T
	size        int          // an estimate, in bytes
	undecodable *Undecodable // nil if value was decoded
}

func (entry *cacheEntry[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (entry *cacheEntry[T]) DeepCopyObject() runtime.Object   { return entry }

// entryOf takes the whole object of an event, or an item of a list, which is an entry already.
func (s *store[T]) entryOf(object any) *cacheEntry[T] {
	if full, ok := object.(*unstructured.Unstructured); ok {
		return s.transform(full)
	}
	return object.(*cacheEntry[T])
}

// Transformer has the reflector trim each object of a streamed list as it arrives.
func (s *store[T]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.entryOf(object), nil }
}

func (s *store[T]) Replace(objects []any, _ string) error {
	byKey := make(map[cache.ObjectName]*cacheEntry[T], len(objects))
	for _, object := range objects {
		entry := s.entryOf(object)
		byKey[entry.key] = entry
	}
	return s.change(func() { s.byKey = byKey })
}

func (s *store[T]) Add(object any) error { return s.Update(object) }

func (s *store[T]) Update(object any) error {
	entry := s.entryOf(object)
	return s.change(func() { s.byKey[entry.key] = entry })
}

func (s *store[T]) Delete(object any) error {
	key, err := cache.ObjectToName(object)
	if err != nil {
		return err
	}
	return s.change(func() { delete(s.byKey, key) })
}

func (s *store[T]) Resync() error { return nil }

func (s *store[T]) change(apply func()) error { //nolint:unparam // each method of a reflector's store must return an error
	s.lock.Lock()
	apply()
	s.lock.Unlock()
	s.changed()
	return nil
}

// HasSynced reports whether the first list is complete.
func (s *store[T]) HasSynced() bool {
	s.lock.RLock()
	defer s.lock.RUnlock()
	return s.byKey != nil
}

func (s *store[T]) count() int {
	s.lock.RLock()
	defer s.lock.RUnlock()
	return len(s.byKey)
}

func (s *store[T]) entries() []*cacheEntry[T] {
	s.lock.RLock()
	defer s.lock.RUnlock()
	return slices.AppendSeq(make([]*cacheEntry[T], 0, len(s.byKey)), maps.Values(s.byKey))
}
