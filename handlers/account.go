package handlers

import (
	"cmp"

	"github.com/labstack/echo/v4"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/views"
)

// ownerOf returns the ID of the account that a route is about, and the path of its page. A route with no :id is about the caller's.
func ownerOf(c echo.Context) (id, path string) {
	if id := c.Param("id"); id != "" {
		return id, views.UserPath(id)
	}
	return userOf(c).ID, views.AccountPath
}

// Account shows an account with its sessions and tokens.
func (p *Pages) Account(c echo.Context) error { return p.account(c, "") }

func (p *Pages) account(c echo.Context, newToken string) error {
	ctx, v := c.Request().Context(), p.view(c)
	id, path := ownerOf(c)
	user, err1 := p.Read(ctx).User(ctx, id)
	sessions, err2 := p.Read(ctx).Tokens(ctx, id, account.SessionToken, v.Now)
	tokens, err3 := p.Read(ctx).Tokens(ctx, id, account.APIToken, v.Now)
	matches, err4 := p.countMatches(ctx, user)
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		return err
	}
	v.Matches = matches
	return render(c, v, v.Account(views.Account{
		User: user, Path: path, Sessions: sessions, Tokens: tokens, InUse: CallerOf(ctx).Token.ID, NewToken: newToken, Passwords: p.passwords(),
		TokensStopAt: p.Accounts.TokensStopAt(user),
	}), nil)
}

// changed redirects to the account's page, which confirms what was changed.
func changed(c echo.Context, what string, problem error) error {
	_, path := ownerOf(c)
	return redirect(c, path+"?changed="+what, problem)
}

// ChangePassword replaces the caller's password.
func (p *Pages) ChangePassword(c echo.Context) error {
	ctx := c.Request().Context()
	caller, password := CallerOf(ctx), c.FormValue("password")
	if password != c.FormValue("again") {
		return fault.Errorf(fault.Invalid, "the two new passwords differ")
	}
	device, err := p.Accounts.ChangePassword(ctx, caller.User, caller.Token, c.FormValue("present"), password)
	if err == nil {
		setDevice(c, device)
	}
	return changed(c, "password", err)
}

// CreateToken shows a new API token of the caller, this once.
func (p *Pages) CreateToken(c echo.Context) error {
	ctx := c.Request().Context()
	days, err := parseCount("number of days", c.FormValue("days"))
	if err != nil {
		return err
	}
	secret, _, err := p.Accounts.CreateToken(ctx, CallerOf(ctx).User, CallerOf(ctx).Token, c.FormValue("name"), days)
	if err != nil {
		return err
	}
	return p.showOnce(c, func(c echo.Context) error { return p.account(c, secret) })
}

// RevokeToken returns the handler that ends one session, or one token.
func (p *Pages) RevokeToken(kind account.TokenKind) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx := c.Request().Context()
		id, _ := ownerOf(c)
		return changed(c, string(kind), p.Accounts.RevokeToken(ctx, CallerOf(ctx).User, id, kind, c.Param("ticket")))
	}
}

// EndSessions ends every session of an account but the caller's.
func (p *Pages) EndSessions(c echo.Context) error {
	ctx := c.Request().Context()
	id, _ := ownerOf(c)
	return changed(c, "sessions", p.Accounts.EndSessions(ctx, CallerOf(ctx).User, CallerOf(ctx).Token, id))
}
