package jobs

import (
	"context"
	"log/slog"
	"time"
)

// Loop runs one task each time that it is triggered, never twice at once, and retries a failure with backoff.
type Loop struct{ *Queue }

// NewLoop returns a loop that has not been triggered. Its owner must shut it down.
func NewLoop() Loop { return Loop{NewQueue()} }

// Trigger schedules the task after a delay, unless it is already due sooner.
func (l Loop) Trigger(delay time.Duration) { l.AddAfter("all", delay) }

// Run runs the task whenever it is due, until ctx ends.
func (l Loop) Run(ctx context.Context, log *slog.Logger, task func(context.Context) error) {
	l.Work(ctx, log, func(ctx context.Context, _ string) error { return task(ctx) })
}
