// Package jobs holds what the services in its subpackages share: their environment, work queues, watches, and the updating of warnings.
//
// Those services make every change to Slipway's state. Each one calls clusters, AWS and other services only through small interfaces that it declares.
package jobs

import (
	"context"
	"log/slog"
	"time"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Env holds the dependencies that every service has.
type Env struct {
	DB        *db.DB
	Log       *slog.Logger
	Now       func() time.Time
	Lifecycle fleet.Lifecycle
	Rules     func() fleet.Rules // the config file can change while Slipway runs
}

type requestIDKey struct{}

// WithRequestID attaches the ID of an HTTP request to ctx, for log lines.
func WithRequestID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestIDKey{}, id)
}

// RequestID returns the request ID in ctx, or "".
func RequestID(ctx context.Context) string {
	id, _ := ctx.Value(requestIDKey{}).(string)
	return id
}

// ErrorWithRequestID adds the request ID to an internal error, so that the user can find its cause in the log. It returns other errors unchanged.
func ErrorWithRequestID(ctx context.Context, err error) error {
	if id := RequestID(ctx); id != "" && fault.CodeOf(err) == fault.Internal {
		return fault.Errorf(fault.Internal, "%s, under the request ID %s", fault.MessageOf(err), id)
	}
	return err
}
