// Package jobs holds what the services below it share: their environment, work queues, watches, and the upkeep of warnings.
//
// Those services make every change to Slipway's state. Each reaches clusters, AWS and the other services only through the small interfaces that it declares.
package jobs

import (
	"context"
	"log/slog"
	"time"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Env is what every job works with.
type Env struct {
	DB        *db.DB
	Log       *slog.Logger
	Now       func() time.Time
	Lifecycle fleet.Lifecycle
	Rules     fleet.Rules
}

type requestIDKey struct{}

// WithRequestID records which request some work is for, so that its log lines can say so.
func WithRequestID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestIDKey{}, id)
}

// RequestID returns the ID of the request that some work is for, or "".
func RequestID(ctx context.Context) string {
	id, _ := ctx.Value(requestIDKey{}).(string)
	return id
}

// Traceable returns what to answer for err. An internal error's cause is only in the log, so it names the request to look for.
func Traceable(ctx context.Context, err error) error {
	if id := RequestID(ctx); id != "" && fault.CodeOf(err) == fault.Internal {
		return fault.Errorf(fault.Internal, "%s, under the request ID %s", fault.MessageOf(err), id)
	}
	return err
}
