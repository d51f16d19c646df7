package accounts

import (
	"context"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fault"
)

// SessionLifetime is how long a sign-in lasts.
const SessionLifetime = 12 * time.Hour

var (
	errNoPasswords   = fault.Errorf(fault.Forbidden, "sign-in with a password is turned off here: use single sign-on")
	errWrongPassword = fault.Errorf(fault.Unauthenticated, "the name or the password is wrong")
)

// Proof shows that a user gave the right password.
type Proof struct {
	user account.User
	hash string
}

// DeviceToken returns a token for the browser to keep, and to send with its next sign-in.
func (p Proof) DeviceToken() string { return auth.NewDeviceToken(p.hash) }

// Authenticate checks a password, within the rate limits. The device token comes from an earlier sign-in, or is empty.
func (a *Service) Authenticate(ctx context.Context, name, password, address, deviceToken string) (Proof, error) {
	if a.methods.NoPasswords {
		return Proof{}, errNoPasswords
	}
	user, err := a.DB.UserNamed(ctx, name)
	if err != nil && fault.CodeOf(err) != fault.NotFound {
		return Proof{}, err
	}
	hash, err := a.DB.PasswordHash(ctx, user.ID)
	if err != nil {
		return Proof{}, err
	}
	proof, under := Proof{user, hash}, a.passwords.forNewDevice(name, address)
	if auth.IsDeviceToken(hash, deviceToken) {
		under = a.passwords.forKnownDevice(auth.HashToken(deviceToken))
	}
	if err := a.checkPassword(ctx, proof, password, under, address); err != nil {
		return Proof{}, err
	}
	return proof, nil
}

func (a *Service) checkPassword(ctx context.Context, of Proof, password string, under limitKeys, from string) error {
	err := a.passwords.try(ctx, under, a.Now, func() bool { return auth.CheckPassword(of.hash, password) })
	if fault.CodeOf(err) == fault.Unauthenticated {
		a.Log.WarnContext(ctx, "failed sign-in", "user", of.user.Name, "address", from) // never log the typed name, which is often a password
	}
	return err
}

// SignIn starts a session for a user who has proved who they are, and returns its secret.
func (a *Service) SignIn(ctx context.Context, user account.User, address string) (string, error) {
	return a.signIn(ctx, user, address, func(db.Tx) error { return nil })
}

// SignInWith is like SignIn, but fails if the password has changed since the proof.
// Checking a password is slow, and a change made meanwhile could not end this session, which did not exist yet.
func (a *Service) SignInWith(ctx context.Context, proof Proof, address string) (string, error) {
	return a.signIn(ctx, proof.user, address, func(tx db.Tx) error {
		hash, err := tx.PasswordHash(ctx, proof.user.ID)
		if err == nil && hash != proof.hash {
			return errWrongPassword
		}
		return err
	})
}

func (a *Service) signIn(ctx context.Context, user account.User, address string, allowed func(db.Tx) error) (string, error) {
	session, now := auth.NewToken(), a.Now()
	return session, a.DB.Update(ctx, func(tx db.Tx) error {
		if err := allowed(tx); err != nil {
			return err
		}
		token := account.Token{Kind: account.SessionToken, UserID: user.ID, Label: address, CreatedAt: now, ExpiresAt: now.Add(SessionLifetime)}
		if _, err := tx.AddToken(ctx, auth.HashToken(session), token); err != nil {
			return err
		}
		return a.record(ctx, tx, user.Name, "user.sign-in", "Signed in from "+address)
	})
}

// SignOut ends a session.
func (a *Service) SignOut(ctx context.Context, user account.User, session account.Token) error {
	return a.DB.Update(ctx, func(tx db.Tx) error {
		if err := tx.DeleteToken(ctx, session.ID); err != nil {
			return err
		}
		return a.record(ctx, tx, user.Name, "user.sign-out", "Signed out")
	})
}
