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

// Mirrors are mirrors of one server that are looked at together.
type Mirrors struct {
	client    *Client
	resources []string
	required  []Query // of those, the ones that nobody has yet tried to list
	all       []untyped
	dirty     chan struct{}
}

// untyped is what a set needs of a mirror, whatever its objects.
type untyped struct {
	cache.Controller
	*liveness
	undecodable func() []Undecodable
}

// NewMirrors returns an empty set.
func NewMirrors(c *Client) *Mirrors { return &Mirrors{client: c, dirty: make(chan struct{}, 1)} }

// AddMirror adds a mirror to the set, and returns what lists its objects, in no order.
func AddMirror[T any](set *Mirrors, q Query) func() []*T {
	set.required = append(set.required, q)
	return addMirror[T](set, q)
}

func addMirror[T any](set *Mirrors, q Query) func() []*T {
	m := newMirror[T](set.client, q, set.changed)
	set.all, set.resources = append(set.all, untyped{m.informer, m.liveness, m.undecodable}), append(set.resources, q.Resource.String())
	return m.items
}

// AddOptionalMirror is AddMirror for a kind that few clusters have. If that is not served, there are no
// items. If it may not be listed, there are none either, and denied says so: all other clusters still show.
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

// Probe checks that every mirror may list its objects, and names what the set follows.
func (set *Mirrors) Probe(ctx context.Context) (resources []string, err error) {
	for _, q := range set.required {
		if err := set.client.MayList(ctx, q); err != nil {
			return nil, err
		}
	}
	return set.resources, nil
}

// Undecodable returns the objects that the mirrors leave out of their lists, in no order.
func (set *Mirrors) Undecodable() (found []Undecodable) {
	for _, each := range set.all {
		found = append(found, each.undecodable()...)
	}
	return found
}

// Sync is how far a set of mirrors agrees with its server.
type Sync struct {
	Complete bool            // every mirror has been listed
	Stale    fleet.Staleness // of the mirror that has gone unwatched the longest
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

// After a report, mirrors rest for some times as long as it took.
const (
	restFactor  = 4
	longestRest = 2 * time.Second
)

// Run calls report once every mirror is complete, and after each change but at most once a pace, until ctx ends or report fails.
// It is a change too when a watch breaks, and when all are back. Mirrors that stay incomplete are reported as stale.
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
		if now.Stale.IsZero() && !now.current { // a grace period is no recovery
			now.Stale = last.Stale
		}
		if !changed && now.Complete == last.Complete && now.Stale.IsZero() == last.Stale.IsZero() {
			continue
		}
		last = now
		if err := report(now); err != nil {
			return err
		}
		// A report covers every object, so in a large fleet that is never still, reports would take all the time there is.
		select {
		case <-time.After(max(pace, min(restFactor*time.Since(began), longestRest))):
		case <-ctx.Done():
		}
	}
}
