package kube

import (
	"context"
	"log/slog"

	"github.com/go-logr/logr"
)

// WithLog sends what client-go says about calls under ctx to log, and only at
// the debug level: it repeats each failure that a check has already reported.
func WithLog(ctx context.Context, log *slog.Logger) context.Context {
	if !log.Enabled(ctx, slog.LevelDebug) {
		log = slog.New(slog.DiscardHandler)
	}
	return logr.NewContextWithSlogLogger(ctx, log)
}
