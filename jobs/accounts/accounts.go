// Package accounts manages users, their sessions and their API tokens.
package accounts

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
	"slipway/jobs"
)

// The length of a password, in characters.
const (
	MinPassword = 8
	MaxPassword = 1024
)

// Host is the actor of commands that are run on the server's host. Anyone who can write to the data directory needs no account.
var Host = account.User{Name: fleet.System}

// Service manages users, their sessions and their API tokens. Authorization is the web server's job.
type Service struct {
	jobs.Env
	methods    auth.SignInMethods
	setupToken atomic.Pointer[string]
	passwords  *passwordLimits
	failedSSO  *failureLimit // by address; separate from passwords, so that wrong passwords never block single sign-on
}

// New returns the accounts in env's database.
func New(env jobs.Env) *Service {
	a := &Service{Env: env, passwords: newPasswordLimits(), failedSSO: newFailureLimit(50, 10*time.Second)}
	a.renewSetupToken()
	return a
}

// Add creates a local account.
func (a *Service) Add(ctx context.Context, by account.User, name string, grants []account.Grant, password string) (account.User, error) {
	return a.add(ctx, by, name, grants, password, func(db.Tx) error { return nil })
}

func (a *Service) add(ctx context.Context, by account.User, name string, grants []account.Grant, password string, allowed func(db.Tx) error) (account.User, error) {
	name, err := input.CleanName(name)
	if err != nil {
		return account.User{}, err
	}
	if grants, err = account.ParseGrants(grants); err != nil {
		return account.User{}, err
	}
	hash, err := hashPassword(password)
	if err != nil {
		return account.User{}, err
	}
	user := account.User{ID: fleet.NewID(), Name: name}.With(grants)
	return user, a.DB.Update(ctx, func(tx db.Tx) error {
		if err := allowed(tx); err != nil {
			return err
		}
		if err := tx.AddUser(ctx, user, hash, a.Now()); err != nil {
			return err
		}
		return a.record(ctx, tx, by.Name, "user.add", fmt.Sprintf("Added %s as %s", name, user.Access()))
	})
}

func hashPassword(password string) (string, error) {
	if n := utf8.RuneCountInString(password); n < MinPassword || n > MaxPassword {
		return "", fault.Errorf(fault.Invalid, "a password must have between %d and %d characters", MinPassword, MaxPassword)
	}
	return auth.HashPassword(password), nil
}

// SetGrants replaces the roles of a local account. The change applies at once to its sessions, tokens and open pages.
func (a *Service) SetGrants(ctx context.Context, by account.User, id string, typed []account.Grant) (changed account.User, err error) {
	grants, err := account.ParseGrants(typed)
	if err != nil {
		return changed, err
	}
	err = a.change(ctx, by, id, "user.grant", func(tx db.Tx, user account.User) (string, error) {
		if user.External() {
			return "", fault.Errorf(fault.Conflict, "the roles of %s follow their groups: change those at the identity provider, or oidc.roles in the config", user.Name)
		}
		changed = user.With(grants)
		return describeGrants(user, changed), tx.SaveUser(ctx, changed)
	})
	return changed, err
}

func describeGrants(before, after account.User) string {
	return fmt.Sprintf("Changed %s from %s to %s", after.Name, before.Access(), after.Access())
}

// Remove deletes an account. Its requests and approvals stay, under its name.
func (a *Service) Remove(ctx context.Context, by account.User, id string) error {
	return a.change(ctx, by, id, "user.remove", func(tx db.Tx, user account.User) (string, error) {
		return "Removed " + user.Name, tx.DeleteUser(ctx, id)
	})
}

// ChangePassword replaces the password of a user who knows the current one, and ends their other sessions.
// That invalidates their device tokens, so it returns a new one.
func (a *Service) ChangePassword(ctx context.Context, by account.User, inUse account.Token, current, password string) (deviceToken string, err error) {
	if err := a.checkCurrentPassword(ctx, by, current); err != nil {
		return "", err
	}
	hash, err := hashPassword(password)
	if err != nil {
		return "", err
	}
	if err := a.setPasswordHash(ctx, by, by.ID, hash, inUse); err != nil {
		return "", err
	}
	return auth.NewDeviceToken(hash), nil
}

// checkCurrentPassword has its own rate limit, so that guesses at the sign-in page cannot keep the owner from changing the password.
func (a *Service) checkCurrentPassword(ctx context.Context, user account.User, current string) error {
	if user.External() {
		return errHasNoPassword(user)
	}
	if a.methods.NoPasswords {
		return errNoPasswords
	}
	hash, err := a.DB.PasswordHash(ctx, user.ID)
	if err != nil {
		return err
	}
	err = a.checkPassword(ctx, Proof{user, hash}, current, a.passwords.forKnownDevice(user.ID), "a session or a token")
	if fault.CodeOf(err) == fault.Unauthenticated {
		return fault.Errorf(fault.Invalid, "the present password is wrong") // not Unauthenticated, because the user is still signed in
	}
	return err
}

// ResetPassword replaces someone else's password, and ends their sessions.
func (a *Service) ResetPassword(ctx context.Context, by account.User, id, password string) error {
	if id == by.ID { // otherwise an unattended session would be enough to take over the account
		return fault.Errorf(fault.Forbidden, "changing your own password takes the present one")
	}
	hash, err := hashPassword(password)
	if err != nil {
		return err
	}
	return a.setPasswordHash(ctx, by, id, hash, account.Token{})
}

func (a *Service) setPasswordHash(ctx context.Context, by account.User, id, hash string, inUse account.Token) error {
	return a.change(ctx, by, id, "user.password", func(tx db.Tx, user account.User) (string, error) {
		if user.External() {
			return "", errHasNoPassword(user)
		}
		if err := checkNotRevoked(ctx, tx, inUse); err != nil {
			return "", err
		}
		if err := tx.SetPasswordHash(ctx, id, hash, a.Now()); err != nil {
			return "", err
		}
		return "Changed the password of " + user.Name, tx.DeleteTokens(ctx, id, account.SessionToken, inUse.ID)
	})
}

func errHasNoPassword(user account.User) error {
	return fault.Errorf(fault.Conflict, "%s signs in through the identity provider, and has no password here", user.Name)
}

// change applies change to an account, and audits the message that it returns. It rolls back if no admin would be left.
func (a *Service) change(ctx context.Context, by account.User, id, action string, change func(db.Tx, account.User) (message string, err error)) error {
	return a.DB.Update(ctx, func(tx db.Tx) error {
		user, err := tx.User(ctx, id)
		if err != nil {
			return err
		}
		message, err := change(tx, user)
		if err != nil {
			return err
		}
		if left, err := tx.HasAdmin(ctx); err != nil {
			return err
		} else if user.Role == account.Admin && !left {
			return fault.Errorf(fault.Conflict, "%s is the last admin: make someone else an admin first", user.Name)
		}
		return a.record(ctx, tx, by.Name, action, message)
	})
}

func (a *Service) record(ctx context.Context, tx db.Tx, actor, action, message string) error {
	return tx.Record(ctx, fleet.Event{At: a.Now(), Actor: actor, Action: action, Message: message})
}
