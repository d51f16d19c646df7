package account_test

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func TestARestoredAccountGetsNoRoleBackThatItHasLost(t *testing.T) {
	with := func(access string) account.User {
		var grants []account.Grant
		for text := range strings.SplitSeq(access, "; ") {
			role, sel, limited := strings.Cut(text, " for ")
			if !limited {
				sel = "*"
			}
			grants = append(grants, account.Grant{Role: account.Role(role), Selector: selector.Selector(sel)})
		}
		return account.User{}.With(grants)
	}
	for _, c := range [][3]string{ // in the backup, since, and after the restore
		{"admin", "viewer", "viewer"},
		{"viewer", "admin", "viewer"},
		{"approver", "approver for team=a", "approver for team=a"},
		{"operator", "approver for team=a", "operator for team=a"},
		{"approver for team=a; viewer", "approver for team=a; viewer", "approver for team=a; viewer"},
		{"approver for team=a; viewer", "approver for team=b; viewer", "viewer"},
		{"approver for team=a", "viewer for team=b", "viewer for team=b"},
		{"approver for env=prod; viewer", "approver for env=prod,team=a; viewer", "approver for env=prod,team=a; viewer"},
		{"viewer for env=prod,team=a", "approver for env=prod", "viewer for env=prod,team=a"},
	} {
		testkit.WantEqual(t, with(c[0]).Narrowed(with(c[1]), true).Access(), c[2])
	}
	const fromAStaleCopy = false
	testkit.WantEqual(t, with("viewer for team=b").Narrowed(with("approver for team=a"), fromAStaleCopy).Access(), "viewer for team=b")

	earlier, later := with("admin"), account.User{}
	earlier.Issuer, earlier.Groups, earlier.SignedInAt = "issuer", []string{"platform"}, noon
	later.Issuer, later.Groups, later.SignedInAt = "issuer", []string{"alumni"}, noon.Add(time.Hour)
	testkit.WantEqual(t, earlier.Narrowed(later, true), later)
	testkit.WantEqual(t, later.Narrowed(earlier, true), later)
}

var noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
