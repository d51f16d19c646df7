package account

import (
	"cmp"
	"slices"
	"strings"

	"slipway/internal/fault"
	"slipway/internal/selector"
)

// MaxGrants limits the roles of one account, and the entries of the SSO role mapping.
const MaxGrants = 500

// Grant is a role over the clusters that a selector picks.
type Grant struct {
	Role     Role              `json:"role"`
	Selector selector.Selector `json:"selector"`
}

// ParseGrant reads a grant as a person typed it. No selector means the whole fleet.
func ParseGrant(typed Grant) (Grant, error) {
	role, err1 := ParseRole(string(typed.Role))
	sel, err2 := selector.Parse(string(typed.Selector))
	g := Grant{role, cmp.Or(sel, selector.Everything)}
	if err := cmp.Or(err1, err2); err != nil {
		return Grant{}, err
	}
	if role == Admin && g.Selector != selector.Everything {
		return Grant{}, fault.Errorf(fault.Invalid, "an admin manages accounts and could lift any limit, so that role takes no selector: choose approver")
	}
	return g, nil
}

// ParseGrants validates the roles to be given to an account.
func ParseGrants(typed []Grant) (grants []Grant, err error) {
	if len(typed) == 0 || len(typed) > MaxGrants {
		return nil, fault.Errorf(fault.Invalid, "an account has between 1 and %d roles, not %d", MaxGrants, len(typed))
	}
	grants = make([]Grant, len(typed))
	for i := 0; err == nil && i < len(typed); i++ {
		grants[i], err = ParseGrant(typed[i])
	}
	return grants, err
}

func (g Grant) String() string {
	if g.Selector == selector.Everything {
		return string(g.Role)
	}
	return string(g.Role) + " for " + string(g.Selector)
}

func (g Grant) covers(other Grant) bool {
	return g.Role.Includes(other.Role) && (g.Selector == selector.Everything || g.Selector == other.Selector)
}

// With returns the user with exactly these grants, minus redundant ones. Without grants, the user has no role.
func (u User) With(grants []Grant) User {
	u.Role, u.Grants = "", nil
	highestFirst := func(a, b Grant) int { // within a role, the fleet-wide grant comes first
		return cmp.Or(slices.Index(Roles, b.Role)-slices.Index(Roles, a.Role), cmp.Compare(strings.TrimPrefix(string(a.Selector), "*"), strings.TrimPrefix(string(b.Selector), "*")))
	}
	for _, g := range slices.SortedFunc(slices.Values(grants), highestFirst) {
		if !slices.ContainsFunc(u.Grants, func(kept Grant) bool { return kept.covers(g) }) {
			u.Role, u.Grants = cmp.Or(u.Role, g.Role), append(u.Grants, g)
		}
	}
	if len(u.Grants) == 1 && u.Grants[0].Selector == selector.Everything {
		u.Grants = nil
	}
	return u
}

// AllGrants returns each role that the user has, the highest first.
func (u User) AllGrants() []Grant {
	if u.Grants == nil && u.Role != "" {
		return []Grant{{u.Role, selector.Everything}}
	}
	return u.Grants
}

// Access says what the user may do, as in "approver for team=shop; viewer".
func (u User) Access() string {
	var parts []string
	for _, g := range u.AllGrants() {
		parts = append(parts, g.String())
	}
	return cmp.Or(strings.Join(parts, "; "), "no role")
}

// Clusters returns the selectors of the clusters for which the user has at least this role.
func (u User) Clusters(role Role) (clusters selector.Union) {
	for _, g := range u.AllGrants() {
		if g.Role.Includes(role) {
			clusters = append(clusters, g.Selector)
		}
	}
	return clusters
}
