package account_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"slipway/internal/account"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func TestAUserReachesJustWhatSomeGrantGives(t *testing.T) {
	testkit.Seed(t, 500)
	grant := rapid.Custom(func(t *rapid.T) account.Grant {
		return account.Grant{
			Role:     rapid.SampledFrom(account.Roles[:3]).Draw(t, "role"),
			Selector: rapid.SampledFrom([]selector.Selector{selector.Everything, "team=a", "team=b", "!team", "team=a,env=prod"}).Draw(t, "selector"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		grants := rapid.SliceOfN(grant, 0, 6).Draw(t, "grants")
		user := account.User{Role: account.Admin}.With(grants)
		for _, role := range account.Roles {
			if want := slices.ContainsFunc(grants, func(g account.Grant) bool { return g.Role.Includes(role) }); user.Role.Includes(role) != want {
				t.Fatalf("%s has the highest role %q", user.Access(), user.Role)
			}
			for _, labels := range []map[string]string{nil, {"team": "a"}, {"team": "b"}, {"team": "c"}, {"team": "a", "env": "prod"}} {
				want := slices.ContainsFunc(grants, func(g account.Grant) bool { return g.Role.Includes(role) && g.Selector.Matches(labels) })
				if user.Clusters(role).Matches(labels) != want {
					t.Fatalf("%s as %s over %v: want %t", user.Access(), role, labels, want)
				}
			}
		}
	})
}

func TestGrantsThatAddNothingAreDropped(t *testing.T) {
	for want, typed := range map[string][]account.Grant{
		"admin":                       {{Role: "viewer", Selector: "a=b"}, {Role: " ADMIN "}},
		"operator":                    {{Role: "operator", Selector: "!a"}, {Role: "operator", Selector: "*"}},
		"approver for a=b; viewer":    {{Role: "viewer"}, {Role: "operator", Selector: "a = b"}, {Role: "approver", Selector: "a=b"}},
		"viewer for !b; viewer for a": {{Role: "viewer", Selector: "a"}, {Role: "viewer", Selector: "!b"}, {Role: "viewer", Selector: "a"}},
	} {
		if got := (account.User{}).With(testkit.Must(account.ParseGrants(typed))).Access(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
