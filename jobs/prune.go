package jobs

import (
	"context"
	"errors"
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

// Prune deletes the progress lines of old timelines, and old results of checks that passed. Audit rows stay.
func (e Env) Prune(ctx context.Context) error {
	before := e.Now().Add(-fleet.TimelineRetention)
	return e.DB.Update(ctx, func(tx db.Tx) error { return errors.Join(tx.Prune(ctx, before), tx.PruneChecks(ctx, before)) })
}
