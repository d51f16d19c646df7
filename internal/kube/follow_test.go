package kube

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/testkit"
)

func TestTheCachedViewAsksTheServerWheneverItsCacheCouldHideAnObject(t *testing.T) {
	t.Parallel()
	events := make(chan string, 4)
	var down atomic.Bool
	c := clientOf(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !r.URL.Query().Has("watch"):
			reply(w, http.StatusOK, `{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {"name": "listed"}}]}`)
		case down.Load():
			reply(w, http.StatusServiceUnavailable, "")
		default:
			for reply(w, http.StatusOK, ""); http.NewResponseController(w).Flush() == nil; {
				event, open := <-events
				if !open {
					return
				}
				_, _ = fmt.Fprintln(w, event)
			}
		}
	}))
	endWatch := sync.OnceFunc(func() { close(events) })
	defer endWatch()
	send := func(change, metadata string) {
		events <- fmt.Sprintf(`{"type": %q, "object": {"apiVersion": "v1", "kind": "Node", "metadata": {"resourceVersion": "1", %s}}}`, change, metadata)
	}
	names := func(c *Client) (all string) {
		for _, n := range testkit.Must(c.Nodes(t.Context())) {
			all += n.Name + " "
		}
		return all
	}
	awaitCached := func(want string) {
		t.Helper()
		if !testkit.Eventually(20*time.Second, func() bool { return names(c.Cached()) == want }) {
			t.Errorf("the cached view has %q, want %q", names(c.Cached()), want)
		}
	}

	caches := NewCaches(c)
	AddCache[node](caches, nodesQuery)
	var following sync.WaitGroup
	defer following.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	following.Go(func() { caches.Follow(ctx, func() {}) })

	send("ADDED", `"name": "a"`)
	awaitCached("listed ")
	send("BOOKMARK", `"annotations": {"k8s.io/initial-events-end": "true"}`)
	awaitCached("a ")
	wantEqual(t, names(c), "listed ")
	send("ADDED", `"name": "b", "generation": "no number"`)
	awaitCached("listed ")
	send("MODIFIED", `"name": "b"`)
	awaitCached("a b ")
	down.Store(true)
	endWatch()
	if !testkit.Eventually(20*time.Second, func() bool { return !c.HasCachedNodes() }) {
		t.Error("a cache without a watch is still used")
	}
}
