package handlers

import (
	"net/url"
	"time"

	"github.com/labstack/echo/v4"
)

// The addresses of single sign-on. The identity provider must know the second.
const (
	SSOPath       = "/login/oidc"
	SSOReturnPath = SSOPath + "/callback"
)

const (
	attemptCookie   = "slipway_sign_in"
	attemptLifetime = 15 * time.Minute
)

// BeginSSO sends the browser to the identity provider.
func (p *Pages) BeginSSO(c echo.Context) error {
	attempt, location, err := p.Accounts.BeginSSO(c.Request().Context())
	if err != nil {
		return p.signInForm(c, nextPage(c), err)
	}
	setCookie(c, attemptCookie, url.Values{"attempt": {attempt}, "next": {nextPage(c)}}.Encode(), int(attemptLifetime.Seconds()))
	return seeOther(c, location)
}

// FinishSSO starts a session for whoever the identity provider sends back.
func (p *Pages) FinishSSO(c echo.Context) error {
	var kept url.Values
	if cookie, err := c.Cookie(attemptCookie); err == nil {
		kept, _ = url.ParseQuery(cookie.Value) // an unparsable cookie matches no attempt
	}
	setCookie(c, attemptCookie, "", -1)
	next := localOrHome(kept.Get("next"))
	user, err := p.Accounts.FinishSSO(c.Request().Context(), kept.Get("attempt"), c.QueryParams(), c.RealIP())
	if err != nil {
		return p.signInForm(c, next, err)
	}
	return p.startSession(c, user, next)
}
