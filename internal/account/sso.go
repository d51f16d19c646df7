package account

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Claims are what the identity provider said of a person at a sign-in. They decide the person's roles.
type Claims struct {
	Groups []string
	Email  string // empty unless the provider vouches that it is theirs
	Domain string // of the Google Workspace that manages their account
}

// RoleMapping gives a role to the people with a group, an email or a domain. It names one of the three.
type RoleMapping struct {
	Group, Email, Domain string
	Grant
}

// matches heeds letter case only in a group, since two groups may differ in just that.
func (m RoleMapping) matches(c Claims) bool {
	return m.Group != "" && slices.Contains(c.Groups, m.Group) || sameAddress(m.Email, c.Email) || sameAddress(m.Domain, c.Domain)
}

// sameAddress folds only ASCII. Unicode would also take the Kelvin sign for a k, and so one person's address for another's.
func sameAddress(a, b string) bool {
	lower := func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}
	return a != "" && strings.Map(lower, a) == strings.Map(lower, b)
}

// Mapped returns the user with just the roles that their claims are mapped to.
func (u User) Mapped(mappings []RoleMapping) User {
	var grants []Grant
	for _, m := range mappings {
		if m.matches(u.Claims) {
			grants = append(grants, m.Grant)
		}
	}
	return u.With(grants)
}

// DefaultTokensStopAfter is how long after a single sign-on the account's API tokens work, unless the config says.
const DefaultTokensStopAfter = 7 * day

// TokensStopAt returns when the user's API tokens stop unless they sign in again, or zero for a local account.
// Only a sign-in shows that the identity provider still lets them in. A zero span means the default.
func (u User) TokensStopAt(after time.Duration) time.Time {
	if !u.External() {
		return time.Time{}
	}
	return u.SignedInAt.Add(cmp.Or(after, DefaultTokensStopAfter))
}
