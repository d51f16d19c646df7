package api

import (
	"context"
	"net/http"
	"time"

	"slipway/internal/account"
	"slipway/internal/selector"
)

// User is an account.
type User struct {
	ID     string   `json:"id"`
	Name   string   `json:"name"`
	Role   string   `json:"role" doc:"The highest of its roles. Empty if its groups have none."`
	Roles  []Grant  `json:"roles" nullable:"false"`
	Issuer string   `json:"issuer,omitempty" doc:"Of the identity provider. Absent for a local account."`
	Groups []string `json:"groups,omitempty" doc:"At its last single sign-on."`
	Email  string   `json:"email,omitempty" doc:"That the identity provider vouched for then."`
	Domain string   `json:"domain,omitempty" doc:"Of its Google Workspace."`

	TokensStopAt time.Time `json:"tokensStopAt,omitzero" doc:"When its API tokens stop, unless it signs in again. Absent for a local account."`
}

// Grant is a role over some clusters.
type Grant struct {
	Role     string `json:"role" doc:"viewer, operator, approver or admin."`
	Selector string `json:"selector,omitempty" example:"team=shop" pattern:"\\S" patternDescription:"labels, or * for the whole fleet" doc:"The clusters' labels. Absent or * means the whole fleet."`
}

// NewUser asks for a local account.
type NewUser struct {
	Name     string  `json:"name"`
	Password string  `json:"password"`
	Roles    []Grant `json:"roles"`
}

// RolesChange replaces all the roles of a local account.
type RolesChange struct {
	Roles []Grant `json:"roles"`
}

// PasswordReset replaces the password of another account.
type PasswordReset struct {
	Password string `json:"password"`
}

func (a *api) userOf(u account.User) User {
	roles := each(u.AllGrants(), func(g account.Grant) Grant { return Grant{string(g.Role), string(g.Selector)} })
	return User{
		ID: u.ID, Name: u.Name, Role: string(u.Role), Roles: roles,
		Issuer: u.Issuer, Groups: u.Groups, Email: u.Email, Domain: u.Domain, TokensStopAt: a.Accounts.TokensStopAt(u),
	}
}

func (g Grant) typed() account.Grant {
	return account.Grant{Role: account.Role(g.Role), Selector: selector.Selector(g.Selector)}
}

func (a *api) userRoutes() {
	handle(a, operation{"listUsers", http.MethodGet, "/users", account.Admin, "List accounts", 0}, a.listUsers)
	handle(a, operation{"addUser", http.MethodPost, "/users", account.Admin, "Add a local account", http.StatusCreated}, a.addUser)
	handle(a, operation{"getUser", http.MethodGet, "/users/{id}", account.Admin, "Get an account", 0}, a.getUser)
	handle(a, operation{"setRoles", http.MethodPut, "/users/{id}/roles", account.Admin, "Replace a local account's roles", 0}, a.setRoles)
	register(a, operation{"resetPassword", http.MethodPut, "/users/{id}/password", account.Admin, "Replace another account's password, and end its sessions", 0}, a.resetPassword)
	register(a, operation{"removeUser", http.MethodDelete, "/users/{id}", account.Admin, "Remove an account", 0}, a.removeUser)
}

func (a *api) listUsers(ctx context.Context, in *Paging) (List[User], error) {
	page, err := a.Read(ctx).Users(ctx, in.query())
	return listOf(page, a.userOf), err
}

func (a *api) addUser(ctx context.Context, in *struct{ Body NewUser }) (User, error) {
	u, err := a.Accounts.Add(ctx, caller(ctx), in.Body.Name, each(in.Body.Roles, Grant.typed), in.Body.Password)
	return a.userOf(u), err
}

func (a *api) getUser(ctx context.Context, in *byID) (User, error) {
	u, err := a.Read(ctx).User(ctx, in.ID)
	return a.userOf(u), err
}

func (a *api) setRoles(ctx context.Context, in *withBody[RolesChange]) (User, error) {
	u, err := a.Accounts.SetGrants(ctx, caller(ctx), in.ID, each(in.Body.Roles, Grant.typed))
	return a.userOf(u), err
}

func (a *api) resetPassword(ctx context.Context, in *withBody[PasswordReset]) (*struct{}, error) {
	return nil, a.Accounts.ResetPassword(ctx, caller(ctx), in.ID, in.Body.Password)
}

func (a *api) removeUser(ctx context.Context, in *byID) (*struct{}, error) {
	return nil, a.Accounts.Remove(ctx, caller(ctx), in.ID)
}
