package account

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Claims are what the identity provider reported about a user at sign-in. They decide the user's roles.
type Claims struct {
	Groups []string
	Email  string // empty unless the provider has verified it
	Domain string // the Google Workspace domain of the account
}

// RoleMapping grants a role to users by group, email or domain. Exactly one of the three is set.
type RoleMapping struct {
	Group, Email, Domain string
	Grant
}

// matches compares groups case-sensitively, since two groups may differ only in case. Emails and domains ignore case.
func (m RoleMapping) matches(c Claims) bool {
	return m.Group != "" && slices.Contains(c.Groups, m.Group) || sameAddress(m.Email, c.Email) || sameAddress(m.Domain, c.Domain)
}

// sameAddress ignores only ASCII case. Unicode folding treats the Kelvin sign as a k, so one user could pass for another.
func sameAddress(a, b string) bool {
	lower := func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}
	return a != "" && strings.Map(lower, a) == strings.Map(lower, b)
}

// Mapped returns the user with exactly the roles that their claims map to.
func (u User) Mapped(mappings []RoleMapping) User {
	var grants []Grant
	for _, m := range mappings {
		if m.matches(u.Claims) {
			grants = append(grants, m.Grant)
		}
	}
	return u.With(grants)
}

// DefaultTokensStopAfter is how long an SSO account's API tokens keep working after its last sign-in, by default.
const DefaultTokensStopAfter = 7 * day

// TokensStopAt returns when the user's API tokens stop unless they sign in again, or zero for a local account.
// Only a sign-in proves that the identity provider still admits the user. A zero duration means the default.
func (u User) TokensStopAt(after time.Duration) time.Time {
	if !u.External() {
		return time.Time{}
	}
	return u.SignedInAt.Add(cmp.Or(after, DefaultTokensStopAfter))
}
