package kube

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"slipway/internal/fleet"
)

// Mirrors are mirrors of one server that are looked at together.
type Mirrors struct {
	client    *Client
	resources []string
	required  []Query // of those, the ones that nobody has yet tried to list
	all       []cache.Controller
	dirty     chan struct{}
	fail      context.CancelCauseFunc // ends Run
}

// NewMirrors returns an empty set.
func NewMirrors(c *Client) *Mirrors { return &Mirrors{client: c, dirty: make(chan struct{}, 1)} }

// AddMirror adds a mirror to the set, and returns what lists its objects, in no order.
func AddMirror[T any](set *Mirrors, q Query) func() []*T {
	set.required = append(set.required, q)
	return addMirror[T](set, q)
}

func addMirror[T any](set *Mirrors, q Query) func() []*T {
	m := newMirror[T](set.client, q, set.changed, func(err error) { set.fail(err) })
	set.all, set.resources = append(set.all, m.informer), append(set.resources, q.Resource.String())
	return m.items
}

// AddOptionalMirror is AddMirror for a kind that few clusters have. If that is not served, there are no
// items. If it may not be listed, there are none either, and denied says so: all other clusters still show.
func AddOptionalMirror[T any](ctx context.Context, set *Mirrors, q Query, served bool) (items func() []*T, denied string, err error) {
	none := func() []*T { return nil }
	if !served {
		return none, "", nil
	}
	if err := set.client.MayList(ctx, q); fleet.CodeOf(err) == fleet.Refused {
		return none, fleet.MessageOf(err), nil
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
// It also ends at an object that cannot be decoded, since a report without it would say that it is gone.
func (set *Mirrors) Run(ctx context.Context, pace time.Duration, report func() error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, set.fail = context.WithCancelCause(ctx)
	defer set.fail(nil)
	for _, each := range set.all {
		running.Go(func() { each.RunWithContext(ctx) })
	}
	for _, each := range set.all {
		synced := func(context.Context) (bool, error) { return each.HasSynced(), nil }
		_ = wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, synced) // it fails only with ctx
	}

	set.changed()
	for {
		select {
		case <-set.dirty:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		began := time.Now()
		if err := report(); err != nil {
			return err
		}
		// A report covers every object, so in a large fleet that is never still, reports would take all the time there is.
		select {
		case <-time.After(max(pace, min(restFactor*time.Since(began), longestRest))):
		case <-ctx.Done():
		}
	}
}
