package jobs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"slipway/internal/safely"
)

// watches keeps at most one long-lived goroutine for each ID.
type watches struct {
	log *slog.Logger

	mu      sync.Mutex
	byID    map[string]watch
	running sync.WaitGroup
}

type watch struct {
	subject string
	cancel  context.CancelFunc
}

func newWatches(log *slog.Logger) *watches { return &watches{log: log, byID: map[string]watch{}} }

// ensure starts run, unless the ID has a watch on the same subject.
func (w *watches) ensure(ctx context.Context, id, subject string, run func(context.Context) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old, ok := w.byID[id]; ok {
		if old.subject == subject {
			return
		}
		old.cancel()
	}
	ctx, cancel := context.WithCancel(ctx)
	w.byID[id] = watch{subject, cancel}
	w.running.Go(func() { w.keep(ctx, id, run) })
}

// keep starts run again whenever it ends, since without it no event would bring the next look.
func (w *watches) keep(ctx context.Context, id string, run func(context.Context) error) {
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		err := safely.Run(func() error { return run(ctx) })
		if ctx.Err() != nil {
			return
		}
		w.log.Warn("a watch ended, and will start again", "id", id, "error", err)
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
	}
}

func (w *watches) stop(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old, ok := w.byID[id]; ok {
		old.cancel()
		delete(w.byID, id)
	}
}
