package web

import (
	"context"
	"net"
	"net/http"

	"github.com/labstack/echo/v4"

	"slipway/internal/fault"
)

const metricsPath = "/metrics"

func (s *Server) healthz(c echo.Context) error {
	if err := s.pages.DB.Ping(c.Request().Context()); err != nil {
		return err
	}
	return c.String(http.StatusOK, "ok\n")
}

// readyz does not depend on any cluster or on AWS: people need Slipway most when those are down.
func (s *Server) readyz(c echo.Context) error {
	ctx := c.Request().Context()
	if err := s.pages.DB.Ping(ctx); err != nil {
		s.pages.Log.WarnContext(ctx, "not ready", "error", err)
		return c.String(http.StatusServiceUnavailable, "the database does not answer\n")
	}
	for _, load := range s.pages.Loads() {
		if !load.Running {
			return c.String(http.StatusServiceUnavailable, "the jobs are not running: the server is starting or stopping\n")
		}
	}
	return c.String(http.StatusOK, "ok\n")
}

func (s *Server) metrics(c echo.Context) error {
	if s.Metrics == nil {
		return fault.Errorf(fault.NotFound, "this server keeps no metrics")
	}
	s.Metrics.ServeHTTP(c.Response(), c.Request())
	return nil
}

// ServeMetrics serves only /metrics, without authentication, until ctx ends.
func (s *Server) ServeMetrics(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("GET "+metricsPath, s.Metrics)
	return s.serve(ctx, listener, mux)
}
