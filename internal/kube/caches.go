package kube

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Caches is a set of informer caches for one API server, which run and report together.
type Caches struct {
	client    *Client
	resources []string
	required  []Query // the queries whose list permission CheckAccess has to check
	all       []untypedCache
	dirty     chan struct{}
}

// untypedCache is the part of a cache that does not depend on its object type.
type untypedCache interface {
	RunWithContext(context.Context)
	HasSynced() bool
	state(synced bool, now time.Time) (current bool, stale fleet.Staleness)
	undecodable() []Undecodable
	count() int
}

// NewCaches returns an empty set.
func NewCaches(c *Client) *Caches { return &Caches{client: c, dirty: make(chan struct{}, 1)} }

// AddCache adds a cache to the set, and returns a function that lists its objects, in no order.
func AddCache[T any](set *Caches, q Query) func() []*T {
	set.required = append(set.required, q)
	return addCache[T](set, q).items
}

// AddTrimmedCache is AddCache for objects that are many. It decodes each as a T, and keeps only what trim makes of that.
func AddTrimmedCache[T, Kept any](set *Caches, q Query, trim func(T) Kept) func() []*Kept {
	set.required = append(set.required, q)
	objects := addCache[Kept](set, q)
	objects.decode = func(from *unstructured.Unstructured, into *Kept) error {
		var whole T
		err := decode(from, &whole)
		*into = trim(whole)
		return err
	}
	return objects.items
}

func addCache[T any](set *Caches, q Query) *objectCache[T] {
	objects := newObjectCache[T](set.client, q, set.Changed)
	set.all, set.resources = append(set.all, objects), append(set.resources, q.Resource.String())
	return objects
}

// AddOptionalCache adds a cache for a kind that few clusters have. If the kind is not served, items is empty.
// If listing it is forbidden, items is empty and denied says why, so that all other clusters still show.
func AddOptionalCache[T any](ctx context.Context, set *Caches, q Query, served bool) (items func() []*T, denied string, err error) {
	none := func() []*T { return nil }
	if !served {
		return none, "", nil
	}
	if err := set.client.MayList(ctx, q); fault.CodeOf(err) == fault.Refused {
		return none, fault.MessageOf(err), nil
	} else if err != nil {
		return none, "", err
	}
	return addCache[T](set, q).items, "", nil
}

// Has reports whether the set has a cache of a resource.
func (set *Caches) Has(resource schema.GroupVersionResource) bool {
	return slices.Contains(set.resources, resource.String())
}

// CheckAccess checks that every cache may list its objects, and returns the resources that the set watches.
func (set *Caches) CheckAccess(ctx context.Context) (resources []string, err error) {
	for _, q := range set.required {
		if err := set.client.MayList(ctx, q); err != nil {
			return nil, err
		}
	}
	return set.resources, nil
}

// Undecodable returns the objects that the caches left out because they do not decode, in no order.
func (set *Caches) Undecodable() (found []Undecodable) {
	for _, each := range set.all {
		found = append(found, each.undecodable()...)
	}
	return found
}

// SyncState says how up to date a set of caches is.
type SyncState struct {
	Complete bool            // every cache has finished its first list
	Stale    fleet.Staleness // of the cache that has had no watch for the longest time
	current  bool            // every cache has synced and has a healthy watch
}

func (set *Caches) syncState() SyncState {
	combined := SyncState{Complete: true, current: true}
	for _, each := range set.all {
		synced := each.HasSynced()
		current, stale := each.state(synced, time.Now())
		combined.Complete, combined.current = combined.Complete && synced, combined.current && current
		if !stale.IsZero() && (combined.Stale.IsZero() || stale.Since.Before(combined.Stale.Since)) {
			combined.Stale = stale
		}
	}
	return combined
}

// Changed makes Run report again, as an event of a cache does.
func (set *Caches) Changed() {
	select {
	case set.dirty <- struct{}{}:
	default:
	}
}

// Pace is the pause after each report. A report covers every object, so the pause grows with their number.
type Pace struct{ PerObject, Min, Max time.Duration }

func (set *Caches) pause(pace Pace) time.Duration {
	var objects time.Duration
	for _, each := range set.all {
		objects += time.Duration(each.count())
	}
	return max(pace.Min, min(objects*pace.PerObject, pace.Max))
}

// Run starts the caches and calls report once they have synced, and then after each change, at the given pace.
// A broken watch and its recovery count as changes, and caches that never sync are reported as stale.
// Run returns when ctx ends or report fails.
func (set *Caches) Run(ctx context.Context, pace Pace, report func(SyncState) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, each := range set.all {
		running.Go(func() { each.RunWithContext(ctx) })
	}
	started := time.Now()
	_ = wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) { // it fails only with ctx
		now := set.syncState()
		return now.current || !now.Stale.IsZero() && (now.Complete || time.Since(started) > failureGrace), nil
	})

	set.Changed()
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for last := (SyncState{}); ; {
		var changed bool
		select {
		case <-set.dirty:
			changed = true
		case <-tick.C:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		now := set.syncState()
		if now.Stale.IsZero() && !now.current { // being within the grace period is not a recovery
			now.Stale = last.Stale
		}
		if !changed && now.Complete == last.Complete && now.Stale.IsZero() == last.Stale.IsZero() {
			continue
		}
		last = now
		if err := report(now); err != nil {
			return err
		}
		select {
		case <-time.After(set.pause(pace)):
		case <-ctx.Done():
		}
	}
}
