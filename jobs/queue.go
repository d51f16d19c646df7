package jobs

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"slipway/internal/safely"
)

// Queue holds the IDs of things to reconcile. An ID that is added many times is reconciled once.
type Queue struct {
	workqueue.TypedRateLimitingInterface[string]
	started         atomic.Bool
	active, retries atomic.Int64
}

// The wait before a retry doubles from MinBackoff up to MaxBackoff.
const (
	MinBackoff = 250 * time.Millisecond
	MaxBackoff = 30 * time.Second
)

// NewQueue returns an empty queue. Its owner must shut it down.
func NewQueue() *Queue {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](MinBackoff, MaxBackoff)
	return &Queue{TypedRateLimitingInterface: workqueue.NewTypedRateLimitingQueue(backoff)}
}

// Work handles IDs until ctx ends, each in a goroutine of its own so that none
// delays another, and never one ID twice at once. A failure is retried with backoff.
func (q *Queue) Work(ctx context.Context, log *slog.Logger, handle func(ctx context.Context, id string) error) {
	q.WorkInSlots(ctx, log, 1, func(ctx context.Context, id string, release func()) error { release(); return handle(ctx, id) })
}

// WorkInSlots is Work for a whole fleet's IDs, which wait in the queue and not as goroutines.
// Each takes one of the slots until handle returns, or calls release.
func (q *Queue) WorkInSlots(ctx context.Context, log *slog.Logger, slots int, handle func(ctx context.Context, id string, release func()) error) {
	var running sync.WaitGroup
	defer running.Wait()
	context.AfterFunc(ctx, q.ShutDown)
	q.started.Store(true)
	for taken := make(chan struct{}, slots); ; {
		select {
		case taken <- struct{}{}:
		case <-ctx.Done():
			return
		}
		id, stopped := q.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		q.active.Add(1)
		running.Go(func() {
			defer q.active.Add(-1)
			defer q.Done(id)
			release := sync.OnceFunc(func() { <-taken })
			defer release()
			if err := safely.Run(func() error { return handle(ctx, id, release) }); err == nil {
				q.Forget(id)
			} else if ctx.Err() == nil {
				log.Warn("will try again", "id", id, "error", err)
				q.retries.Add(1)
				q.AddRateLimited(id)
			}
		})
	}
}

// Load describes how busy a service is.
type Load struct {
	Running bool
	Depth   int64 // IDs that are due or being reconciled
	Retries int64 // since the start
}

// Load counts the active IDs too. The queue's length alone would often be zero, because Work takes each ID at once.
func (q *Queue) Load() Load {
	return Load{Running: q.started.Load() && !q.ShuttingDown(), Depth: int64(q.Len()) + q.active.Load(), Retries: q.retries.Load()}
}

// Plus returns the load of two parts of one service.
func (l Load) Plus(other Load) Load {
	return Load{Running: l.Running && other.Running, Depth: l.Depth + other.Depth, Retries: l.Retries + other.Retries}
}
