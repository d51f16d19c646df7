package jobs

import (
	"context"
	"time"
)

// IndexAudit extends the index of the audit trail at the start and then each minute, until ctx ends.
func (e Env) IndexAudit(ctx context.Context) error {
	loop := NewLoop()
	loop.Trigger(0)
	loop.Run(ctx, e.Log.With("job", "index"), func(ctx context.Context) error {
		loop.Trigger(time.Minute)
		return e.DB.IndexAudit(ctx)
	})
	return nil
}
