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

// objectCache is an informer cache of the selected objects, which keeps only the fields that T has. It fails before it exceeds its memory limit.
// It lags behind the server, so it may feed pages, but never the decision that a step is done.
type objectCache[T any] struct {
	*cache.Reflector
	*store[T]
	*liveness
	client *Client
	query  Query
	limit  int // in bytes
	decode func(*unstructured.Unstructured, *T) error

	mu        sync.Mutex
	usedBytes int             // bytes of the current list, or of the store plus the current watch's events
	openWatch watch.Interface // nil until the first watch
}

// Undecodable is an object that does not have the shape that Slipway reads.
type Undecodable struct {
	Kind schema.GroupKind
	Meta Meta
	Why  string
}

func (c *objectCache[T]) newEntry(full *unstructured.Unstructured) *cacheEntry[T] {
	c.received()
	trimManagedFields(full.Object)
	shareStrings(full.Object)
	entry := &cacheEntry[T]{key: cache.MetaObjectToName(full)}
	// This runs in a goroutine of client-go's, where a panic would end the process.
	if err := safely.Run(func() error { return c.decode(full, &entry.value) }); err != nil {
		if fault.CodeOf(err) == fault.Internal {
			err = errUndecodable(full.GetKind(), entry.key.Name, errors.New("its decoder failed"))
		}
		meta := Meta{Namespace: entry.key.Namespace, Name: entry.key.Name, UID: string(full.GetUID()), Labels: full.GetLabels()}
		entry.undecodable = &Undecodable{full.GroupVersionKind().GroupKind(), meta, fault.MessageOf(err)}
	}
	entry.size = sizeOf(reflect.ValueOf(entry)) + referencedSize(reflect.ValueOf(entry.value)) + referencedSize(reflect.ValueOf(entry.undecodable)) + len(entry.key.Namespace) + len(entry.key.Name)
	return entry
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
func newObjectCache[T any](client *Client, q Query, changed func()) *objectCache[T] {
	c := &objectCache[T]{liveness: newLiveness(q.Resource.Resource), client: client, query: q, limit: maxStreamed, decode: decode[T]}
	c.store = &store[T]{transform: c.transform, changed: changed}
	c.Reflector = cache.NewReflectorWithOptions(&cache.ListWatch{ListWithContextFunc: c.list, WatchFuncWithContext: c.watch},
		&unstructured.Unstructured{}, c.store, cache.ReflectorOptions{Name: q.Resource.Resource})
	return c
}

// items returns the objects that could be decoded, in no order. Callers must not modify them.
func (c *objectCache[T]) items() []*T {
	entries := c.entries()
	items := make([]*T, 0, len(entries))
	for _, entry := range entries {
		if entry.undecodable == nil {
			items = append(items, &entry.value)
		}
	}
	return items
}

func (c *objectCache[T]) undecodable() (found []Undecodable) {
	for _, entry := range c.entries() {
		if entry.undecodable != nil {
			found = append(found, *entry.undecodable)
		}
	}
	return found
}

// list trims each page as it arrives. client-go would first collect all the whole objects.
func (c *objectCache[T]) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	// client-go's default accepts a stale list, in which a cluster could be missing, and sometimes turns paging off.
	options.ResourceVersion, options.Limit = "", pageSize
	full, err := fitPage(&options, func() (*unstructured.UnstructuredList, error) {
		return c.client.resource(c.query).List(ctx, c.query.withSelectors(options))
	})
	if err != nil {
		return nil, c.fail(err, "list")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if options.Continue == "" {
		c.usedBytes = 0
	}
	page := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: full.GetResourceVersion(), Continue: full.GetContinue()}}
	for _, object := range full.Items {
		entry := c.newEntry(&object)
		if c.usedBytes += entry.size; c.usedBytes > c.limit {
			return nil, c.fail(errListTooLarge(c.query.Resource.Resource, c.limit), "list")
		}
		page.Items = append(page.Items, runtime.RawExtension{Object: entry})
	}
	return page, nil
}

func (c *objectCache[T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	held := 0
	for _, entry := range c.entries() {
		held += entry.size
	}
	c.mu.Lock()
	streamedTooMuch := options.SendInitialEvents != nil && c.usedBytes > c.limit // failing makes client-go fall back to a list
	c.mu.Unlock()
	if held > c.limit || streamedTooMuch {
		return nil, c.fail(errListTooLarge(c.query.Resource.Resource, c.limit), "watch")
	}
	w, err := c.client.resource(c.query).Watch(ctx, c.query.withSelectors(options))
	if err != nil {
		return nil, c.fail(err, "watch")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usedBytes, c.openWatch = held, w
	return c.opened(w), nil
}

// transform trims the object of an event. Past the limit it stops the watch, and the next watch recounts the store.
func (c *objectCache[T]) transform(full *unstructured.Unstructured) *cacheEntry[T] {
	entry := c.newEntry(full)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.usedBytes += entry.size; c.usedBytes > c.limit && c.openWatch != nil {
		c.openWatch.Stop()
	}
	return entry
}

func (c *objectCache[T]) fail(err error, verb string) error {
	c.failed(c.client.explainDenial(err, Rule(verb, c.query.Resource)))
	return err
}
