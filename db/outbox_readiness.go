package db

import (
	"context"
	"time"

	"slipway/internal/fault"
	"slipway/internal/notice"
)

// LastReadinessSummary returns the latest summary that was queued for a receiver before a time, delivered or not. It is zero if there is none.
func (r Reader) LastReadinessSummary(ctx context.Context, receiver string, before time.Time) (notice.Notice, error) {
	d, err := one(ctx, r, "delivery", outbox.fields, outbox.query(`WHERE receiver = ? AND created_at < ? AND notice ->> 'occasion' = ? ORDER BY created_at DESC LIMIT 1`),
		receiver, millis{&before}, notice.OnReadiness)
	return d.Notice, fault.IgnoreNotFound(err)
}
