package jobs

import (
	"context"
	"net/netip"
	"time"

	"slipway/db"
	"slipway/internal/auth"
	"slipway/internal/fleet"
)

// SessionLifetime is how long a sign-in lasts.
const SessionLifetime = 12 * time.Hour

var (
	errNoPasswords   = fleet.Errorf(fleet.Forbidden, "sign-in with a password is turned off here: use single sign-on")
	errWrongPassword = fleet.Errorf(fleet.Unauthenticated, "the name or the password is wrong")
)

// Proof says that someone knew an account's password.
type Proof struct {
	user fleet.User
	hash string
}

// Authenticate checks a password, within the limits on failed sign-ins for the name and for the address.
func (a *Accounts) Authenticate(ctx context.Context, name, password, address string) (Proof, error) {
	if a.NoPasswords {
		return Proof{}, errNoPasswords
	}
	refund, err := a.charge(name, address)
	if err != nil {
		return Proof{}, err
	}
	proof, err := a.checkPassword(ctx, name, password, address)
	if fleet.CodeOf(err) != fleet.Unauthenticated {
		refund()
	}
	return proof, err
}

// charge counts a sign-in as failed, for its name and its address or for neither, until it is refunded.
func (a *Accounts) charge(name, address string) (refund func(), err error) {
	// Unknown names are limited too, or the limit would tell them from known ones.
	name, address = auth.HashToken(db.Fold(name)), network(address)
	wait := a.byAddress.charge(address, a.Now())
	if wait == 0 {
		if wait = a.byName.charge(name, a.Now()); wait > 0 {
			a.byAddress.refund(address) // or one locked-out person who keeps trying would lock out their office
		}
	}
	if wait > 0 {
		return nil, errTooManyFailures(wait)
	}
	return func() { a.byAddress.refund(address); a.byName.refund(name) }, nil
}

func errTooManyFailures(wait time.Duration) error {
	return fleet.Errorf(fleet.TooMany, "too many failed sign-ins: try again in %s", fleet.Span(wait+time.Second))
}

// network takes a whole IPv6 /64 for one address, since one host can use all of it.
func network(address string) string {
	ip, err := netip.ParseAddr(address)
	if err != nil {
		return address
	}
	if ip = ip.Unmap(); ip.Is4() {
		return ip.String()
	}
	return netip.PrefixFrom(ip, 64).Masked().String()
}

func (a *Accounts) checkPassword(ctx context.Context, name, password, address string) (Proof, error) {
	user, err := a.DB.UserNamed(ctx, name)
	if err != nil && fleet.CodeOf(err) != fleet.NotFound {
		return Proof{}, err
	}
	hash, err := a.DB.PasswordHash(ctx, user.ID)
	if err != nil {
		return Proof{}, err
	}
	if !auth.CheckPassword(hash, password) {
		a.Log.WarnContext(ctx, "failed sign-in", "user", user.Name, "address", address) // not what was typed, which is often the password
		return Proof{}, errWrongPassword
	}
	return Proof{user, hash}, nil
}

// SignIn starts a session for a user who has proved who they are, and returns its secret.
func (a *Accounts) SignIn(ctx context.Context, user fleet.User, address string) (string, error) {
	return a.signIn(ctx, user, address, func(db.Tx) error { return nil })
}

// SignInWith is SignIn unless the password has changed since. Checking one is slow, and the change could not end a session that had yet to begin.
func (a *Accounts) SignInWith(ctx context.Context, proof Proof, address string) (string, error) {
	return a.signIn(ctx, proof.user, address, func(tx db.Tx) error {
		hash, err := tx.PasswordHash(ctx, proof.user.ID)
		if err == nil && hash != proof.hash {
			return errWrongPassword
		}
		return err
	})
}

func (a *Accounts) signIn(ctx context.Context, user fleet.User, address string, allowed func(db.Tx) error) (string, error) {
	session, now := auth.NewToken(), a.Now()
	return session, a.DB.Update(ctx, func(tx db.Tx) error {
		if err := allowed(tx); err != nil {
			return err
		}
		ticket := fleet.Ticket{Kind: fleet.Session, UserID: user.ID, Label: address, CreatedAt: now, ExpiresAt: now.Add(SessionLifetime)}
		if _, err := tx.AddTicket(ctx, auth.HashToken(session), ticket); err != nil {
			return err
		}
		return a.record(ctx, tx, user.Name, "user.sign-in", "Signed in from "+address)
	})
}

// SignOut ends a session.
func (a *Accounts) SignOut(ctx context.Context, user fleet.User, session fleet.Ticket) error {
	return a.DB.Update(ctx, func(tx db.Tx) error {
		if err := tx.DeleteTicket(ctx, session.ID); err != nil {
			return err
		}
		return a.record(ctx, tx, user.Name, "user.sign-out", "Signed out")
	})
}
