package kube

import (
	"context"
	"errors"
	"reflect"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"slipway/internal/fault"
	"slipway/internal/safely"
)

// mirror follows the selected objects, and keeps of each only the fields that T has.
// It lags behind the server, so it may inform a page but never a gate.
type mirror[T any] struct {
	store    cache.Store
	informer cache.Controller
	*liveness
}

// kept is what a mirror holds of an object, and never changes. Its methods are those that client-go's store needs.
type kept[T any] struct {
	namespace, name, revision string
	value                     T
	size                      int          // an estimate, in bytes
	undecodable               *Undecodable // nil if it has a value
}

// Undecodable is an object that does not have the shape that Slipway reads.
type Undecodable struct {
	Kind schema.GroupKind
	Meta Meta
	Why  string
}

func (k *kept[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (k *kept[T]) DeepCopyObject() runtime.Object   { return k }

func (k *kept[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: k.namespace, Name: k.name, ResourceVersion: k.revision}
}

func keep[T any](whole *unstructured.Unstructured) *kept[T] {
	trimManagedFields(whole.Object)
	shareStrings(whole.Object)
	k := &kept[T]{namespace: whole.GetNamespace(), name: whole.GetName(), revision: whole.GetResourceVersion()}
	// This runs in a goroutine of client-go's, where a panic would end the process.
	if err := safely.Run(func() error { return decode(whole, &k.value) }); err != nil {
		if fault.CodeOf(err) == fault.Internal {
			err = misshapen(whole.GetKind(), k.name, errors.New("its decoder failed"))
		}
		meta := Meta{Namespace: k.namespace, Name: k.name, UID: string(whole.GetUID()), Labels: whole.GetLabels()}
		k.undecodable = &Undecodable{whole.GroupVersionKind().GroupKind(), meta, fault.MessageOf(err)}
	}
	k.size = footprint(reflect.ValueOf(k)) + referenced(reflect.ValueOf(k.value)) + referenced(reflect.ValueOf(k.undecodable)) + len(k.namespace) + len(k.name) + len(k.revision)
	return k
}

// shareStrings has equal strings in decoded JSON share their bytes. Thousands of Machines have the same labels and conditions.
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
			value[unique.Make(key).Value()] = shareStrings(item) // which replaces the key too
		}
	}
	return value
}

// newMirror returns a mirror that calls changed after each event, once it runs.
func newMirror[T any](c *Client, q Query, changed func()) mirror[T] {
	source := &source[T]{client: c, query: q, live: newLiveness(q.Resource.Resource), limit: maxSeen}
	return source.mirror(changed)
}

func (s *source[T]) mirror(changed func()) mirror[T] {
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
	return mirror[T]{store: store, informer: informer, liveness: s.live}
}

// items returns the objects that could be decoded, in no order. They are the mirror's own, so they may only be read.
func (m mirror[T]) items() []*T {
	all := m.store.List()
	items := make([]*T, 0, len(all))
	for _, item := range all {
		if k, ok := item.(*kept[T]); ok && k.undecodable == nil {
			items = append(items, &k.value)
		}
	}
	return items
}

func (m mirror[T]) undecodable() (found []Undecodable) {
	for _, item := range m.store.List() {
		if k, ok := item.(*kept[T]); ok && k.undecodable != nil {
			found = append(found, *k.undecodable)
		}
	}
	return found
}

// Watch calls changed whenever a selected object changes, until ctx ends. It reconnects by itself.
func Watch(ctx context.Context, c *Client, q Query, changed func()) {
	newMirror[struct{}](c, q, changed).informer.RunWithContext(ctx)
}
