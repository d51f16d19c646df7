package web

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/handlers"
	"slipway/handlers/api"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
)

type route struct{ method, path string }

// rule says who may call a route.
type rule struct {
	public bool
	role   account.Role
	live   bool // the page can be streamed over a WebSocket
}

// authorize authenticates the caller and enforces the route's rule. A route without a rule is not served.
func (s *Server) authorize(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		rule, known := s.rules[route{r.Method, c.Path()}]
		if handlers.IsLive(r.Context()) && !rule.live {
			known = false
		}
		if known && rule.public {
			return next(c)
		}

		caller, err := s.authenticate(r)
		if err == nil && known {
			err = s.resolveMerged(c)
		}
		if err == nil && known {
			caller.User.Role, err = s.roleFor(c, caller.User, rule.role)
		}
		c.SetRequest(r.WithContext(handlers.WithCaller(r.Context(), caller)))
		switch allowed, _ := c.Get(echo.ContextKeyHeaderAllow).(string); {
		case err != nil:
			return err
		case !known && allowed != "":
			c.Response().Header().Set(echo.HeaderAllow, allowed)
			return fault.Errorf(fault.WrongMethod, "this address does not take %s", display.Sanitize(r.Method))
		case !known:
			return fault.Errorf(fault.NotFound, "there is nothing at this address")
		}
		return next(c)
	}
}

// reauthorize checks again once the body has been read, since a slow sender could outlast their session or their role.
func (s *Server) reauthorize(next echo.HandlerFunc) echo.HandlerFunc {
	authorize := s.authorize(next)
	return func(c echo.Context) error {
		if c.Request().Method == http.MethodGet {
			return next(c)
		}
		return authorize(c)
	}
}

// authenticate accepts an API token anywhere, but a cookie only for pages, so that the API is immune to cross-site request forgery.
func (s *Server) authenticate(r *http.Request) (handlers.Caller, error) {
	if scheme, token, _ := strings.Cut(r.Header.Get(echo.HeaderAuthorization), " "); strings.EqualFold(scheme, "Bearer") {
		user, inUse, err := s.pages.Accounts.ByToken(r.Context(), strings.TrimSpace(token))
		return handlers.Caller{User: user, Token: inUse}, err
	}
	if isAPI(r) {
		return handlers.Caller{}, fault.Errorf(fault.Unauthenticated, "send an API token in the header Authorization: Bearer TOKEN")
	}
	cookie, err := r.Cookie(handlers.SessionCookie)
	if err != nil {
		return handlers.Caller{}, fault.Errorf(fault.Unauthenticated, "sign in first")
	}
	user, inUse, err := s.pages.Accounts.BySession(r.Context(), cookie.Value)
	if err != nil {
		return handlers.Caller{}, err
	}
	return handlers.Caller{User: user, Token: inUse, Session: cookie.Value}, nil
}

// resolveMerged replaces the ID of a merged cluster with the surviving cluster's, so that old links and programs keep working.
// It applies only to reads: a script that removes a duplicate must not remove the surviving cluster.
func (s *Server) resolveMerged(c echo.Context) error {
	if c.Request().Method != http.MethodGet || !strings.HasPrefix(strings.TrimPrefix(c.Path(), api.Prefix), "/clusters/:id") {
		return nil
	}
	id, err := s.pages.DB.CurrentID(c.Request().Context(), c.Param("id"))
	c.SetParamValues(id)
	return err
}
