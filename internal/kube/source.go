package kube

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// source lists and watches for an informer, and stops before that holds more than the limit.
type source[T any] struct {
	client *Client
	query  Query
	live   *liveness
	store  cache.Store
	limit  int // in bytes

	mu        sync.Mutex
	taken     int             // bytes of this list, or of the store and this watch's events
	openWatch watch.Interface // nil until the first
}

// list trims each page as it comes. client-go would first gather every object whole.
func (s *source[T]) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	// client-go would take a list of any age, and a cluster that an old one lacks would go missing. It would also ask for some in one piece.
	options.ResourceVersion, options.Limit = "", pageSize
	whole, err := fitPage(&options, func() (*unstructured.UnstructuredList, error) {
		return s.client.resource(s.query).List(ctx, s.query.narrow(options))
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
		k := keep[T](&object)
		if s.taken += k.size; s.taken > s.limit {
			return nil, s.fail(errListTooLarge(s.query.Resource.Resource, s.limit), "list")
		}
		page.Items = append(page.Items, runtime.RawExtension{Object: k})
	}
	return page, nil
}

func (s *source[T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	held := 0
	for _, item := range s.store.List() {
		if k, ok := item.(*kept[T]); ok {
			held += k.size
		}
	}
	s.mu.Lock()
	streamedTooMuch := options.SendInitialEvents != nil && s.taken > s.limit // client-go would stream it again at once, and now lists
	s.mu.Unlock()
	if held > s.limit || streamedTooMuch {
		return nil, s.fail(errListTooLarge(s.query.Resource.Resource, s.limit), "watch")
	}
	w, err := s.client.resource(s.query).Watch(ctx, s.query.narrow(options))
	if err != nil {
		return nil, s.fail(err, "watch")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken, s.openWatch = held, w
	return s.live.opened(w), nil
}

// transform trims the object of an event. Past the limit it ends the watch, and the next one counts what is really held.
func (s *source[T]) transform(object any) (any, error) {
	whole, ok := object.(*unstructured.Unstructured)
	if !ok {
		return object, nil
	}
	k := keep[T](whole)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken += k.size; s.taken > s.limit && s.openWatch != nil {
		s.openWatch.Stop()
	}
	return k, nil
}

func (s *source[T]) fail(err error, verb string) error {
	s.live.failed(s.client.explainDenial(err, Rule(verb, s.query.Resource)))
	return err
}
