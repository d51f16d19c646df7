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

// queue holds the IDs of things that need a look. An ID added many times is looked at once.
type queue struct {
	workqueue.TypedRateLimitingInterface[string]
	*counters
}

type counters struct {
	started         atomic.Bool
	inHand, retries atomic.Int64
}

// The wait before what failed is tried again doubles from the first to the last.
const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 30 * time.Second
)

func newQueue() queue {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, lastRetry)
	return queue{workqueue.NewTypedRateLimitingQueue(backoff), new(counters)}
}

// work handles IDs until ctx ends, each in a goroutine of its own so that none
// delays another, and never one ID twice at once. A failure is retried with backoff.
func (q queue) work(ctx context.Context, log *slog.Logger, handle func(ctx context.Context, id string) error) {
	var running sync.WaitGroup
	defer running.Wait()
	context.AfterFunc(ctx, q.ShutDown)
	q.started.Store(true)
	for {
		id, stopped := q.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		q.inHand.Add(1)
		running.Go(func() {
			defer q.inHand.Add(-1)
			defer q.Done(id)
			if err := safely.Run(func() error { return handle(ctx, id) }); err == nil {
				q.Forget(id)
			} else if ctx.Err() == nil {
				log.Warn("will try again", "id", id, "error", err)
				q.retries.Add(1)
				q.AddRateLimited(id)
			}
		})
	}
}
