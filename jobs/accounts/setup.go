package accounts

import (
	"context"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fault"
)

// SetupToken returns the secret of the link that creates the first admin, or "" if there is an admin or passwords are turned off.
// It is never stored, so a restart makes a new one.
func (a *Service) SetupToken(ctx context.Context) (string, error) {
	if done, err := a.DB.HasAdmin(ctx); done || a.methods.NoPasswords || err != nil {
		return "", err
	}
	return *a.setupToken.Load(), nil
}

func (a *Service) renewSetupToken() { a.setupToken.Store(new(auth.NewToken())) }

// CheckSetup refuses a token that cannot create the first admin.
func (a *Service) CheckSetup(ctx context.Context, token string) error {
	return a.checkSetup(ctx, a.DB.Reader, token)
}

func (a *Service) checkSetup(ctx context.Context, r db.Reader, token string) error {
	switch done, err := r.HasAdmin(ctx); {
	case err != nil:
		return err
	case done:
		return fault.Errorf(fault.Forbidden, "this link has been used: Slipway already has an admin")
	case !auth.SameToken(token, *a.setupToken.Load()):
		return fault.Errorf(fault.Forbidden, "this link is not valid: use the one that the server printed when it last started, or restart it for a new one")
	}
	return nil
}

// Setup creates the first admin.
func (a *Service) Setup(ctx context.Context, token, name, password string) (account.User, error) {
	if err := a.CheckSetup(ctx, token); err != nil { // check first, so that an anonymous request cannot cause a costly hash
		return account.User{}, err
	}
	return a.add(ctx, Host, name, []account.Grant{{Role: account.Admin}}, password, func(tx db.Tx) error { return a.checkSetup(ctx, tx.Reader, token) })
}
