package kube

import (
	"context"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"slipway/internal/safely"
)

// mirror follows the selected objects, and keeps of each only the fields that T has.
// It lags behind the server, so it may inform a page but never a gate.
type mirror[T any] struct {
	store    cache.Store
	informer cache.Controller
}

// kept is what a mirror holds of an object, and never changes. Its methods are those that client-go's store needs.
type kept[T any] struct {
	namespace, name, revision string
	value                     T
}

func (k *kept[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (k *kept[T]) DeepCopyObject() runtime.Object   { return k }

func (k *kept[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: k.namespace, Name: k.name, ResourceVersion: k.revision}
}

func keep[T any](whole *unstructured.Unstructured) (*kept[T], error) {
	whole.SetManagedFields(nil) // most of an object, and never read
	shareStrings(whole.Object)
	k := &kept[T]{namespace: whole.GetNamespace(), name: whole.GetName(), revision: whole.GetResourceVersion()}
	// This runs in a goroutine of client-go's, where a panic would end the process.
	return k, safely.Run(func() error { return decode(whole, &k.value) })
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
func trimPage(whole *unstructured.UnstructuredList, trim func(*unstructured.Unstructured) (runtime.Object, error)) (*metav1.List, error) {
	page := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: whole.GetResourceVersion(), Continue: whole.GetContinue()}}
	for _, object := range whole.Items {
		k, err := trim(&object)
		if err != nil {
			return nil, err
		}
		page.Items = append(page.Items, runtime.RawExtension{Object: k})
	}
	return page, nil
}

// newMirror returns a mirror that calls changed after each event, once it runs.
// It calls unfit for an object that is no T, which client-go would only log and leave out.
func newMirror[T any](c *Client, q Query, changed func(), unfit func(error)) mirror[T] {
	trim := func(whole *unstructured.Unstructured) (runtime.Object, error) {
		k, err := keep[T](whole)
		if err != nil {
			unfit(err)
		}
		return k, err
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				// client-go would take a list of any age, and a cluster that an old one lacks would be forgotten, with its claim.
				options.ResourceVersion = ""
				page, err := c.resource(q).List(ctx, q.narrow(options))
				if err != nil {
					return nil, err
				}
				return trimPage(page, trim)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return c.resource(q).Watch(ctx, q.narrow(options))
			},
		},
		Transform: func(object any) (any, error) {
			if whole, ok := object.(*unstructured.Unstructured); ok {
				return trim(whole)
			}
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			UpdateFunc: func(any, any) { changed() },
			DeleteFunc: func(any) { changed() },
		},
	})
	return mirror[T]{store: store, informer: informer}
}

// items returns the objects, in no order. They are the mirror's own, so they may only be read.
func (m mirror[T]) items() []*T {
	all := m.store.List()
	items := make([]*T, 0, len(all))
	for _, item := range all {
		if k, ok := item.(*kept[T]); ok {
			items = append(items, &k.value)
		}
	}
	return items
}

// Watch calls changed whenever a selected object changes, until ctx ends. It reconnects by itself.
func Watch(ctx context.Context, c *Client, q Query, changed func()) {
	newMirror[struct{}](c, q, changed, func(error) {}).informer.RunWithContext(ctx)
}
