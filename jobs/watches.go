package jobs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"slipway/internal/safely"
)

// Watches keeps at most one long-lived goroutine for each ID.
type Watches struct {
	log *slog.Logger

	mu      sync.Mutex
	byID    map[string]watch
	closed  bool
	running sync.WaitGroup
}

type watch struct {
	key    string
	cancel context.CancelFunc
}

// NewWatches returns an empty set. Its owner must close it.
func NewWatches(log *slog.Logger) *Watches { return &Watches{log: log, byID: map[string]watch{}} }

// Ensure starts run for an ID, unless the ID already has a watch with the same key. A watch with another key is stopped, so the key must cover what is watched, and with which credentials.
func (w *Watches) Ensure(ctx context.Context, id, key string, run func(context.Context) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	if old, ok := w.byID[id]; ok {
		if old.key == key {
			return
		}
		old.cancel()
	}
	ctx, cancel := context.WithCancel(ctx)
	w.byID[id] = watch{key, cancel}
	w.running.Go(func() { w.keepRunning(ctx, id, run) })
}

// keepRunning restarts run with backoff whenever it ends, because without a watch no event would trigger a reconcile.
func (w *Watches) keepRunning(ctx context.Context, id string, run func(context.Context) error) {
	for delay := MinBackoff; ; delay = min(2*delay, MaxBackoff) {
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

// Stop ends the ID's watch, if it has one.
func (w *Watches) Stop(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old, ok := w.byID[id]; ok {
		old.cancel()
		delete(w.byID, id)
	}
}

// Close ends every watch and waits for it. No watch starts afterwards.
func (w *Watches) Close() {
	w.mu.Lock()
	w.closed = true
	for _, each := range w.byID {
		each.cancel()
	}
	w.mu.Unlock()
	w.running.Wait()
}
