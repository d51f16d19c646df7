package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"slipway/handlers"
	"slipway/handlers/api"
	"slipway/internal/fault"
	"slipway/jobs"
)

// fail is the one place where an error becomes a response.
func (s *Server) fail(err error, c echo.Context) {
	r := c.Request()
	if fault.CodeOf(err) == fault.Internal && r.Context().Err() == nil {
		s.pages.Log.ErrorContext(r.Context(), "request failed", "method", r.Method, "route", c.Path(), "error", err)
	}
	if c.Response().Committed {
		return
	}

	err = jobs.ErrorWithRequestID(r.Context(), err)
	unauthenticated := fault.CodeOf(err) == fault.Unauthenticated
	switch {
	case isAPI(r) || c.Path() == socketPath || c.Path() == metricsPath:
		if unauthenticated {
			c.Response().Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
		}
		c.Response().Header().Set(echo.HeaderContentType, "application/problem+json")
		err = c.JSON(handlers.Status(err), api.Problem(err))
	case unauthenticated && r.Method == http.MethodGet && !handlers.IsLive(r.Context()):
		err = c.Redirect(http.StatusSeeOther, "/login?"+url.Values{"next": {r.URL.RequestURI()}}.Encode())
	case s.isOwnForm(c):
		err = s.refuseForm(c, err)
	default:
		err = s.pages.Error(c, err)
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		s.pages.Log.WarnContext(r.Context(), "cannot send an error", "error", err)
	}
}

var recoverPanics = middleware.RecoverWithConfig(middleware.RecoverConfig{
	DisableStackAll:     true,
	DisableErrorHandler: true,
	LogErrorFunc: func(_ echo.Context, cause error, stack []byte) error {
		return errors.Join(cause, errors.New(string(stack)))
	},
})
