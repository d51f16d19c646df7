package kube

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"slipway/internal/fault"
	"slipway/internal/safely"
)

// objectCache is an informer cache of the selected objects, which keeps only the fields that T has.
// It lags behind the server, so pages may use it but gates must not.
type objectCache[T any] struct {
	store    cache.Store
	informer cache.Controller
	*liveness
}

// cacheEntry is an immutable entry of a cache. Its methods are those that client-go's store needs.
type cacheEntry[T any] struct {
	namespace, name, revision string
	value                     T
	size                      int          // an estimate, in bytes
	undecodable               *Undecodable // nil if value was decoded
}

// Undecodable is an object that does not have the shape that Slipway reads.
type Undecodable struct {
	Kind schema.GroupKind
	Meta Meta
	Why  string
}

func (k *cacheEntry[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (k *cacheEntry[T]) DeepCopyObject() runtime.Object   { return k }

func (k *cacheEntry[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: k.namespace, Name: k.name, ResourceVersion: k.revision}
}

func newCacheEntry[T any](whole *unstructured.Unstructured) *cacheEntry[T] {
	trimManagedFields(whole.Object)
	shareStrings(whole.Object)
	k := &cacheEntry[T]{namespace: whole.GetNamespace(), name: whole.GetName(), revision: whole.GetResourceVersion()}
	// This runs in a goroutine of client-go's, where a panic would end the process.
	if err := safely.Run(func() error { return decode(whole, &k.value) }); err != nil {
		if fault.CodeOf(err) == fault.Internal {
			err = errUndecodable(whole.GetKind(), k.name, errors.New("its decoder failed"))
		}
		meta := Meta{Namespace: k.namespace, Name: k.name, UID: string(whole.GetUID()), Labels: whole.GetLabels()}
		k.undecodable = &Undecodable{whole.GroupVersionKind().GroupKind(), meta, fault.MessageOf(err)}
	}
	k.size = sizeOf(reflect.ValueOf(k)) + referencedSize(reflect.ValueOf(k.value)) + referencedSize(reflect.ValueOf(k.undecodable)) + len(k.namespace) + len(k.name) + len(k.revision)
	return k
}

// shareStrings interns the strings of decoded JSON. Thousands of Machines have the same labels and conditions.
func shareStrings(value any) any {
	switch value := value.(type) {
	case string:
		return unique.Make(value).Value()
	case []any:
		for i, item := range value {
			value[i] = shareStrings(item)
		}
	case map[string]any:
		for key, item := range value {
			value[unique.Make(key).Value()] = shareStrings(item) // the assignment replaces the key too
		}
	}
	return value
}

// newObjectCache returns a cache that, once running, calls changed after each event.
func newObjectCache[T any](c *Client, q Query, changed func()) objectCache[T] {
	source := &listWatcher[T]{client: c, query: q, live: newLiveness(q.Resource.Resource), limit: maxStreamed}
	return source.newInformer(changed)
}

func (s *listWatcher[T]) newInformer(changed func()) objectCache[T] {
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType:    &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch},
		Transform:     s.transform,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			UpdateFunc: func(any, any) { changed() },
			DeleteFunc: func(any) { changed() },
		},
	})
	s.store = store
	return objectCache[T]{store: store, informer: informer, liveness: s.live}
}

// items returns the objects that could be decoded, in no order. Callers must not modify them.
func (m objectCache[T]) items() []*T {
	all := m.store.List()
	items := make([]*T, 0, len(all))
	for _, item := range all {
		if k, ok := item.(*cacheEntry[T]); ok && k.undecodable == nil {
			items = append(items, &k.value)
		}
	}
	return items
}

func (m objectCache[T]) undecodable() (found []Undecodable) {
	for _, item := range m.store.List() {
		if k, ok := item.(*cacheEntry[T]); ok && k.undecodable != nil {
			found = append(found, *k.undecodable)
		}
	}
	return found
}

// Watch calls changed whenever a selected object changes, until ctx ends. It reconnects by itself.
func Watch(ctx context.Context, c *Client, q Query, changed func()) {
	newObjectCache[struct{}](c, q, changed).informer.RunWithContext(ctx)
}

// listWatcher lists and watches for an informer, and fails before the informer's store exceeds the memory limit.
type listWatcher[T any] struct {
	client *Client
	query  Query
	live   *liveness
	store  cache.Store
	limit  int // in bytes

	mu        sync.Mutex
	taken     int             // bytes of the current list, or of the store plus the current watch's events
	openWatch watch.Interface // nil until the first watch
}

// list trims each page as it arrives. client-go would first collect all the whole objects.
func (s *listWatcher[T]) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	// client-go's default accepts a stale list, in which a cluster could be missing, and sometimes turns paging off.
	options.ResourceVersion, options.Limit = "", pageSize
	whole, err := fitPage(&options, func() (*unstructured.UnstructuredList, error) {
		return s.client.resource(s.query).List(ctx, s.query.withSelectors(options))
	})
	if err != nil {
		return nil, s.fail(err, "list")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if options.Continue == "" {
		s.taken = 0
	}
	page := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: whole.GetResourceVersion(), Continue: whole.GetContinue()}}
	for _, object := range whole.Items {
		k := newCacheEntry[T](&object)
		if s.taken += k.size; s.taken > s.limit {
			return nil, s.fail(errListTooLarge(s.query.Resource.Resource, s.limit), "list")
		}
		page.Items = append(page.Items, runtime.RawExtension{Object: k})
	}
	return page, nil
}

func (s *listWatcher[T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	held := 0
	for _, item := range s.store.List() {
		if k, ok := item.(*cacheEntry[T]); ok {
			held += k.size
		}
	}
	s.mu.Lock()
	streamedTooMuch := options.SendInitialEvents != nil && s.taken > s.limit // failing makes client-go fall back to a list
	s.mu.Unlock()
	if held > s.limit || streamedTooMuch {
		return nil, s.fail(errListTooLarge(s.query.Resource.Resource, s.limit), "watch")
	}
	w, err := s.client.resource(s.query).Watch(ctx, s.query.withSelectors(options))
	if err != nil {
		return nil, s.fail(err, "watch")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken, s.openWatch = held, w
	return s.live.opened(w), nil
}

// transform trims the object of an event. Past the limit it stops the watch, and the next watch recounts the store.
func (s *listWatcher[T]) transform(object any) (any, error) {
	whole, ok := object.(*unstructured.Unstructured)
	if !ok {
		return object, nil
	}
	k := newCacheEntry[T](whole)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken += k.size; s.taken > s.limit && s.openWatch != nil {
		s.openWatch.Stop()
	}
	return k, nil
}

func (s *listWatcher[T]) fail(err error, verb string) error {
	s.live.failed(s.client.explainDenial(err, Rule(verb, s.query.Resource)))
	return err
}
