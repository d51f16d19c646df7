// Package web is the HTTP server: its routes, who may call each, and the hub
// that keeps open pages current.
package web

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/handlers"
	"slipway/internal/display"
)

// stopGrace is how long in-flight requests may take to finish when the server stops.
const stopGrace = 10 * time.Second

// Server serves the pages, the JSON API and the socket.
type Server struct {
	// Proxy and Metrics must be set before Serve is called.
	Proxy   ProxyConfig
	Metrics http.Handler

	echo  *echo.Echo
	pages *handlers.Pages
	hub   *hub
	rules map[route]rule
}

// New returns a server. If the fleet is simulated, its pages say so, and anyone may sign in as any role.
func New(services handlers.Services, simulated bool) *Server {
	s := &Server{echo: echo.New(), pages: &handlers.Pages{Services: services, Simulated: simulated}, rules: map[route]rule{}}
	s.hub = newHub(s.echo, services.Env, s.authenticate)
	s.echo.IPExtractor = func(r *http.Request) string { return s.Proxy.client(r) }
	s.echo.SchemeExtractor = func(r *http.Request) string { return s.Proxy.scheme(r) }
	s.echo.HTTPErrorHandler = s.fail
	s.pages.PageOf = s.pageOf
	s.echo.Use(s.assignRequestID, s.logRequests, recoverPanics, secureHeaders, s.redirectToForm)
	s.echo.Use(s.authorize, readBody, s.reauthorize, s.checkForgery, s.extendTimeout, s.pages.Deduplicate, s.pages.RestoreForm)
	s.addRoutes()
	return s
}

// Serve serves on the listener until ctx ends, and then shuts down gracefully.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	s.hub.running.Go(s.hub.noticeOtherWriters)
	defer s.hub.close()
	return s.serve(ctx, listener, s.echo)
}

func (s *Server) serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return context.WithoutCancel(ctx) }, // ctx carries client-go's logger
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.pages.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

func onlyReads(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead
}

// logRequests omits the query, which may hold the setup link's secret, and sanitizes the values that the client controls.
func (s *Server) logRequests(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		start := time.Now()
		if err := next(c); err != nil {
			c.Error(err)
		}
		r, level := c.Request(), slog.LevelInfo
		if onlyReads(r) {
			level = slog.LevelDebug
		}
		if !handlers.IsLive(r.Context()) {
			s.pages.Log.Log(r.Context(), level, "request", "method", display.Sanitize(r.Method), "path", display.Sanitize(r.URL.Path), "status", c.Response().Status,
				"user", handlers.CallerOf(r.Context()).User.Name, "address", c.RealIP(), "took", time.Since(start).Round(time.Millisecond))
		}
		return nil
	}
}

// changeTimeout is long, since a change may wait for a cluster or for AWS, and a bulk import waits for every cluster in it.
const changeTimeout = 20 * time.Minute

// extendTimeout extends the write deadline for changes, so that the response to a slow one is not lost.
// A form is handled to the end even if the browser disconnects, as it does on a second click.
func (s *Server) extendTimeout(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if !onlyReads(c.Request()) {
			if err := http.NewResponseController(c.Response()).SetWriteDeadline(time.Now().Add(changeTimeout)); err != nil {
				return err
			}
		}
		if r := c.Request(); handlers.IsForm(r) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), changeTimeout)
			defer cancel()
			defer context.AfterFunc(s.hub.ctx, cancel)()
			c.SetRequest(r.WithContext(ctx))
			defer func() { c.SetRequest(c.Request().WithContext(r.Context())) }()
		}
		return next(c)
	}
}
