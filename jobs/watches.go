package jobs

import (
	"context"
	"log/slog"
	"sync"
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
	ended   <-chan struct{}
	cancel  context.CancelFunc
}

func newWatches(log *slog.Logger) *watches { return &watches{log: log, byID: map[string]watch{}} }

// ensure starts run, unless the ID has a watch on the same subject that is still alive.
func (w *watches) ensure(ctx context.Context, id, subject string, run func(context.Context) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old, ok := w.byID[id]; ok {
		select {
		case <-old.ended:
		default:
			if old.subject == subject {
				return
			}
		}
		old.cancel()
	}

	ctx, cancel := context.WithCancel(ctx)
	w.byID[id] = watch{subject, ctx.Done(), cancel}
	w.running.Go(func() {
		defer cancel()
		if err := contain(func() error { return run(ctx) }); err != nil && ctx.Err() == nil {
			w.log.Warn("a watch ended, and starts again at the next look", "id", id, "error", err)
		}
	})
}

func (w *watches) stop(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old, ok := w.byID[id]; ok {
		old.cancel()
		delete(w.byID, id)
	}
}
