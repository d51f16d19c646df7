package account

import "slices"

// Narrowed returns an account from a backup without the access that it has lost since the backup.
// other is the same account in the database being replaced, and newer says that this database is more recent than the backup.
func (u User) Narrowed(other User, newer bool) User {
	if u.External() { // the most recent sign-in decides an SSO account's roles
		if !other.SignedInAt.Before(u.SignedInAt) {
			u.Claims, u.SignedInAt = other.Claims, other.SignedInAt
			return u.With(other.AllGrants())
		}
		return u
	}
	var both []Grant
	for _, a := range u.AllGrants() {
		for _, b := range other.AllGrants() {
			if g, ok := a.overlap(b); ok {
				both = append(both, g)
			}
		}
	}
	switch {
	case len(both) > 0:
		return u.With(both)
	case newer: // the user has moved to another team, and a local account must have a role
		return u.With(other.AllGrants())
	}
	return u
}

// overlap returns the access that both grants give. It reports false unless one selector covers the other.
func (g Grant) overlap(other Grant) (Grant, bool) {
	role := Roles[max(min(slices.Index(Roles, g.Role), slices.Index(Roles, other.Role)), 0)]
	if other.Selector.Covers(g.Selector) {
		return Grant{role, g.Selector}, true
	}
	return Grant{role, other.Selector}, g.Selector.Covers(other.Selector)
}
