package account

import "slices"

// Narrowed returns an account of a backup with no access that it has lost since.
// The other is that account in the database which the backup replaces, and newer says that this went on from the backup.
func (u User) Narrowed(other User, newer bool) User {
	if u.External() { // its roles follow the provider's last word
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
	case newer: // they have moved to another team, and a local account cannot be without a role
		return u.With(other.AllGrants())
	}
	return u
}

// overlap returns the most that both grants give, if the clusters of one are plainly among those of the other.
func (g Grant) overlap(other Grant) (Grant, bool) {
	role := Roles[max(min(slices.Index(Roles, g.Role), slices.Index(Roles, other.Role)), 0)]
	if other.Selector.Covers(g.Selector) {
		return Grant{role, g.Selector}, true
	}
	return Grant{role, other.Selector}, g.Selector.Covers(other.Selector)
}
