package fleet_test

import (
	"testing"

	"slipway/internal/fleet"
)

func TestClaimsAreMappedOnlyByTheirOwnKind(t *testing.T) {
	whole := func(role fleet.Role) fleet.Grant { return fleet.Grant{Role: role, Selector: fleet.Everything} }
	mappings := []fleet.RoleMapping{
		{Email: "Kim@example.com", Grant: whole(fleet.Admin)},
		{Group: "shop", Grant: whole(fleet.Operator)},
		{Domain: "example.com", Grant: whole(fleet.Viewer)},
	}
	for name, tc := range map[string]struct {
		claims fleet.Claims
		want   fleet.Role
	}{
		"no claims":                      {},
		"an empty group":                 {claims: fleet.Claims{Groups: []string{""}}},
		"an email in another case":       {fleet.Claims{Email: "kim@EXAMPLE.com"}, fleet.Admin},
		"an email with the Kelvin sign":  {claims: fleet.Claims{Email: "\u212aim@example.com"}},
		"an email at the domain":         {claims: fleet.Claims{Email: "eve@example.com"}},
		"groups that read as the others": {claims: fleet.Claims{Groups: []string{"Kim@example.com", "example.com", "Shop"}}},
		"the domain":                     {fleet.Claims{Domain: "example.com"}, fleet.Viewer},
		"the domain and a group":         {fleet.Claims{Domain: "example.com", Groups: []string{"shop"}}, fleet.Operator},
	} {
		t.Run(name, func(t *testing.T) { wantEqual(t, fleet.User{Claims: tc.claims}.Mapped(mappings).Role, tc.want) })
	}
}
