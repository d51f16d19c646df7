package jobs

import (
	"context"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
)

// PruneDaily takes the lines of progress out of old timelines, until ctx ends.
func (e Env) PruneDaily(ctx context.Context) error {
	due := newQueue()
	due.AddAfter("timelines", time.Minute) // not while a start is busy with all else
	due.work(ctx, e.Log.With("job", "prune"), func(ctx context.Context, id string) error {
		due.AddAfter(id, 24*time.Hour)
		return e.prune(ctx)
	})
	return nil
}

func (e Env) prune(ctx context.Context) error {
	return e.DB.Update(ctx, func(tx db.Tx) error { return tx.Prune(ctx, e.Now().Add(-fleet.TimelineRetention)) })
}
