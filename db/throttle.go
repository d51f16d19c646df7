package db

import (
	"context"
	"runtime"
	"time"

	"slipway/internal/fault"
)

// maxReaders is the size of the pool of connections that read.
const maxReaders = 8

// throttle limits how much heavy work runs at once. Its slots go to the waiters in order. A nil throttle never waits.
type throttle struct {
	slots   chan struct{}
	timeout time.Duration
}

// newThrottle leaves half of the cores and most of the connections to the jobs, the probes, sign-in and live pages.
func newThrottle() *throttle {
	return &throttle{slots: make(chan struct{}, min(max(runtime.GOMAXPROCS(0)/2, 1), maxReaders/2-1)), timeout: 20 * time.Second}
}

var errTooManySearches = fault.Errorf(fault.Unavailable, "Slipway is busy with other searches and exports: try again in a minute")

func (t *throttle) run(ctx context.Context, work func() error) error {
	if t == nil {
		return work()
	}
	if slots, ok := ctx.Value(heldSlotKey{}).(chan struct{}); ok {
		<-slots
		defer func() { slots <- struct{}{} }() // it waits only for the others that hold one, and none of those is throttled
	}
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
		return work()
	case <-time.After(t.timeout):
		return errTooManySearches
	case <-ctx.Done():
		return ctx.Err()
	}
}

// throttled returns a reader whose statements each wait for a slot. A search gives its slot back between statements,
// so a light one does not wait for all of a heavy one.
func (r Reader) throttled() Reader {
	r.isThrottled = true
	return r
}

// Throttle runs work that needs a core for long, once it has a slot among the searches. The work must not query or wait.
func (r Reader) Throttle(ctx context.Context, work func() error) error {
	return r.throttle.run(ctx, work)
}

type heldSlotKey struct{}

// WithHeldSlot returns a context for a goroutine that holds a slot of its own semaphore whenever it queries.
// A throttled statement gives that slot up meanwhile, so that nobody else waits for the search.
func WithHeldSlot(ctx context.Context, semaphore chan struct{}) context.Context {
	return context.WithValue(ctx, heldSlotKey{}, semaphore)
}
