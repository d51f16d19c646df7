package fleet

import "slices"

// Narrowed returns an account of a backup with no access that it has lost since.
// The other is that account in the database which the backup replaces.
func (u User) Narrowed(other User) User {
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
	if len(both) == 0 { // they have moved to another team, and a local account cannot be without a role
		both = other.AllGrants()
	}
	return u.With(both)
}

// overlap returns the most that both grants give, if the clusters of one are plainly among those of the other.
func (g Grant) overlap(other Grant) (Grant, bool) {
	role := Roles[max(min(slices.Index(Roles, g.Role), slices.Index(Roles, other.Role)), 0)]
	if g.Selector == Everything {
		return Grant{role, other.Selector}, true
	}
	return Grant{role, g.Selector}, other.Selector == Everything || other.Selector == g.Selector
}
