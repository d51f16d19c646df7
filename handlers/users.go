package handlers

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/jobs/accounts"
	"slipway/views"
)

// UserList lists the accounts, above the form that adds one.
func (p *Pages) UserList(c echo.Context) error {
	v := p.view(c)
	read := func(ctx context.Context, q fleet.Query) (users fleet.List[account.User], err error) {
		if users, err = p.Read(ctx).Users(ctx, q); err == nil {
			v.Matches, err = p.countMatches(ctx, users.Items...)
		}
		return users, err
	}
	return table(c, v, read, func(users fleet.List[account.User]) views.Page { return v.Users(users, p.passwords()) })
}

func (p *Pages) passwords() views.Passwords {
	return views.Passwords{Min: accounts.MinPassword, Off: p.Accounts.SignInMethods().NoPasswords}
}

// AddUser creates a local account.
func (p *Pages) AddUser(c echo.Context) error {
	user, err := p.Accounts.Add(c.Request().Context(), userOf(c), c.FormValue("name"), submittedGrants(c), c.FormValue("password"))
	return redirect(c, views.UserPath(user.ID), err)
}

// submittedGrants leaves out the rows that have no role.
func submittedGrants(c echo.Context) []account.Grant {
	return slices.DeleteFunc(views.TypedGrants(c.Request().PostForm), func(g account.Grant) bool { return strings.TrimSpace(string(g.Role)) == "" })
}

// SetRoles replaces what an account may do.
func (p *Pages) SetRoles(c echo.Context) error {
	ctx := unlessChanged(c, "the roles", func(ctx context.Context, r db.Reader) (url.Values, error) {
		user, err := r.User(ctx, c.Param("id"))
		return views.RolesValues(user), err
	})
	user, err := p.Accounts.SetGrants(ctx, CallerOf(ctx).User, c.Param("id"), submittedGrants(c))
	if err == nil && user.ID == CallerOf(ctx).User.ID {
		return seeOther(c, views.AccountPath) // they may no longer be an admin
	}
	return changed(c, "roles", err)
}

// ResetPassword replaces someone else's password.
func (p *Pages) ResetPassword(c echo.Context) error {
	return changed(c, "password", p.Accounts.ResetPassword(c.Request().Context(), userOf(c), c.Param("id"), c.FormValue("password")))
}

// RemoveUser forgets an account.
func (p *Pages) RemoveUser(c echo.Context) error {
	return redirect(c, views.UsersPath, p.Accounts.Remove(c.Request().Context(), userOf(c), c.Param("id")))
}
