package fleet

import (
	"cmp"
	"slices"
	"strings"
)

// MaxGrants is how many roles one account, or one mapping of groups, may list.
const MaxGrants = 500

// Grant is a role over the clusters that a selector picks.
type Grant struct {
	Role     Role     `json:"role"`
	Selector Selector `json:"selector"`
}

// ParseGrant reads a grant as a person typed it. No selector means the whole fleet.
func ParseGrant(typed Grant) (Grant, error) {
	role, err1 := ParseRole(string(typed.Role))
	selector, err2 := ParseSelector(string(typed.Selector))
	g := Grant{role, cmp.Or(selector, Everything)}
	if err := cmp.Or(err1, err2); err != nil {
		return Grant{}, err
	}
	if role == Admin && g.Selector != Everything {
		return Grant{}, Errorf(Invalid, "an admin manages accounts and could lift any limit, so that role takes no selector: choose approver")
	}
	return g, nil
}

// ParseGrants reads what an account is to be given.
func ParseGrants(typed []Grant) (grants []Grant, err error) {
	if len(typed) == 0 || len(typed) > MaxGrants {
		return nil, Errorf(Invalid, "an account has between 1 and %d roles, not %d", MaxGrants, len(typed))
	}
	grants = make([]Grant, len(typed))
	for i := 0; err == nil && i < len(typed); i++ {
		grants[i], err = ParseGrant(typed[i])
	}
	return grants, err
}

func (g Grant) String() string {
	if g.Selector == Everything {
		return string(g.Role)
	}
	return string(g.Role) + " for " + string(g.Selector)
}

func (g Grant) covers(other Grant) bool {
	return g.Role.Includes(other.Role) && (g.Selector == Everything || g.Selector == other.Selector)
}

// With returns the user with just these grants, less those that add nothing. With none, they have no role.
func (u User) With(grants []Grant) User {
	u.Role, u.Grants = "", nil
	highestFirst := func(a, b Grant) int { // and of one role, that for the whole fleet
		return cmp.Or(slices.Index(Roles, b.Role)-slices.Index(Roles, a.Role), cmp.Compare(strings.TrimPrefix(string(a.Selector), "*"), strings.TrimPrefix(string(b.Selector), "*")))
	}
	for _, g := range slices.SortedFunc(slices.Values(grants), highestFirst) {
		if !slices.ContainsFunc(u.Grants, func(kept Grant) bool { return kept.covers(g) }) {
			u.Role, u.Grants = cmp.Or(u.Role, g.Role), append(u.Grants, g)
		}
	}
	if len(u.Grants) == 1 && u.Grants[0].Selector == Everything {
		u.Grants = nil
	}
	return u
}

// AllGrants returns each role that the user has, the highest first.
func (u User) AllGrants() []Grant {
	if u.Grants == nil && u.Role != "" {
		return []Grant{{u.Role, Everything}}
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

// Union is the clusters that any of its selectors picks. The zero Union has none.
type Union []Selector

// Clusters returns the clusters over which the user has at least a role.
func (u User) Clusters(role Role) (reach Union) {
	for _, g := range u.AllGrants() {
		if g.Role.Includes(role) {
			reach = append(reach, g.Selector)
		}
	}
	return reach
}

// MatchesAll reports whether it is the whole fleet, with all that belongs to no cluster.
func (r Union) MatchesAll() bool { return slices.Contains(r, Everything) }

// Matches reports whether a cluster with these labels is within it.
func (r Union) Matches(labels map[string]string) bool {
	return slices.ContainsFunc(r, func(s Selector) bool { return s.Matches(labels) })
}
