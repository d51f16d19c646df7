package web

import (
	"net/http"
	"net/url"
	"path"

	"github.com/labstack/echo/v4"

	"slipway/handlers"
	"slipway/internal/fault"
)

// formPages maps a form's action to its page. For any other action, the page is the nearest parent path, with the action's query.
var formPages = map[string]string{
	"/clusters":      "/clusters/import",
	"/clusters/test": "/clusters/import",
	"/rollouts":      "/rollouts/new",
	"/rollouts/new":  "/rollouts/new",
}

// pageOf returns the address of the page that has the form with this action.
func (s *Server) pageOf(action *url.URL) url.URL {
	if page, listed := formPages[action.Path]; listed {
		return url.URL{Path: page}
	}
	page := url.URL{Path: action.Path, RawQuery: action.RawQuery}
	for page.Path != "/" && (!s.has(s.routeOf(http.MethodGet, &page)) || s.takesOnlyForms(&page)) {
		page.Path = path.Dir(page.Path)
	}
	return page
}

func (s *Server) routeOf(method string, address *url.URL) route {
	r := &http.Request{Method: method, URL: address}
	c := s.echo.NewContext(r, nil)
	s.echo.Router().Find(method, echo.GetPath(r), c)
	return route{method, c.Path()}
}

func (s *Server) has(r route) bool {
	_, known := s.rules[r]
	return known
}

func (s *Server) takesOnlyForms(address *url.URL) bool {
	form := s.routeOf(http.MethodPost, address)
	return s.has(form) && !s.has(route{http.MethodGet, form.path})
}

// redirectToForm redirects a GET of a form's action to the page with the form.
func (s *Server) redirectToForm(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if r.Method != http.MethodGet || isAPI(r) || !s.takesOnlyForms(r.URL) {
			return next(c)
		}
		page := s.pageOf(r.URL)
		return c.Redirect(http.StatusSeeOther, page.RequestURI())
	}
}

// isOwnForm reports whether a request is a form from Slipway's own pages. Cross-site forms are rejected directly, and their text is not kept.
func (s *Server) isOwnForm(c echo.Context) bool {
	r := c.Request()
	return handlers.IsForm(r) && s.has(route{r.Method, c.Path()}) && !s.isCrossSite(r)
}

// refuseForm redirects back to the form, through the sign-in page if the session has ended.
func (s *Server) refuseForm(c echo.Context, problem error) error {
	code := fault.CodeOf(problem)
	refuse := func(c echo.Context) error {
		switch {
		case code != fault.Unauthenticated || s.rules[route{http.MethodPost, c.Path()}].public:
			return s.pages.Refuse(c, problem)
		case c.Path() == "/logout":
			return c.Redirect(http.StatusSeeOther, "/login")
		}
		return s.pages.RefuseSignedOut(c)
	}
	// If authorize rejected the request, its body is still unread. It may be the second click on a button that removed the sender's own access.
	unread := c.Request().PostForm == nil && (code == fault.Unauthenticated || code == fault.Forbidden || code == fault.NotFound)
	if unread && bufferBody(c) == nil {
		refuse = s.pages.Deduplicate(refuse)
	}
	return refuse(c)
}
