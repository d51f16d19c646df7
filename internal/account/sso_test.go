package account_test

import (
	"testing"

	"slipway/internal/account"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func TestClaimsAreMappedOnlyByTheirOwnKind(t *testing.T) {
	whole := func(role account.Role) account.Grant { return account.Grant{Role: role, Selector: selector.Everything} }
	mappings := []account.RoleMapping{
		{Email: "Kim@example.com", Grant: whole(account.Admin)},
		{Group: "shop", Grant: whole(account.Operator)},
		{Domain: "example.com", Grant: whole(account.Viewer)},
	}
	for name, tc := range map[string]struct {
		claims account.Claims
		want   account.Role
	}{
		"no claims":                      {},
		"an empty group":                 {claims: account.Claims{Groups: []string{""}}},
		"an email in another case":       {account.Claims{Email: "kim@EXAMPLE.com"}, account.Admin},
		"an email with the Kelvin sign":  {claims: account.Claims{Email: "\u212aim@example.com"}},
		"an email at the domain":         {claims: account.Claims{Email: "eve@example.com"}},
		"groups that read as the others": {claims: account.Claims{Groups: []string{"Kim@example.com", "example.com", "Shop"}}},
		"the domain":                     {account.Claims{Domain: "example.com"}, account.Viewer},
		"the domain and a group":         {account.Claims{Domain: "example.com", Groups: []string{"shop"}}, account.Operator},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.WantEqual(t, account.User{Claims: tc.claims}.Mapped(mappings).Role, tc.want)
		})
	}
}
