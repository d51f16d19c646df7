package handlers

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/jobs"
)

// A browser's form always gets a redirect, so that reload and Back resubmit nothing. If the response needs more than
// a fresh page, the server saves the form in memory, and the page's URL names it: /clusters/ID?sent=ID.
//
// A handler redirects or returns an error. The form's page then shows the error above the text that was typed.
// To show more than the page's own handler does, it calls showAgain.

const (
	// SentParam is the query parameter that holds a saved form's ID.
	SentParam = "sent"
	// BrowserCookie tells apart the browsers that are not signed in, so that each is shown only its own forms.
	BrowserCookie = "slipway_browser"
	// The echo.Context keys of the form that a GET shows, and of the form that a POST saved.
	shownKey, savedKey = "shown form", "saved form"
)

// isSecret reports whether a field must never be saved or shown again.
func isSecret(name string, values []string) bool {
	if name == "proxyUrl" { // an invalid URL could have a password anywhere in it
		proxy, err := fleet.ParseProxyURL(values[0])
		return len(values) > 1 || err != nil || proxy != proxy.Redacted()
	}
	return slices.Contains([]string{"csrf", "password", "present", "again", "token", "kubeconfig"}, name)
}

var isID = regexp.MustCompile(`^[a-z2-7]{26}$`).MatchString

var errSignedOut = fault.Errorf(fault.Conflict, "you were signed out, so nothing was changed. What you typed is still here, but for passwords and credentials: send it again")

// IsForm reports whether a request is a browser's form submission. Scripts and API clients have no history to protect.
func IsForm(r *http.Request) bool {
	return r.Method == http.MethodPost && !strings.HasPrefix(r.URL.Path, "/api/") && r.Header.Get(echo.HeaderXRequestedWith) == "" &&
		!strings.HasPrefix(strings.ToLower(r.Header.Get(echo.HeaderAuthorization)), "bearer ")
}

// Refuse redirects to a form's page, which then shows the error.
func (p *Pages) Refuse(c echo.Context, problem error) error {
	return seeOther(c, p.saveForm(c, p.origin(c), savedForm{problem: problem}))
}

// RefuseSignedOut leads to the sign-in page, and from there back to the form.
func (p *Pages) RefuseSignedOut(c echo.Context) error {
	next := p.saveForm(c, p.origin(c), savedForm{problem: errSignedOut})
	return seeOther(c, "/login?"+url.Values{"next": {next}}.Encode())
}

// origin returns the page that a form is on. A form that appears on several pages names its page in the field "next".
func (p *Pages) origin(c echo.Context) url.URL {
	page := p.PageOf(c.Request().URL)
	if next := c.Request().PostForm.Get("next"); page.Path != "/login" && localPath.MatchString(next) {
		if named, err := url.Parse(next); err == nil {
			return *named
		}
	}
	return page
}

// showAgain redirects to a form's page, which show then renders at each load. The problem may be nil. Show must have no side effects.
func (p *Pages) showAgain(c echo.Context, problem error, show echo.HandlerFunc) error {
	return p.answer(c, savedForm{problem: problem, show: show})
}

// showOnce is showAgain for a secret: a reload shows the page without it.
func (p *Pages) showOnce(c echo.Context, show echo.HandlerFunc) error {
	return p.answer(c, savedForm{show: show, once: true})
}

func (p *Pages) answer(c echo.Context, form savedForm) error {
	r := c.Request()
	if fault.CodeOf(form.problem) == fault.Internal {
		p.Log.ErrorContext(r.Context(), "request failed", "method", r.Method, "route", c.Path(), "error", form.problem)
		form.problem = jobs.ErrorWithRequestID(r.Context(), form.problem)
	}
	if !IsForm(r) {
		form.action = r.URL.Path
		c.Set(shownKey, form)
		return form.show(c)
	}
	return seeOther(c, p.saveForm(c, p.PageOf(r.URL), form))
}

// keepForBack saves a successful form, so that Back shows it as it was submitted. Its page must have called assignFormID.
func (p *Pages) keepForBack(c echo.Context) {
	if IsForm(c.Request()) {
		p.saveForm(c, p.PageOf(c.Request().URL), savedForm{})
	}
}

// keepDraft saves an unfinished form that a script submitted, so that reload and Back show it. Its page must have called assignFormID.
func (p *Pages) keepDraft(c echo.Context) {
	if r := c.Request(); !IsForm(r) && referringFormID(r) != "" {
		p.saveForm(c, p.PageOf(r.URL), savedForm{})
	}
}

// assignFormID redirects a blank form to a URL with an ID, which Back can return to. It reports whether it redirected.
func (p *Pages) assignFormID(c echo.Context) (bool, error) {
	if c.Get(shownKey) != nil || CallerOf(c.Request().Context()).Session == "" {
		return false, nil
	}
	return true, seeOther(c, withFormID(*c.Request().URL, fleet.NewID()))
}

// saveForm saves a form with its typed text, and returns the URL that shows it.
// A form submitted from such a URL replaces the saved one, so Back never shows an older state.
func (p *Pages) saveForm(c echo.Context, page url.URL, form savedForm) string {
	r := c.Request()
	typed := maps.Clone(r.PostForm)
	maps.DeleteFunc(typed, isSecret)
	form.typed, form.action, form.page, form.requestID = typed.Encode(), strings.Clone(r.URL.Path), page, jobs.RequestID(r.Context())
	if form.id = referringFormID(r); form.id == "" || form.once {
		form.id = fleet.NewID()
	}
	if form.owner = (owner{user: CallerOf(r.Context()).User.ID}); form.owner.user == "" {
		form.owner.browser = cmp.Or(browserOf(r), fleet.NewID())
		setCookie(c, BrowserCookie, form.owner.browser, int(savedLifetime.Seconds()))
	}
	p.saved.keep(form, p.Now())
	c.Set(savedKey, form)
	return form.address()
}

// referringFormID returns the saved form's ID in the request's Referer, if there is one.
func referringFormID(r *http.Request) string {
	if from, err := url.Parse(r.Referer()); err == nil && isID(from.Query().Get(SentParam)) {
		return strings.Clone(from.Query().Get(SentParam))
	}
	return ""
}

func browserOf(r *http.Request) string {
	if cookie, err := r.Cookie(BrowserCookie); err == nil && isID(cookie.Value) {
		return strings.Clone(cookie.Value)
	}
	return ""
}

// ownersOf returns the owners whose forms a request may see: its user, and its browser while signed out.
func ownersOf(r *http.Request) []owner {
	return []owner{{user: CallerOf(r.Context()).User.ID}, {browser: browserOf(r)}}
}

func withFormID(page url.URL, id string) string {
	query := page.Query()
	query.Set(SentParam, id)
	page.RawQuery = query.Encode()
	return page.RequestURI()
}

// RestoreForm gives a page the saved form that its URL names. If that form has expired, the page shows without it.
func (p *Pages) RestoreForm(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if form := p.restoreForm(c); form.show != nil {
			return form.show(c)
		}
		return next(c)
	}
}

// restoreForm puts the saved form's text in the request. It removes the ID from the URL, so that no link or filter inherits it.
func (p *Pages) restoreForm(c echo.Context) savedForm {
	r := c.Request()
	if query := r.URL.Query(); r.Method == http.MethodGet && query.Has(SentParam) && !strings.HasPrefix(r.URL.Path, "/api/") {
		form := p.saved.find(ownersOf(r), query.Get(SentParam), r.URL.Path, p.Now())
		query.Del(SentParam)
		r.URL.RawQuery = query.Encode()
		r.PostForm, _ = url.ParseQuery(form.typed) // Encode wrote it
		c.Set(shownKey, form)
	}
	return shownForm(c)
}

// shownForm returns the saved form that a page shows. It is zero if there is none.
func shownForm(c echo.Context) savedForm {
	form, _ := c.Get(shownKey).(savedForm)
	return form
}
