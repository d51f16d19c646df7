package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Mirror follows the selected objects, and keeps of each only the fields that T has.
// It lags behind the server, so it may inform a page but never a gate.
type Mirror[T any] struct {
	store    cache.Store
	informer cache.Controller
}

// kept is what a Mirror holds of an object. The store needs the metadata for its keys.
type kept[T any] struct {
	metav1.ObjectMeta
	value T
}

// NewMirror returns a mirror that calls changed after each event, once it runs.
func NewMirror[T any](c *Client, q Query, changed func()) *Mirror[T] {
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return c.resource(q).List(ctx, q.narrow(options))
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return c.resource(q).Watch(ctx, q.narrow(options))
			},
		},
		Transform: func(object any) (any, error) {
			whole, ok := object.(*unstructured.Unstructured)
			if !ok {
				return object, nil
			}
			k := &kept[T]{ObjectMeta: metav1.ObjectMeta{
				Namespace: whole.GetNamespace(), Name: whole.GetName(), ResourceVersion: whole.GetResourceVersion(),
			}}
			return k, decode(whole, &k.value)
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			UpdateFunc: func(any, any) { changed() },
			DeleteFunc: func(any) { changed() },
		},
	})
	return &Mirror[T]{store: store, informer: informer}
}

// Run follows the server until ctx ends, and reconnects by itself.
func (m *Mirror[T]) Run(ctx context.Context) { m.informer.RunWithContext(ctx) }

// Synced reports whether the mirror has seen every object at least once.
func (m *Mirror[T]) Synced() bool { return m.informer.HasSynced() }

// Items returns the objects, in no order.
func (m *Mirror[T]) Items() []T {
	var items []T
	for _, item := range m.store.List() {
		if k, ok := item.(*kept[T]); ok {
			items = append(items, k.value)
		}
	}
	return items
}

// Watch calls changed whenever a selected object changes, until ctx ends.
func Watch(ctx context.Context, c *Client, q Query, changed func()) {
	NewMirror[struct{}](c, q, changed).Run(ctx)
}
