package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/display"
)

// TokenInfo is a session or an API token, without its secret.
type TokenInfo struct {
	ID        string    `json:"id"`
	Name      string    `json:"name" doc:"What a token is for, or the address that a session began at."`
	ParentID  string    `json:"parentId,omitempty" doc:"Of the token that this token was made with. To revoke that one revokes this one."`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt,omitzero" doc:"Absent for a token that never expires."`
}

// TokenRequest asks for an API token.
type TokenRequest struct {
	Name string `json:"name" doc:"What it is for."`
	Days int    `json:"days,omitempty" minimum:"1" default:"30" doc:"Until it expires. It never outlasts the token that asks for it, and is revoked with that."`
}

// NewToken is an API token that was just created.
type NewToken struct {
	TokenInfo
	Token string `json:"token" doc:"Shown this once."`
}

// PasswordChange replaces the caller's password.
type PasswordChange struct {
	Present  string `json:"present"`
	Password string `json:"password"`
}

func tokenInfoOf(t account.Token) TokenInfo {
	return TokenInfo{ID: t.ID, Name: t.Label, ParentID: t.ParentID, CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt}
}

func (a *api) accountRoutes() {
	handle(a, operation{"getAccount", http.MethodGet, "/account", account.Viewer, "Get your own account", 0}, a.getAccount)
	register(a, operation{"changePassword", http.MethodPut, "/account/password", account.Viewer, "Change your password, and end your sessions", 0}, a.changePassword)
	handle(a, operation{"createToken", http.MethodPost, "/account/tokens", account.Viewer, "Create an API token that acts as you", http.StatusCreated}, a.createToken)
	register(a, operation{"endOwnSessions", http.MethodDelete, "/account/sessions", account.Viewer, "End all your sessions", 0},
		func(ctx context.Context, _ *struct{}) (*struct{}, error) {
			return a.endSessions(ctx, &byID{caller(ctx).ID})
		})
	register(a, operation{"endSessions", http.MethodDelete, "/users/{id}/sessions", account.Admin, "End all of an account's sessions", 0}, a.endSessions)
	a.tokenRoutes(account.SessionToken)
	a.tokenRoutes(account.APIToken)
}

// tokenRoutes adds each operation twice: for one's own tokens, and for an admin to work on anyone's.
func (a *api) tokenRoutes(kind account.TokenKind) {
	type ownToken struct {
		TokenID string `path:"ticketId"`
	}
	type anyToken struct {
		ID      string `path:"id"`
		TokenID string `path:"ticketId"`
	}
	list := func(ctx context.Context, in *byID) (List[TokenInfo], error) {
		_, err1 := a.Read(ctx).User(ctx, in.ID)
		tokens, err2 := a.Read(ctx).Tokens(ctx, in.ID, kind, a.Now())
		return wholeList(tokens, tokenInfoOf), cmp.Or(err1, err2)
	}
	end := func(ctx context.Context, in *anyToken) (*struct{}, error) { //nolint:unparam // huma needs this signature for a response with no body
		return nil, a.Accounts.RevokeToken(ctx, caller(ctx), in.ID, kind, in.TokenID)
	}

	name, plural := display.Capitalize(string(kind)), string(kind)+"s"
	handle(a, operation{"list" + name + "s", http.MethodGet, "/users/{id}/" + plural, account.Admin, "List an account's " + plural, 0}, list)
	register(a, operation{"revoke" + name, http.MethodDelete, "/users/{id}/" + plural + "/{ticketId}", account.Admin, "Revoke one of an account's " + plural, 0}, end)
	handle(a, operation{"listOwn" + name + "s", http.MethodGet, "/account/" + plural, account.Viewer, "List your " + plural, 0},
		func(ctx context.Context, _ *struct{}) (List[TokenInfo], error) {
			return list(ctx, &byID{caller(ctx).ID})
		})
	register(a, operation{"revokeOwn" + name, http.MethodDelete, "/account/" + plural + "/{ticketId}", account.Viewer, "Revoke one of your " + plural, 0},
		func(ctx context.Context, in *ownToken) (*struct{}, error) {
			return end(ctx, &anyToken{caller(ctx).ID, in.TokenID})
		})
}

func (a *api) getAccount(ctx context.Context, _ *struct{}) (User, error) {
	return a.userOf(caller(ctx)), nil
}

func (a *api) changePassword(ctx context.Context, in *struct{ Body PasswordChange }) (*struct{}, error) {
	_, err := a.Accounts.ChangePassword(ctx, caller(ctx), handlers.CallerOf(ctx).Token, in.Body.Present, in.Body.Password)
	return nil, err
}

func (a *api) createToken(ctx context.Context, in *struct{ Body TokenRequest }) (NewToken, error) {
	secret, token, err := a.Accounts.CreateToken(ctx, caller(ctx), handlers.CallerOf(ctx).Token, in.Body.Name, in.Body.Days)
	return NewToken{tokenInfoOf(token), secret}, err
}

func (a *api) endSessions(ctx context.Context, in *byID) (*struct{}, error) {
	return nil, a.Accounts.EndSessions(ctx, caller(ctx), handlers.CallerOf(ctx).Token, in.ID)
}
