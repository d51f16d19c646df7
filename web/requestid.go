package web

import (
	"context"
	"log/slog"
	"regexp"

	"github.com/labstack/echo/v4"

	"slipway/handlers"
	"slipway/internal/fleet"
	"slipway/jobs"
)

// validRequestID matches the IDs that proxies generate, and nothing that could break a log line or a page.
var validRequestID = regexp.MustCompile(`^[\w.=-]{1,128}$`)

// assignRequestID gives each request an ID. The hub's renders get none, or an error page would change and be sent again each time.
func (s *Server) assignRequestID(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if handlers.IsLive(r.Context()) {
			return next(c)
		}
		id := r.Header.Get(echo.HeaderXRequestID)
		if !s.Proxy.trusts(peer(r)) || !validRequestID.MatchString(id) {
			id = fleet.NewID()
		}
		c.Response().Header().Set(echo.HeaderXRequestID, id)
		c.SetRequest(r.WithContext(jobs.WithRequestID(r.Context(), id)))
		return next(c)
	}
}

// LogRequestIDs adds the request's ID to each line that is logged with a request's context.
func LogRequestIDs(next slog.Handler) slog.Handler { return idHandler{next} }

type idHandler struct{ slog.Handler }

func (h idHandler) Handle(ctx context.Context, line slog.Record) error {
	if id := jobs.RequestID(ctx); id != "" {
		line = line.Clone()
		line.AddAttrs(slog.String("requestId", id))
	}
	return h.Handler.Handle(ctx, line)
}

func (h idHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return idHandler{h.Handler.WithAttrs(attrs)}
}
func (h idHandler) WithGroup(name string) slog.Handler { return idHandler{h.Handler.WithGroup(name)} }
