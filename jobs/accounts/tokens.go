package accounts

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/display"
	"slipway/internal/fault"
)

// MaxTokens is how many API tokens an account may have.
const MaxTokens = 200

var errSignedOut = fault.Errorf(fault.Unauthenticated, "your session has ended: sign in again")

// BySession returns the owner of a valid session.
func (a *Service) BySession(ctx context.Context, secret string) (account.User, account.Token, error) {
	user, token, err := a.ownerOf(ctx, account.SessionToken, secret)
	if fault.CodeOf(err) == fault.NotFound || err == nil && (token.Expired(a.Now()) || user.Role == "" || a.methods.NoPasswords && !user.External()) {
		return account.User{}, account.Token{}, errSignedOut
	}
	return user, token, err
}

// ByToken returns the owner of a valid API token.
func (a *Service) ByToken(ctx context.Context, secret string) (account.User, account.Token, error) {
	user, token, err := a.ownerOf(ctx, account.APIToken, secret)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		err = fault.Errorf(fault.Unauthenticated, "the API token is wrong or has been revoked")
	case err != nil:
	case token.Expired(a.Now()):
		err = fault.Errorf(fault.Unauthenticated, "the API token expired on %s: create a new one on your account's page", token.ExpiresAt.Format(time.DateOnly))
	case user.Role == "":
		err = fault.Errorf(fault.Unauthenticated, "the API token's owner no longer has a role: ask an admin about their groups")
	case user.External() && !a.Now().Before(a.TokensStopAt(user)):
		err = fault.Errorf(fault.Unauthenticated, "the API token has stopped, since its owner has not signed in since %s: it works again once %s signs in to Slipway in a browser",
			user.SignedInAt.Format(time.DateOnly), user.Name)
	default:
		return user, token, nil
	}
	return account.User{}, account.Token{}, err
}

func (a *Service) ownerOf(ctx context.Context, kind account.TokenKind, secret string) (account.User, account.Token, error) {
	token, err := a.DB.TokenByHash(ctx, kind, auth.HashToken(secret))
	if err != nil {
		return account.User{}, token, err
	}
	user, err := a.DB.User(ctx, token.UserID)
	return user, token, err
}

// checkNotRevoked refuses a token that was revoked during its request. Otherwise a token or password that the request creates would outlive the revocation.
func checkNotRevoked(ctx context.Context, tx db.Tx, inUse account.Token) error {
	if inUse.ID == "" {
		return nil
	}
	_, err := tx.Token(ctx, inUse.UserID, inUse.Kind, inUse.ID)
	if fault.CodeOf(err) == fault.NotFound {
		return fault.Errorf(fault.Unauthenticated, "your %s has just been revoked", inUse.Kind)
	}
	return err
}

// CreateToken returns a new API token for the caller's own account. Only its hash is stored.
// Nobody can create a token for another account here, because they could use it to approve their own requests.
func (a *Service) CreateToken(ctx context.Context, by account.User, inUse account.Token, label string, days int) (secret string, token account.Token, err error) {
	if days == 0 { // only the host may ask for one that never expires
		return "", token, by.ErrTokenDays()
	}
	return a.createToken(ctx, by, by.ID, inUse, label, days)
}

// CreateTokenFor is CreateToken for the [Host], who may name any account.
func (a *Service) CreateTokenFor(ctx context.Context, name, label string, days int) (string, error) {
	owner, err := a.DB.UserNamed(ctx, name)
	if err != nil {
		return "", err
	}
	secret, _, err := a.createToken(ctx, Host, owner.ID, account.Token{}, label, days)
	return secret, err
}

func (a *Service) createToken(ctx context.Context, by account.User, ownerID string, inUse account.Token, label string, days int) (secret string, token account.Token, err error) {
	secret = "slipway_" + auth.NewToken() // the prefix lets a secret scanner find it
	err = a.change(ctx, by, ownerID, "user.token", func(tx db.Tx, owner account.User) (string, error) {
		others, err1 := tx.Tokens(ctx, owner.ID, account.APIToken, a.Now())
		described, err2 := account.NewAPIToken(owner, label, days, inUse, a.Now())
		if err := cmp.Or(checkNotRevoked(ctx, tx, inUse), err1, err2); err != nil {
			return "", err
		}
		if len(others) >= MaxTokens {
			return "", fault.Errorf(fault.Conflict, "%s already has %d API tokens: revoke some", owner.Name, MaxTokens)
		}
		token, err = tx.AddToken(ctx, auth.HashToken(secret), described)
		message := fmt.Sprintf("Created an API token for %s: %s", owner.Name, token.Label)
		if token.ParentID != "" {
			message += ", with the token " + inUse.Label
		}
		return message, err
	})
	if err != nil {
		return "", account.Token{}, err
	}
	return secret, token, nil
}

// RevokeToken revokes one session of an account, or one API token and the tokens that were created with it.
func (a *Service) RevokeToken(ctx context.Context, by account.User, userID string, kind account.TokenKind, id string) error {
	return a.change(ctx, by, userID, "user.revoke", func(tx db.Tx, user account.User) (string, error) {
		token, err1 := tx.Token(ctx, userID, kind, id)
		tokens, err2 := tx.Tokens(ctx, userID, account.APIToken, a.Now())
		if err := cmp.Or(err1, err2); err != nil {
			return "", err
		}
		message := fmt.Sprintf("Revoked a %s of %s: %s", kind, user.Name, cmp.Or(token.Label, id))
		labels := display.Strings(token.Descendants(tokens), func(t account.Token) string { return t.Label })
		if len(labels) > 0 {
			message += fmt.Sprintf(", and %s made with it: %s", display.Count(len(labels), "token"), display.ListNames(labels))
		}
		return message, tx.DeleteToken(ctx, id)
	})
}

// EndSessions ends every session of an account, except the one in use.
func (a *Service) EndSessions(ctx context.Context, by account.User, inUse account.Token, userID string) error {
	return a.change(ctx, by, userID, "user.revoke", func(tx db.Tx, user account.User) (string, error) {
		return "Ended the sessions of " + user.Name, tx.DeleteTokens(ctx, userID, account.SessionToken, inUse.ID)
	})
}

// Revoke ends every session and API token of an account.
func (a *Service) Revoke(ctx context.Context, by account.User, userID string) error {
	return a.change(ctx, by, userID, "user.revoke", func(tx db.Tx, user account.User) (string, error) {
		return "Revoked the sessions and API tokens of " + user.Name,
			cmp.Or(tx.DeleteTokens(ctx, userID, account.SessionToken, ""), tx.DeleteTokens(ctx, userID, account.APIToken, ""))
	})
}
