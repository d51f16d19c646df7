package kube

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// followPace is slow for its size, since whoever is told of a change reads every object again and writes what they saw.
var followPace = Pace{PerObject: time.Millisecond, Min: 50 * time.Millisecond, Max: 5 * time.Second}

// Follow runs the caches until ctx ends, and lends them to the client's [Client.Cached] view.
// It calls changed once they have synced, and after each change. It reconnects by itself.
func (set *Caches) Follow(ctx context.Context, changed func()) {
	set.client.followed.add(set)
	defer set.client.followed.remove(set)
	_ = set.Run(ctx, followPace, func(SyncState) error { changed(); return nil }) // it fails only with ctx
}

// followedCaches are the sets that are being followed on one client.
type followedCaches struct {
	mu   sync.Mutex
	sets []*Caches
}

func (f *followedCaches) add(set *Caches) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sets = append(f.sets, set)
}

func (f *followedCaches) remove(set *Caches) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sets = slices.DeleteFunc(f.sets, func(each *Caches) bool { return each == set })
}

// Cached returns a view of the client that reads from a followed cache where one has the same query and type, and from the server otherwise.
// What it reads may be stale, so it can show that a step must wait, and never that a step may go on. Callers must not modify the objects.
func (c *Client) Cached() *Client {
	view := *c
	view.cached = true
	return &view
}

// ReadsCaches reports whether the client is a [Client.Cached] view.
func (c *Client) ReadsCaches() bool { return c.cached }

// IsCached reports whether the [Client.Cached] view would answer a query without the server.
func IsCached[T any](c *Client, q Query) bool { return followedCache[T](c, q) != nil }

// followedCache returns a cache of the query that has synced and has an open watch, or nil.
func followedCache[T any](c *Client, q Query) *objectCache[T] {
	c.followed.mu.Lock()
	defer c.followed.mu.Unlock()
	for _, set := range c.followed.sets {
		for _, each := range set.all {
			if objects, ok := each.(*objectCache[T]); ok && objects.query == q {
				if current, _ := objects.state(objects.HasSynced(), time.Now()); current {
					return objects
				}
			}
		}
	}
	return nil
}

// listCached returns the objects in the server's order. It reports false if the server must be asked.
func listCached[T any](c *Client, q Query) ([]T, bool) {
	if !c.cached {
		return nil, false
	}
	objects := followedCache[T](c, q)
	if objects == nil {
		return nil, false
	}
	entries := objects.entries()
	slices.SortFunc(entries, func(a, b *cacheEntry[T]) int {
		return cmp.Or(cmp.Compare(a.key.Namespace, b.key.Namespace), cmp.Compare(a.key.Name, b.key.Name))
	})
	values := make([]T, len(entries))
	for i, entry := range entries {
		if entry.undecodable != nil { // a list without it would hide a Machine
			return nil, false
		}
		values[i] = entry.value
	}
	return values, true
}
