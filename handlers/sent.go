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

// A browser's form is always answered with a redirect, so that reload and Back send nothing again. Where the answer
// is more than a fresh page, the server holds it, and the address of the form's page names it: /clusters/ID?sent=ID.
//
// A handler redirects with seeOther, or returns an error. The form's page then shows that above the text that was typed.
// To show more than the page's own handler does, it calls showAgain.

const (
	// SentParam names a held form in the address of its page.
	SentParam = "sent"
	// BrowserCookie tells apart the browsers that are not signed in, so that each is shown only its own forms.
	BrowserCookie = "slipway_browser"
	// The keys, in an echo.Context, of the form that a GET shows and of the one that a POST left.
	shownKey, heldKey = "shown form", "held form"
)

// isSecret reports whether a field must never be held, and so never shown again.
func isSecret(name string, values []string) bool {
	if name == "proxyUrl" { // text that is no proxy URL may have a password anywhere in it
		proxy, err := fleet.ParseProxyURL(values[0])
		return len(values) > 1 || err != nil || proxy != proxy.Redacted()
	}
	return slices.Contains([]string{"csrf", "password", "present", "again", "token", "kubeconfig"}, name)
}

var isID = regexp.MustCompile(`^[a-z2-7]{26}$`).MatchString

var errSignedOut = fault.Errorf(fault.Conflict, "you were signed out, so nothing was changed. What you typed is still here, but for passwords and credentials: send it again")

// IsForm reports whether a browser is leaving a page by one of its forms. A script or a program has no history to protect.
func IsForm(r *http.Request) bool {
	return r.Method == http.MethodPost && !strings.HasPrefix(r.URL.Path, "/api/") && r.Header.Get(echo.HeaderXRequestedWith) == "" &&
		!strings.HasPrefix(strings.ToLower(r.Header.Get(echo.HeaderAuthorization)), "bearer ")
}

// Refuse leads back to a form's page, which then says why it did not work.
func (p *Pages) Refuse(c echo.Context, problem error) error {
	return seeOther(c, p.hold(c, p.origin(c), sentForm{problem: problem}))
}

// RefuseSignedOut leads to the sign-in page, and from there back to the form.
func (p *Pages) RefuseSignedOut(c echo.Context) error {
	next := p.hold(c, p.origin(c), sentForm{problem: errSignedOut})
	return seeOther(c, "/login?"+url.Values{"next": {next}}.Encode())
}

// origin returns the page that a form is on. One that several pages have names it in the field "next".
func (p *Pages) origin(c echo.Context) url.URL {
	page := p.PageOf(c.Request().URL)
	if next := c.Request().PostForm.Get("next"); page.Path != "/login" && localPath.MatchString(next) {
		if named, err := url.Parse(next); err == nil {
			return *named
		}
	}
	return page
}

// showAgain leads back to a form's page, and has show render it at each load. The problem may be nil. Show must change nothing.
func (p *Pages) showAgain(c echo.Context, problem error, show echo.HandlerFunc) error {
	return p.answer(c, sentForm{problem: problem, show: show})
}

// showOnce is showAgain for a secret: a reload shows the page without it.
func (p *Pages) showOnce(c echo.Context, show echo.HandlerFunc) error {
	return p.answer(c, sentForm{show: show, once: true})
}

func (p *Pages) answer(c echo.Context, form sentForm) error {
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
	return seeOther(c, p.hold(c, p.PageOf(r.URL), form))
}

// keepForBack has Back show a form that worked as it was sent. Its page must have called nameForm.
func (p *Pages) keepForBack(c echo.Context) {
	if IsForm(c.Request()) {
		p.hold(c, p.PageOf(c.Request().URL), sentForm{})
	}
}

// keepDraft has a reload and Back show what a script has sent of a form that is still being filled in. Its page must have called nameForm.
func (p *Pages) keepDraft(c echo.Context) {
	if r := c.Request(); !IsForm(r) && sentFrom(r) != "" {
		p.hold(c, p.PageOf(r.URL), sentForm{})
	}
}

// nameForm gives a blank form an address of its own, for Back to return to. It reports whether it redirected to that.
func (p *Pages) nameForm(c echo.Context) (bool, error) {
	if c.Get(shownKey) != nil || CallerOf(c.Request().Context()).Session == "" {
		return false, nil
	}
	return true, seeOther(c, withSent(*c.Request().URL, fleet.NewID()))
}

// hold keeps a form with the text that was typed, and returns the address that shows it.
// A form that is sent from such an address takes its place, so Back never shows an older state.
func (p *Pages) hold(c echo.Context, page url.URL, form sentForm) string {
	r := c.Request()
	typed := maps.Clone(r.PostForm)
	maps.DeleteFunc(typed, isSecret)
	form.typed, form.action, form.page, form.requestID = typed.Encode(), strings.Clone(r.URL.Path), page, jobs.RequestID(r.Context())
	if form.id = sentFrom(r); form.id == "" || form.once {
		form.id = fleet.NewID()
	}
	if form.owner = (owner{user: CallerOf(r.Context()).User.ID}); form.owner.user == "" {
		form.owner.browser = cmp.Or(browserOf(r), fleet.NewID())
		setCookie(c, BrowserCookie, form.owner.browser, int(sentLifetime.Seconds()))
	}
	p.sent.keep(form, p.Now())
	c.Set(heldKey, form)
	return form.address()
}

// sentFrom returns the ID in the address of the page that a request comes from, if it has one.
func sentFrom(r *http.Request) string {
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

// ownersOf returns whose forms a request may see: its user's, and those that its browser sent while signed out.
func ownersOf(r *http.Request) []owner {
	return []owner{{user: CallerOf(r.Context()).User.ID}, {browser: browserOf(r)}}
}

func withSent(page url.URL, id string) string {
	query := page.Query()
	query.Set(SentParam, id)
	page.RawQuery = query.Encode()
	return page.RequestURI()
}

// Recall gives a page the form that its address names. If that is held no longer, the page shows as it would without.
func (p *Pages) Recall(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if form := p.recall(c); form.show != nil {
			return form.show(c)
		}
		return next(c)
	}
}

// recall takes the ID out of the request's address, so that no link or filter inherits it, and puts the typed text in.
func (p *Pages) recall(c echo.Context) sentForm {
	r := c.Request()
	if query := r.URL.Query(); r.Method == http.MethodGet && query.Has(SentParam) && !strings.HasPrefix(r.URL.Path, "/api/") {
		form := p.sent.find(ownersOf(r), query.Get(SentParam), r.URL.Path, p.Now())
		query.Del(SentParam)
		r.URL.RawQuery = query.Encode()
		r.PostForm, _ = url.ParseQuery(form.typed) // Encode wrote it
		c.Set(shownKey, form)
	}
	return shown(c)
}

// shown returns the form that a page answers. It is zero if there is none.
func shown(c echo.Context) sentForm {
	form, _ := c.Get(shownKey).(sentForm)
	return form
}
