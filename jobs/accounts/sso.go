package accounts

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

var errNoSSO = fault.Errorf(fault.NotFound, "single sign-on is not set up here")

// BeginSSO returns a secret for the browser to keep, and the provider's URL to redirect it to.
func (a *Service) BeginSSO(ctx context.Context) (attempt, location string, err error) {
	if a.methods.SSO == nil {
		return "", "", errNoSSO
	}
	attempt = auth.NewToken()
	location, err = a.methods.SSO.Begin(ctx, attempt)
	return attempt, location, err
}

// FinishSSO returns the account of the user that the provider redirected back, with the roles of their current claims. The first sign-in creates the account.
func (a *Service) FinishSSO(ctx context.Context, attempt string, answer url.Values, address string) (user account.User, err error) {
	if a.methods.SSO == nil {
		return user, errNoSSO
	}
	under := limitKeys{a.failedSSO: network(address, hostBits)} // limited, because each attempt may call the provider
	if err := under.check(a.Now()); err != nil {
		return user, err
	}
	who, err := a.methods.SSO.Finish(ctx, attempt, answer)
	if err == nil {
		err = a.DB.Update(ctx, func(tx db.Tx) (err error) { user, err = a.provision(ctx, tx, who); return err })
	} else if fault.CodeOf(err) != fault.Forbidden { // Forbidden means that the provider did authenticate the user
		under.fail(a.Now())
	}
	if err == nil && user.Role == "" {
		err = errNoRole(a.methods.SSO, who)
	}
	if err != nil {
		a.Log.WarnContext(ctx, "failed single sign-on", "address", address, "error", err)
		return account.User{}, err
	}
	return user, nil
}

// errNoRole quotes the claims that the config's role mappings use, so that an admin can see what to map.
func errNoRole(s *auth.SSO, who auth.Identity) error {
	maps := func(by func(account.RoleMapping) string) bool {
		return slices.ContainsFunc(s.Roles, func(m account.RoleMapping) bool { return by(m) != "" })
	}
	lack, said := "has no role here", []string{}
	if maps(func(m account.RoleMapping) string { return m.Group }) {
		lack = "is in no group that has a role here"
		said = append(said, cmp.Or(display.Sanitize(display.ListNames(who.Groups)), fmt.Sprintf("no groups in the claim %q", s.GroupsClaim)))
	}
	if maps(func(m account.RoleMapping) string { return m.Email }) {
		said = append(said, cmp.Or(display.Sanitize(who.Email), "no verified email"))
	}
	if maps(func(m account.RoleMapping) string { return m.Domain }) {
		said = append(said, cmp.Or(display.Sanitize(who.Domain), "no Google Workspace domain"))
	}
	return fault.Errorf(fault.Forbidden, "%s %s: ask an admin for one. The identity provider named %s", display.Sanitize(who.Name), lack, cmp.Or(strings.Join(said, "; "), "nothing"))
}

// TokensStopAt returns when the user's API tokens stop unless they sign in again, or zero for a local account.
func (a *Service) TokensStopAt(user account.User) time.Time {
	if a.methods.SSO == nil {
		return user.TokensStopAt(0)
	}
	return user.TokensStopAt(a.methods.SSO.TokensStopAfter)
}

func (a *Service) provision(ctx context.Context, tx db.Tx, who auth.Identity) (account.User, error) {
	user, err := tx.User(ctx, who.ID)
	if err == nil {
		user.Claims, user.SignedInAt = who.Claims, a.Now()
		return a.remapRoles(ctx, tx, user)
	} else if fault.CodeOf(err) != fault.NotFound {
		return user, err
	}

	user = account.User{ID: who.ID, Issuer: a.methods.SSO.Issuer, Claims: who.Claims, SignedInAt: a.Now()}.Mapped(a.methods.SSO.Roles)
	if user.Role == "" {
		return user, nil
	}
	if user.Name, err = input.ExternalName(who.Name); err != nil {
		return user, fault.Errorf(fault.Forbidden, "the identity provider gave no name that can be used (%s): have an admin check oidc.nameClaim", err)
	}
	// Never link accounts by name: anyone who can choose their name at the provider could take over another account.
	if err := tx.AddUser(ctx, user, "", a.Now()); fault.CodeOf(err) == fault.Conflict {
		return user, fault.Errorf(fault.Conflict, "another account already has the name %s: ask an admin to remove that one", user.Name)
	} else if err != nil {
		return user, err
	}
	return user, a.record(ctx, tx, fleet.System, "user.add", fmt.Sprintf("Added %s as %s, by single sign-on", user.Name, user.Access()))
}

// SignInMethods returns the ways to sign in that are allowed.
func (a *Service) SignInMethods() auth.SignInMethods { return a.methods }

// SetSignInMethods must be called before the server answers requests. It maps the stored claims of every single sign-on
// user to roles again, because their tokens would otherwise keep the old roles until their next sign-in.
func (a *Service) SetSignInMethods(ctx context.Context, methods auth.SignInMethods) error {
	a.methods = methods
	return a.DB.Update(ctx, func(tx db.Tx) error {
		users, err := tx.ExternalUsers(ctx)
		for i := 0; err == nil && i < len(users); i++ {
			_, err = a.remapRoles(ctx, tx, users[i])
		}
		return err
	})
}

func (a *Service) remapRoles(ctx context.Context, tx db.Tx, before account.User) (account.User, error) {
	user := before.With(nil)
	if a.methods.SSO != nil && a.methods.SSO.Issuer == user.Issuer {
		user = user.Mapped(a.methods.SSO.Roles)
	}
	if before.Role == account.Admin { // if the last admin loses the role, a setup link from an old log must not work again
		a.renewSetupToken()
	}
	if err := tx.SaveUser(ctx, user); err != nil || user.Access() == before.Access() {
		return user, err
	}
	return user, a.record(ctx, tx, fleet.System, "user.grant", describeGrants(before, user))
}
