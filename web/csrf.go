package web

import (
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"slipway/handlers"
	"slipway/internal/auth"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

var errCrossSite = fault.Errorf(fault.Forbidden, "this request came from another site")

// checkForgery rejects cross-site form submissions. The origin check protects sign-in,
// which has no session yet. The CSRF token protects browsers that send no origin.
func (s *Server) checkForgery(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if s.isCrossSite(r) {
			return errCrossSite
		}
		session := handlers.CallerOf(r.Context()).Session
		if session != "" && r.Method != http.MethodGet && !auth.SameToken(r.PostFormValue("csrf"), auth.FormToken(session)) {
			return fault.Errorf(fault.Forbidden, "this form is not from your present session, so nothing was changed: check it, and send it again")
		}
		return next(c)
	}
}

func (s *Server) isCrossSite(r *http.Request) bool {
	return new(http.CrossOriginProtection).Check(r) != nil && !s.Proxy.isOrigin(r)
}

// onLoopback prevents DNS rebinding, in which a site points its own name at this machine to pass as the same origin.
func onLoopback(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if !fleet.IsLoopback((&url.URL{Host: c.Request().Host}).Hostname()) {
			return fault.Errorf(fault.Forbidden, "the demo lets anyone sign in, so open it as localhost or 127.0.0.1")
		}
		return next(c)
	}
}

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

func secureHeaders(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		h := c.Response().Header()
		h.Set(echo.HeaderContentSecurityPolicy, contentPolicy)
		h.Set(echo.HeaderXContentTypeOptions, "nosniff")
		h.Set(echo.HeaderReferrerPolicy, "same-origin")
		h.Set(echo.HeaderCacheControl, "no-store")
		return next(c)
	}
}
