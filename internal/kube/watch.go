package kube

import (
	"context"
	"slices"
	"sync"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"slipway/internal/fleet"
	"slipway/internal/safely"
)

// Mirror follows the selected objects, and keeps of each only the fields that T has.
// It lags behind the server, so it may inform a page but never a gate.
type Mirror[T any] struct {
	store    cache.Store
	informer cache.Controller
}

// kept is what a Mirror holds of an object. The store needs the metadata for its keys.
type kept[T any] struct {
	metav1.PartialObjectMetadata
	value T
}

func keep[T any](whole *unstructured.Unstructured) (*kept[T], error) {
	k := new(kept[T])
	k.Namespace, k.Name, k.ResourceVersion = whole.GetNamespace(), whole.GetName(), whole.GetResourceVersion()
	whole.SetManagedFields(nil) // most of an object, and never read
	shareStrings(whole.Object)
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

// keepPage trims each page of a plain list as it comes. client-go would first gather every object whole.
func keepPage[T any](whole *unstructured.UnstructuredList) (*metav1.List, error) {
	page := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: whole.GetResourceVersion(), Continue: whole.GetContinue()}}
	for _, object := range whole.Items {
		k, err := keep[T](&object)
		if err != nil {
			return nil, err
		}
		page.Items = append(page.Items, runtime.RawExtension{Object: k})
	}
	return page, nil
}

// NewMirror returns a mirror that calls changed after each event, once it runs.
func NewMirror[T any](c *Client, q Query, changed func()) *Mirror[T] {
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
				return keepPage[T](page)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return c.resource(q).Watch(ctx, q.narrow(options))
			},
		},
		Transform: func(object any) (any, error) {
			if whole, ok := object.(*unstructured.Unstructured); ok {
				return keep[T](whole)
			}
			return object, nil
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

// Items returns the objects, in no order.
func (m *Mirror[T]) Items() []T {
	all := m.store.List()
	items := slices.Grow([]T(nil), len(all))
	for _, item := range all {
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

// Mirrors are mirrors of one server that are looked at together.
type Mirrors struct {
	client *Client
	all    []cache.Controller
	dirty  chan struct{}
}

// NewMirrors returns an empty set.
func NewMirrors(c *Client) *Mirrors { return &Mirrors{client: c, dirty: make(chan struct{}, 1)} }

// AddMirror adds a mirror to the set, and returns its Items.
func AddMirror[T any](set *Mirrors, q Query) func() []T {
	m := NewMirror[T](set.client, q, set.changed)
	set.all = append(set.all, m.informer)
	return m.Items
}

// AddOptionalMirror is AddMirror for a kind that few clusters have. If that is not served, there are no
// items. If it may not be listed, there are none either, and denied says so: all other clusters still show.
func AddOptionalMirror[T any](ctx context.Context, set *Mirrors, q Query, served bool) (items func() []T, denied string, err error) {
	none := func() []T { return nil }
	if !served {
		return none, "", nil
	}
	if err := set.client.MayList(ctx, q); fleet.CodeOf(err) == fleet.Refused {
		return none, fleet.MessageOf(err), nil
	} else if err != nil {
		return none, "", err
	}
	return AddMirror[T](set, q), "", nil
}

func (set *Mirrors) changed() {
	select {
	case set.dirty <- struct{}{}:
	default:
	}
}

// After a report, mirrors rest for some times as long as it took.
const (
	restFactor  = 4
	longestRest = 2 * time.Second
)

// Run calls report once every mirror is complete, and after each change but at most once a pace, until ctx ends or report fails.
func (set *Mirrors) Run(ctx context.Context, pace time.Duration, report func() error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, each := range set.all {
		running.Go(func() { each.RunWithContext(ctx) })
	}
	for _, each := range set.all {
		synced := func(context.Context) (bool, error) { return each.HasSynced(), nil }
		if err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, synced); err != nil {
			return err
		}
	}

	set.changed()
	for {
		select {
		case <-set.dirty:
		case <-ctx.Done():
			return ctx.Err()
		}
		began := time.Now()
		if err := report(); err != nil {
			return err
		}
		// A report covers every object, so in a large fleet that is never still, reports would take all the time there is.
		select {
		case <-time.After(max(pace, min(restFactor*time.Since(began), longestRest))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
