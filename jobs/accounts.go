package jobs

import (
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"slipway/db"
	"slipway/internal/auth"
	"slipway/internal/fleet"
)

// The length of a password, in characters.
const (
	MinPassword = 8
	MaxPassword = 1024
)

// Accounts manages users, their sessions and their API tokens.
type Accounts struct {
	Env
	setupToken        string
	byName, byAddress *attempts
}

// NewAccounts returns the accounts in env's database.
func NewAccounts(env Env) *Accounts {
	return &Accounts{
		Env:        env,
		setupToken: auth.NewToken(),
		byName:     newAttempts(10, time.Minute),
		byAddress:  newAttempts(50, 10*time.Second), // an office or a proxy is many people
	}
}

// Add creates an account on behalf of whoever can write to the data directory.
func (a *Accounts) Add(ctx context.Context, name string, role fleet.Role, password string) (fleet.User, error) {
	return a.add(ctx, name, role, password, func(db.Tx) error { return nil })
}

func (a *Accounts) add(ctx context.Context, name string, role fleet.Role, password string, allowed func(db.Tx) error) (fleet.User, error) {
	name, err := fleet.CleanName(name)
	if err != nil {
		return fleet.User{}, err
	}
	if role, err = fleet.ParseRole(string(role)); err != nil {
		return fleet.User{}, err
	}
	if n := utf8.RuneCountInString(password); n < MinPassword || n > MaxPassword {
		return fleet.User{}, fleet.Errorf(fleet.Invalid, "a password must have between %d and %d characters", MinPassword, MaxPassword)
	}
	user, hash := fleet.User{ID: fleet.NewID(), Name: name, Role: role}, auth.HashPassword(password)
	return user, a.DB.Update(ctx, func(tx db.Tx) error {
		if err := allowed(tx); err != nil {
			return err
		}
		if err := tx.AddUser(ctx, user, hash, a.Now()); err != nil {
			return err
		}
		return a.record(ctx, tx, fleet.System, "user.add", fmt.Sprintf("Added %s as %s", name, role))
	})
}

// SetupToken returns the secret of the link that creates the first admin, or "" if there is an admin.
// It is never stored, so a restart makes a new one.
func (a *Accounts) SetupToken(ctx context.Context) (string, error) {
	if done, err := a.DB.HasAdmin(ctx); done || err != nil {
		return "", err
	}
	return a.setupToken, nil
}

// CheckSetup refuses a token that cannot create the first admin.
func (a *Accounts) CheckSetup(ctx context.Context, token string) error {
	return a.checkSetup(ctx, a.DB.Reader, token)
}

func (a *Accounts) checkSetup(ctx context.Context, r db.Reader, token string) error {
	switch done, err := r.HasAdmin(ctx); {
	case err != nil:
		return err
	case done:
		return fleet.Errorf(fleet.Forbidden, "this link has been used: Slipway already has an admin")
	case !auth.SameToken(token, a.setupToken):
		return fleet.Errorf(fleet.Forbidden, "this link is not valid: use the one that the server printed when it last started")
	}
	return nil
}

// Setup creates the first admin.
func (a *Accounts) Setup(ctx context.Context, token, name, password string) (fleet.User, error) {
	if err := a.CheckSetup(ctx, token); err != nil { // before a stranger can make us hash
		return fleet.User{}, err
	}
	return a.add(ctx, name, fleet.Admin, password, func(tx db.Tx) error { return a.checkSetup(ctx, tx.Reader, token) })
}

// CreateToken returns a new API token that acts as the named user. Only its hash is kept.
func (a *Accounts) CreateToken(ctx context.Context, name string) (string, error) {
	token := "slipway_" + auth.NewToken() // the prefix lets a secret scanner find it
	return token, a.DB.Update(ctx, func(tx db.Tx) error {
		user, err := tx.UserNamed(ctx, name)
		if err != nil {
			return err
		}
		if err := tx.AddToken(ctx, auth.HashToken(token), user.ID, a.Now()); err != nil {
			return err
		}
		return a.record(ctx, tx, fleet.System, "user.token", "Created an API token for "+user.Name)
	})
}

// Revoke ends every session and API token of the named user.
func (a *Accounts) Revoke(ctx context.Context, name string) error {
	return a.DB.Update(ctx, func(tx db.Tx) error {
		user, err := tx.UserNamed(ctx, name)
		if err != nil {
			return err
		}
		if err := tx.Revoke(ctx, user.ID); err != nil {
			return err
		}
		return a.record(ctx, tx, fleet.System, "user.revoke", "Revoked the sessions and API tokens of "+user.Name)
	})
}

func (a *Accounts) record(ctx context.Context, tx db.Tx, actor, action, message string) error {
	return tx.Record(ctx, fleet.Event{At: a.Now(), Actor: actor, Action: action, Message: message})
}
