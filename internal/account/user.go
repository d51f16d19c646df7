// Package account holds the rules for users, roles, sessions and API tokens. It does no I/O.
package account

import (
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// Role is what a user may do. Each role includes the ones before it.
type Role string

// The roles, from least to most.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Approver Role = "approver"
	Admin    Role = "admin"
)

// Roles lists every role, from least to most.
var Roles = []Role{Viewer, Operator, Approver, Admin}

// ParseRole reads a role's name in any letter case.
func ParseRole(text string) (Role, error) {
	role := Role(input.Keyword(text))
	if !slices.Contains(Roles, role) {
		return "", fault.Errorf(fault.Invalid, "%q is not a role: choose viewer, operator, approver or admin", display.Sanitize(text))
	}
	return role, nil
}

// Includes reports whether r may do all that other may. An unknown role includes nothing, and is included by nothing.
func (r Role) Includes(other Role) bool {
	need := slices.Index(Roles, other)
	return need >= 0 && slices.Index(Roles, r) >= need
}

// User is an account.
type User struct {
	ID   string
	Name string
	// Role is the user's highest role anywhere. During a request, it is their role for the requested resource.
	Role Role
	// Grants say which role holds where. Without any, Role holds for the whole fleet.
	Grants []Grant

	Issuer     string    // the identity provider; empty for a local account
	Claims               // from the last SSO sign-in
	SignedInAt time.Time // the time of that sign-in
}

// External reports whether the identity provider, and not an admin, decides what the user may do.
func (u User) External() bool { return u.Issuer != "" }
