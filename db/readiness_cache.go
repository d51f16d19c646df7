package db

import (
	"context"
	"slices"
	"sync"
	"unique"

	"slipway/internal/fleet"
)

// readinessCache holds every cluster's readiness as of a revision. Counting and grouping a fleet takes all of it,
// and decoding that for each page would take many times as long as the page.
type readinessCache struct {
	mu       sync.Mutex
	revision int64
	byID     map[string]cachedReadiness
	sorted   []*fleet.ClusterReadiness // copied before a change, since readers hold it
}

type cachedReadiness struct {
	*fleet.ClusterReadiness
	handles []unique.Handle[string] // they keep its interned strings canonical
}

// read brings the cache up to date. It reads the revisions first, so a cluster that changes meanwhile is read again the next time.
func (cache *readinessCache) read(ctx context.Context, r Reader) ([]*fleet.ClusterReadiness, error) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	type change struct {
		revision  int64
		clusterID string
	}
	changes, err := all(ctx, r, func(c *change) []any { return []any{&c.revision, &c.clusterID} },
		`SELECT revision, cluster_id FROM readiness_changes WHERE revision > ? ORDER BY revision`, cache.revision)
	if err != nil || len(changes) == 0 {
		return cache.sorted, err
	}
	fresh, err := r.readReadiness(ctx, `c.id IN (SELECT cluster_id FROM readiness_changes WHERE revision > ?)`, cache.revision)
	if err != nil {
		return nil, err
	}
	if cache.byID == nil {
		cache.byID = map[string]cachedReadiness{}
	}
	cache.sorted, cache.revision = slices.Clone(cache.sorted), changes[len(changes)-1].revision
	for _, c := range changes {
		cache.remove(c.clusterID)
	}
	for _, c := range fresh {
		cache.remove(c.ID) // it may have changed between the two queries
		cache.byID[c.ID], cache.sorted = interned(c), slices.Insert(cache.sorted, cache.position(c), c)
	}
	return cache.sorted, nil
}

func (cache *readinessCache) position(c *fleet.ClusterReadiness) int {
	i, _ := slices.BinarySearchFunc(cache.sorted, c, (*fleet.ClusterReadiness).CompareName)
	return i
}

func (cache *readinessCache) remove(id string) {
	if c, cached := cache.byID[id]; cached {
		i := cache.position(c.ClusterReadiness)
		cache.sorted = slices.Delete(cache.sorted, i, i+1)
		delete(cache.byID, id)
	}
}

// interned has a cluster share the strings that repeat across a fleet. That saves memory, and most of a large page's time would go to fetching each copy.
func interned(c *fleet.ClusterReadiness) cachedReadiness {
	entry := cachedReadiness{ClusterReadiness: c}
	intern := func(texts ...*string) {
		for _, text := range texts {
			handle := unique.Make(*text)
			*text, entry.handles = handle.Value(), append(entry.handles, handle)
		}
	}
	labels := make(map[string]string, len(c.Labels))
	for key, value := range c.Labels {
		intern(&key, &value)
		labels[key] = value
	}
	// Decoding leaves slices with room to spare.
	c.Labels, c.Addons.Addons, c.Assessments = labels, slices.Clone(c.Addons.Addons), slices.Clone(c.Assessments)
	for i := range c.Addons.Addons {
		a := &c.Addons.Addons[i]
		intern(&a.Name, &a.Version, &a.Image, &a.Kind, &a.Workload)
	}
	for i := range c.History {
		intern((*string)(&c.History[i].Verdict))
	}
	for i := range c.Assessments {
		a := &c.Assessments[i]
		intern((*string)(&a.Verdict))
		a.Findings = slices.Clone(a.Findings)
		for j := range a.Findings {
			f := &a.Findings[j]
			intern((*string)(&f.Cause), (*string)(&f.Outcome), &f.Subject, &f.Fix, &f.Message)
		}
	}
	entry.handles = slices.Clone(entry.handles)
	return entry
}
