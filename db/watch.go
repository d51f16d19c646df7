package db

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Watch tells whether what was read from the database is still current.
//
// It records each query with a digest of its result. After a commit, it repeats those that name a changed table, and is stale if a result differs.
// Most commits are checks that change only when a cluster and its warnings were last seen. A Watch repeats nothing for those, and returns the new times.
type Watch struct {
	db   *DB
	wake chan struct{}

	mu           sync.Mutex
	reads        []read
	sortedBySeen bool            // a new time may change which clusters were read
	followed     map[string]bool // the IDs whose times are wanted; nil until Follow, so that none is missed meanwhile
	pending      changes
}

type watchKey struct{}

// watchOf returns the Watch that records the queries of a context, or nil.
func watchOf(ctx context.Context) *Watch {
	w, _ := ctx.Value(watchKey{}).(*Watch)
	return w
}

// unwatched returns a context whose queries no Watch records. It is for what never changes, or what another query checks.
func unwatched(ctx context.Context) context.Context { return context.WithValue(ctx, watchKey{}, nil) }

// NewWatch returns a Watch that has read nothing. The caller must close it.
func (d *DB) NewWatch() *Watch {
	w := &Watch{db: d, wake: make(chan struct{}, 1), pending: newChanges()}
	d.watches.Store(w, nil)
	return w
}

// Close stops the Watch.
func (w *Watch) Close() { w.db.watches.Delete(w) }

// Record forgets what was read before, and returns a context whose queries are recorded.
func (w *Watch) Record(ctx context.Context) context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reads, w.sortedBySeen, w.followed, w.pending = nil, false, nil, newChanges()
	return context.WithValue(ctx, watchKey{}, w)
}

// Follow narrows the times that Check returns to those of some clusters and warnings, until the next Record.
func (w *Watch) Follow(ids []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.followed = make(map[string]bool, len(ids))
	for _, id := range ids {
		w.followed[id] = true
	}
}

// Due receives when there is something to Check.
func (w *Watch) Due() <-chan struct{} { return w.wake }

// Check reports whether a recorded query would now return something else. If not, it returns the times that have moved since the last call, by ID.
// A query that fails counts as stale.
func (w *Watch) Check(ctx context.Context) (stale bool, seen map[string]time.Time) {
	w.mu.Lock()
	reads, changed := w.reads, w.pending
	w.pending = newChanges()
	w.mu.Unlock()
	if changed.memory || slices.ContainsFunc(reads, func(r read) bool { return r.mayBeAffectedBy(changed) && r.differs(ctx) }) {
		return true, nil
	}
	return false, changed.seen
}

// notifyWatches never waits for a query or for a Watch's user.
func (d *DB) notifyWatches(c changes) {
	for w := range d.watches.Range {
		w.(*Watch).notify(c)
	}
}

func (w *Watch) notify(c changes) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending.addTables(c)
	for id, at := range c.seen {
		if w.followed == nil || w.followed[id] {
			w.pending.seen[id] = at
		}
		if w.sortedBySeen {
			w.pending.tables["clusters"] = true
		}
	}
	if w.pending.beyondTimes() || len(w.pending.seen) > 0 {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// noteSort tells the context's Watch, if it has one, the order of a list of clusters that is about to be read.
func noteSort(ctx context.Context, sort string) {
	if w := watchOf(ctx); w != nil && strings.TrimPrefix(sort, "-") == "seen" {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.sortedBySeen = true
	}
}
