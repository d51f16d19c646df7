package jobs

import (
	"context"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
)

// prunePass is the daily pruning of timelines, by its place in the queue of upgrade IDs.
const prunePass = "prune"

func (s *Upgrades) prune(ctx context.Context) error {
	s.queue.AddAfter(prunePass, 24*time.Hour)
	return s.DB.Update(ctx, func(tx db.Tx) error { return tx.Prune(ctx, s.Now().Add(-fleet.TimelineRetention)) })
}
