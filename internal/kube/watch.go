package kube

import (
	"context"
	"errors"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"slipway/internal/fleet"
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
		if fleet.CodeOf(err) == fleet.Internal {
			err = misshapen(whole.GetKind(), k.name, errors.New("its decoder failed"))
		}
		meta := Meta{Namespace: k.namespace, Name: k.name, UID: string(whole.GetUID()), Labels: whole.GetLabels()}
		k.undecodable = &Undecodable{whole.GroupVersionKind().GroupKind(), meta, fleet.MessageOf(err)}
	}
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

// trimPage trims each page of a plain list as it comes. client-go would first gather every object whole.
func trimPage[T any](whole *unstructured.UnstructuredList) *metav1.List {
	page := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: whole.GetResourceVersion(), Continue: whole.GetContinue()}}
	for _, object := range whole.Items {
		page.Items = append(page.Items, runtime.RawExtension{Object: keep[T](&object)})
	}
	return page
}

// newMirror returns a mirror that calls changed after each event, once it runs.
func newMirror[T any](c *Client, q Query, changed func()) mirror[T] {
	live := newLiveness(q.Resource.Resource)
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				// client-go would take a list of any age, and a cluster that an old one lacks would go missing.
				options.ResourceVersion = ""
				page, err := c.resource(q).List(ctx, q.narrow(options))
				if err != nil {
					live.failed(c.explainDenial(err, Rule("list", q.Resource)))
					return nil, err
				}
				return trimPage[T](page), nil
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				w, err := c.resource(q).Watch(ctx, q.narrow(options))
				if err != nil {
					live.failed(c.explainDenial(err, Rule("watch", q.Resource)))
					return nil, err
				}
				return live.opened(w), nil
			},
		},
		Transform: func(object any) (any, error) {
			if whole, ok := object.(*unstructured.Unstructured); ok {
				return keep[T](whole), nil
			}
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			UpdateFunc: func(any, any) { changed() },
			DeleteFunc: func(any) { changed() },
		},
	})
	return mirror[T]{store: store, informer: informer, liveness: live}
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
