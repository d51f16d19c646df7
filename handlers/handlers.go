// Package handlers answers requests for pages: parse, call, render.
//
// A page reads the database only. What changes state goes through jobs.
package handlers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"unicode"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/jobs"
	"slipway/jobs/accounts"
	"slipway/jobs/clusters"
	"slipway/jobs/notify"
	"slipway/jobs/readiness"
	"slipway/jobs/reload"
	"slipway/jobs/upgrades"
	"slipway/jobs/vpcs"
	"slipway/views"
)

// Services holds the services behind the pages and the JSON API.
type Services struct {
	jobs.Env
	Accounts  *accounts.Service
	Clusters  *clusters.Service
	VPCs      *vpcs.Service
	Upgrades  *upgrades.Service
	Rollouts  *upgrades.Rollouts
	Readiness *readiness.Service
	Notifier  *notify.Service
	Config    *reload.Service
}

// Loads returns how busy each service is, by the name that its metrics carry.
func (s Services) Loads() map[string]jobs.Load {
	return map[string]jobs.Load{"check": s.Clusters.Load(), "vpc": s.VPCs.Load(), "upgrade": s.Upgrades.Load(), "rollout": s.Rollouts.Load(), "readiness": s.Readiness.Load()}
}

// Read returns a read-only database handle, limited to what the caller may see.
func (s Services) Read(ctx context.Context) db.Reader {
	return s.DB.Within(CallerOf(ctx).User.Clusters(account.Viewer))
}

// Pages has a method for each page and each form.
type Pages struct {
	Services
	Simulated bool // the fleet is the demo's
	// PageOf maps a form's action URL to the URL of the page that shows the form.
	PageOf func(action *url.URL) url.URL

	saved       savedForms
	submissions submissions
	drafts      drafts[fleet.Kubeconfig]
	proxies     drafts[fleet.ProxyURL]
}

func (p *Pages) read(c echo.Context) db.Reader { return p.Read(c.Request().Context()) }

func userOf(c echo.Context) account.User { return CallerOf(c.Request().Context()).User }

// view returns the context that every page is rendered in.
func (p *Pages) view(c echo.Context) views.View {
	ctx := c.Request().Context()
	if IsLive(ctx) { // a live update is not an HTTP request, so nothing else logs it
		p.Log.DebugContext(ctx, "render", "route", c.Path())
	}
	caller := CallerOf(ctx)
	v := views.View{User: caller.User, URL: c.Request().URL, Typed: c.Request().PostForm, Now: p.Now(), Simulated: p.Simulated, Lifecycle: p.Lifecycle, Drivers: p.DB.Drivers}
	if v.Action = shownForm(c).action; !IsLive(ctx) { // a nonce would make each rendering differ
		v.Nonce = fleet.NewID()
	}
	v.FilteredCluster = p.filteredCluster(c)
	v.HasRole = func(role account.Role, collection, id string) bool {
		scope := caller.User.Clusters(role)
		return scope.MatchesAll() || len(scope) > 0 && p.DB.Within(scope).CheckExists(ctx, db.Subjects[collection], id) == nil
	}
	if caller.Session != "" {
		v.FormToken = auth.FormToken(caller.Session)
	}
	return v
}

// render sends a page. The problem, or else the submitted form's error, is shown above the content and sets the status.
func render(c echo.Context, v views.View, page views.Page, problem error) error {
	if IsForm(c.Request()) {
		return cmp.Or(problem, errors.New("the handler of a form must redirect"))
	}
	if fault.CodeOf(problem) == fault.Internal {
		return problem
	}
	if problem = cmp.Or(problem, shownForm(c).problem); problem == nil {
		return write(c, v, http.StatusOK, page)
	}
	page.Problem = fault.MessageOf(problem)
	return write(c, v, Status(problem), page)
}

// write sends a whole page to a browser, and only its content to the hub.
func write(c echo.Context, v views.View, status int, page views.Page) error {
	if live := liveOf(c.Request().Context()); live != nil {
		live.Ticks = page.Ticks
		return send(c, status, page.Content)
	}
	return send(c, status, v.Layout(page))
}

// send writes every HTML response.
func send(c echo.Context, status int, html templ.Component) error {
	var text bytes.Buffer // buffered, so that a failure never sends half a page
	if err := html.Render(c.Request().Context(), &text); err != nil {
		return err
	}
	// Map also replaces invalid UTF-8, which a URL or a form can bring in, and which would make a browser close the websocket.
	return c.HTMLBlob(status, bytes.Map(sanitizeRune, text.Bytes()))
}

func seeOther(c echo.Context, path string) error { return c.Redirect(http.StatusSeeOther, path) }

// redirect answers a form: it goes to path if the action succeeded, and otherwise returns the action's error.
func redirect(c echo.Context, path string, err error) error {
	if err != nil {
		return err
	}
	return seeOther(c, path)
}

func checked(c echo.Context, box string) bool { return c.FormValue(box) != "" }

// sanitizeRune replaces control characters and bidirectional overrides, which HTML and CSV escaping both leave in.
func sanitizeRune(r rune) rune {
	switch {
	case ' ' <= r && r <= '~', r == '\n', r == '\t', r == '\r':
		return r
	case unicode.IsControl(r), '\u202a' <= r && r <= '\u202e', '\u2066' <= r && r <= '\u2069':
		return unicode.ReplacementChar
	}
	return r
}
