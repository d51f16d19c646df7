package auth

import (
	"time"

	"slipway/internal/account"
)

// SignInMethods are the ways to sign in that the config allows. The zero value allows only passwords.
type SignInMethods struct {
	SSO         *SSO // nil without single sign-on
	NoPasswords bool // local accounts then act only through API tokens
}

// SSO is the identity provider, with the roles that its users get.
type SSO struct {
	*Provider
	Name  string // the display name
	Roles []account.RoleMapping
	// TokensStopAfter is how long after a sign-in the account's API tokens work. Zero means the default.
	TokensStopAfter time.Duration
}
