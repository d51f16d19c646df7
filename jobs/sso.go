package jobs

import (
	"context"
	"fmt"
	"net/url"

	"slipway/db"
	"slipway/internal/auth"
	"slipway/internal/fleet"
)

// SSO is the identity provider, and what its groups may do.
type SSO struct {
	*auth.Provider
	Name  string // as people know it
	Roles []fleet.GroupGrant
}

var errNoSSO = fleet.Errorf(fleet.NotFound, "single sign-on is not set up here")

// BeginSSO returns the secret that a browser must keep, and where to send it.
func (a *Accounts) BeginSSO(ctx context.Context) (attempt, location string, err error) {
	if a.SSO == nil {
		return "", "", errNoSSO
	}
	attempt = auth.NewToken()
	location, err = a.SSO.Begin(ctx, attempt)
	return attempt, location, err
}

// FinishSSO returns the account of whoever the provider sent back, with the roles of their present groups. The first sign-in creates it.
func (a *Accounts) FinishSSO(ctx context.Context, attempt string, answer url.Values, address string) (user fleet.User, err error) {
	if a.SSO == nil {
		return user, errNoSSO
	}
	if wait := a.byAddress.charge(network(address), a.Now()); wait > 0 { // each one is a call to the provider
		return user, errTooManyFailures(wait)
	}
	who, err := a.SSO.Finish(ctx, attempt, answer)
	if err == nil {
		a.byAddress.refund(network(address))
		err = a.DB.Update(ctx, func(tx db.Tx) (err error) { user, err = a.admit(ctx, tx, who); return err })
	}
	if err == nil && user.Role == "" {
		err = fleet.Errorf(fleet.Forbidden, "%s is in no group that has a role here: ask an admin for one. %s", fleet.Quote(who.Name), describeGroups(who.Groups, a.SSO.GroupsClaim))
	}
	if err != nil {
		a.Log.WarnContext(ctx, "failed single sign-on", "address", address, "error", err)
		return fleet.User{}, err
	}
	return user, nil
}

func describeGroups(groups []string, claim string) string {
	if len(groups) == 0 {
		return fmt.Sprintf("The identity provider named no groups in the claim %q", claim)
	}
	return "The identity provider named " + fleet.Quote(fleet.Enumerate(groups))
}

func (a *Accounts) admit(ctx context.Context, tx db.Tx, who auth.Identity) (fleet.User, error) {
	user, err := tx.User(ctx, who.ID)
	if err == nil {
		user.Groups = who.Groups
		return a.regrant(ctx, tx, user)
	} else if fleet.CodeOf(err) != fleet.NotFound {
		return user, err
	}

	user = fleet.User{ID: who.ID, Issuer: a.SSO.Issuer, Groups: who.Groups}.With(fleet.GrantsOf(who.Groups, a.SSO.Roles))
	if user.Role == "" {
		return user, nil
	}
	if user.Name, err = fleet.ForeignName(who.Name); err != nil {
		return user, fleet.Errorf(fleet.Forbidden, "the identity provider gave no name that can be used (%s): have an admin check oidc.nameClaim", err)
	}
	// Accounts are never joined by name: whoever could choose their name at the provider would take another's.
	if err := tx.AddUser(ctx, user, "", a.Now()); fleet.CodeOf(err) == fleet.Conflict {
		return user, fleet.Errorf(fleet.Conflict, "another account already has the name %s: ask an admin to remove that one", user.Name)
	} else if err != nil {
		return user, err
	}
	return user, a.record(ctx, tx, fleet.System, "user.add", fmt.Sprintf("Added %s as %s, by single sign-on", user.Name, user.Access()))
}

// ApplyRoles gives everyone who has used single sign-on the roles that the config now maps their groups to.
// Their tokens would otherwise keep the old ones until they next sign in.
func (a *Accounts) ApplyRoles(ctx context.Context) error {
	return a.DB.Update(ctx, func(tx db.Tx) error {
		users, err := tx.ExternalUsers(ctx)
		for i := 0; err == nil && i < len(users); i++ {
			_, err = a.regrant(ctx, tx, users[i])
		}
		return err
	})
}

func (a *Accounts) regrant(ctx context.Context, tx db.Tx, before fleet.User) (fleet.User, error) {
	user := before.With(nil)
	if a.SSO != nil && a.SSO.Issuer == user.Issuer {
		user = user.With(fleet.GrantsOf(user.Groups, a.SSO.Roles))
	}
	if before.Role == fleet.Admin { // they may be the last, and the link in an old log would then work again
		a.renewSetupToken()
	}
	if err := tx.SaveUser(ctx, user); err != nil || user.Access() == before.Access() {
		return user, err
	}
	return user, a.record(ctx, tx, fleet.System, "user.grant", describeGrants(before, user))
}
