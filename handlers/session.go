package handlers

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"slipway/internal/account"
	"slipway/jobs/accounts"
	"slipway/views"
)

// SessionCookie names the cookie that holds a session's secret.
const SessionCookie = "slipway_session"

// The device cookie exempts a browser that has signed in before from lockouts caused by other people's wrong passwords.
const (
	deviceCookie   = "slipway_device"
	deviceLifetime = 365 * 24 * time.Hour
)

// SignInForm shows the sign-in page.
func (p *Pages) SignInForm(c echo.Context) error { return p.signInForm(c, nextPage(c), nil) }

func (p *Pages) signInForm(c echo.Context, next string, problem error) error {
	hasAdmin, err := p.read(c).HasAdmin(c.Request().Context())
	if err != nil {
		return err
	}
	v, form := p.view(c), views.SignIn{Next: next, HasAdmin: hasAdmin, Passwords: !p.Accounts.SignInMethods().NoPasswords}
	if page, err := url.Parse(next); err == nil {
		form.FormKept = p.saved.find(ownersOf(c.Request()), page.Query().Get(SentParam), page.Path, p.Now()).id != ""
	}
	if sso := p.Accounts.SignInMethods().SSO; sso != nil {
		form.Provider, form.ProviderURL = sso.Name, SSOPath+"?"+url.Values{"next": {form.Next}}.Encode()
	}
	return render(c, v, v.SignIn(form), problem)
}

// SignIn starts a session for a name and a password.
func (p *Pages) SignIn(c echo.Context) error {
	ctx, device := c.Request().Context(), ""
	if cookie, err := c.Cookie(deviceCookie); err == nil {
		device = cookie.Value
	}
	proof, err := p.Accounts.Authenticate(ctx, c.FormValue("name"), c.FormValue("password"), c.RealIP(), device)
	if err != nil {
		return err
	}
	session, err := p.Accounts.SignInWith(ctx, proof, c.RealIP())
	if err != nil {
		return err
	}
	setSession(c, session)
	setDevice(c, proof.DeviceToken())
	return seeOther(c, nextPage(c))
}

// SignInAs starts a session with no password, as the account that is named after a role. Only the demo routes to it.
func (p *Pages) SignInAs(c echo.Context) error {
	role, err := account.ParseRole(c.FormValue("role"))
	if err != nil {
		return err
	}
	user, err := p.read(c).UserNamed(c.Request().Context(), string(role))
	if err != nil {
		return err
	}
	return p.startSession(c, user, nextPage(c))
}

// SignOut ends the caller's session.
func (p *Pages) SignOut(c echo.Context) error {
	ctx := c.Request().Context()
	caller := CallerOf(ctx)
	p.dropDrafts(caller.User)
	p.saved.drop(ownersOf(c.Request()), "")
	if caller.Session != "" {
		if err := p.Accounts.SignOut(ctx, caller.User, caller.Token); err != nil {
			return err
		}
	}
	setCookie(c, SessionCookie, "", -1)
	return seeOther(c, "/login")
}

// SetupForm shows the page behind the one-time link.
func (p *Pages) SetupForm(c echo.Context) error { return p.setupForm(c, c.QueryParam("token")) }

func (p *Pages) setupForm(c echo.Context, token string) error {
	if err := p.Accounts.CheckSetup(c.Request().Context(), token); err != nil {
		return err
	}
	v := p.view(c)
	return render(c, v, v.Setup(token, accounts.MinPassword), nil)
}

// Setup creates the first admin, and signs them in.
func (p *Pages) Setup(c echo.Context) error {
	ctx, token := c.Request().Context(), strings.Clone(c.FormValue("token")) // a substring would keep the whole body in memory
	if err := p.Accounts.CheckSetup(ctx, token); err != nil {
		return err
	}
	user, err := p.Accounts.Setup(ctx, token, c.FormValue("name"), c.FormValue("password"))
	if err != nil {
		return p.showAgain(c, err, func(c echo.Context) error { return p.setupForm(c, token) })
	}
	return p.startSession(c, user, nextPage(c))
}

func (p *Pages) startSession(c echo.Context, user account.User, next string) error {
	session, err := p.Accounts.SignIn(c.Request().Context(), user, c.RealIP())
	if err != nil {
		return err
	}
	setSession(c, session)
	return seeOther(c, next)
}

func setSession(c echo.Context, session string) {
	setCookie(c, SessionCookie, session, int(accounts.SessionLifetime.Seconds()))
}

func setDevice(c echo.Context, token string) {
	setCookie(c, deviceCookie, token, int(deviceLifetime.Seconds()))
}

func setCookie(c echo.Context, name, value string, maxAge int) {
	c.SetCookie(&http.Cookie{ //nolint:gosec // a Secure cookie would not come back over plain HTTP on loopback
		Name: name, Value: value, Path: "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: c.Scheme() == "https",
	})
}

// localPath cannot match what a browser would read as another site, such as //host or /\host.
var localPath = regexp.MustCompile(`^(/|(/[\w-]+)+)(\?[[:graph:]]*)?$`)

// nextPage returns where a form asks to go once it has worked.
func nextPage(c echo.Context) string { return localOrHome(c.FormValue("next")) }

func localOrHome(next string) string {
	if localPath.MatchString(next) {
		return next
	}
	return "/"
}
