package kube

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Mirrors is a set of informer caches for one API server, which run and report together.
type Mirrors struct {
	client    *Client
	resources []string
	required  []Query // the queries whose list permission Probe has to check
	all       []untyped
	dirty     chan struct{}
}

// untyped is the part of a cache that does not depend on its object type.
type untyped struct {
	cache.Controller
	*liveness
	undecodable func() []Undecodable
}

// NewMirrors returns an empty set.
func NewMirrors(c *Client) *Mirrors { return &Mirrors{client: c, dirty: make(chan struct{}, 1)} }

// AddMirror adds a cache to the set, and returns a function that lists its objects, in no order.
func AddMirror[T any](set *Mirrors, q Query) func() []*T {
	set.required = append(set.required, q)
	return addMirror[T](set, q)
}

func addMirror[T any](set *Mirrors, q Query) func() []*T {
	m := newMirror[T](set.client, q, set.changed)
	set.all, set.resources = append(set.all, untyped{m.informer, m.liveness, m.undecodable}), append(set.resources, q.Resource.String())
	return m.items
}

// AddOptionalMirror adds a cache for a kind that few clusters have. If the kind is not served, items is empty.
// If listing it is forbidden, items is empty and denied says why, so that all other clusters still show.
func AddOptionalMirror[T any](ctx context.Context, set *Mirrors, q Query, served bool) (items func() []*T, denied string, err error) {
	none := func() []*T { return nil }
	if !served {
		return none, "", nil
	}
	if err := set.client.MayList(ctx, q); fault.CodeOf(err) == fault.Refused {
		return none, fault.MessageOf(err), nil
	} else if err != nil {
		return none, "", err
	}
	return addMirror[T](set, q), "", nil
}

// Probe checks that every cache may list its objects, and returns the resources that the set watches.
func (set *Mirrors) Probe(ctx context.Context) (resources []string, err error) {
	for _, q := range set.required {
		if err := set.client.MayList(ctx, q); err != nil {
			return nil, err
		}
	}
	return set.resources, nil
}

// Undecodable returns the objects that the caches left out because they do not decode, in no order.
func (set *Mirrors) Undecodable() (found []Undecodable) {
	for _, each := range set.all {
		found = append(found, each.undecodable()...)
	}
	return found
}

// Sync says how up to date a set of caches is.
type Sync struct {
	Complete bool            // every cache has finished its first list
	Stale    fleet.Staleness // of the cache that has had no watch for the longest time
	current  bool
}

func (set *Mirrors) sync() Sync {
	whole := Sync{Complete: true, current: true}
	for _, each := range set.all {
		synced := each.HasSynced()
		current, stale := each.state(synced, time.Now())
		whole.Complete, whole.current = whole.Complete && synced, whole.current && current
		if !stale.IsZero() && (whole.Stale.IsZero() || stale.Since.Before(whole.Stale.Since)) {
			whole.Stale = stale
		}
	}
	return whole
}

func (set *Mirrors) changed() {
	select {
	case set.dirty <- struct{}{}:
	default:
	}
}

// After a report, Run pauses for restFactor times as long as the report took, up to longestRest.
const (
	restFactor  = 4
	longestRest = 2 * time.Second
)

// Run starts the caches and calls report once they have synced, and then after each change, at least pace apart.
// A broken watch and its recovery count as changes, and caches that never sync are reported as stale.
// Run returns when ctx ends or report fails.
func (set *Mirrors) Run(ctx context.Context, pace time.Duration, report func(Sync) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, each := range set.all {
		running.Go(func() { each.RunWithContext(ctx) })
	}
	started := time.Now()
	_ = wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) { // it fails only with ctx
		now := set.sync()
		return now.current || !now.Stale.IsZero() && (now.Complete || time.Since(started) > failureGrace), nil
	})

	set.changed()
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for last := (Sync{}); ; {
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
		began, now := time.Now(), set.sync()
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
		// A report covers every object, so without a pause a large, busy fleet would use a whole core.
		select {
		case <-time.After(max(pace, min(restFactor*time.Since(began), longestRest))):
		case <-ctx.Done():
		}
	}
}
