package jobs

import (
	"context"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
)

// PruneDaily calls Prune once a day, until ctx ends.
func (e Env) PruneDaily(ctx context.Context) error {
	loop := NewLoop()
	loop.Trigger(time.Minute) // the server is busy right after its start
	loop.Run(ctx, e.Log.With("job", "prune"), func(ctx context.Context) error {
		loop.Trigger(24 * time.Hour)
		return e.Prune(ctx)
	})
	return nil
}

// Prune deletes the progress lines of old timelines. Their audit rows stay.
func (e Env) Prune(ctx context.Context) error {
	return e.DB.Update(ctx, func(tx db.Tx) error { return tx.Prune(ctx, e.Now().Add(-fleet.TimelineRetention)) })
}
