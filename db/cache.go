package db

import (
	"sync"

	"github.com/bits-and-blooms/bitset"
)

// caches is all that the package keeps in memory. Each entry is checked against a revision in the database before it is used.
type caches struct {
	readiness  readinessCache
	selections cache[selection]
	auditRows  cache[*bitset.BitSet] // of a role or a selector; shared, so never changed
}

// cache is a map of bounded size. It starts again once it is full: a few roles and selectors are in use at a time, and each is cheap to compute once.
type cache[V any] struct {
	mu      sync.Mutex
	entries map[string]V
	bytes   int
}

// maxCacheBytes is room for about 70 selections of 2,000 clusters, or 30 sets of a million audit rows.
const maxCacheBytes = 4 << 20

// get returns the zero value for a missing key.
func (c *cache[V]) get(key string) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[key]
}

func (c *cache[V]) put(key string, value V, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	bytes += len(key) + 128 // with the entry itself
	if c.bytes += bytes; c.entries == nil || c.bytes > maxCacheBytes {
		c.entries, c.bytes = map[string]V{}, bytes
	}
	c.entries[key] = value
}
