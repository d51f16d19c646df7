package fleet_test

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
)

func TestARestoredAccountGetsNoRoleBackThatItHasLost(t *testing.T) {
	with := func(access string) fleet.User {
		var grants []fleet.Grant
		for text := range strings.SplitSeq(access, "; ") {
			role, selector, limited := strings.Cut(text, " for ")
			if !limited {
				selector = "*"
			}
			grants = append(grants, fleet.Grant{Role: fleet.Role(role), Selector: fleet.Selector(selector)})
		}
		return fleet.User{}.With(grants)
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
		wantEqual(t, with(c[0]).Narrowed(with(c[1]), true).Access(), c[2])
	}
	const fromAStaleCopy = false
	wantEqual(t, with("viewer for team=b").Narrowed(with("approver for team=a"), fromAStaleCopy).Access(), "viewer for team=b")

	earlier, later := with("admin"), fleet.User{}
	earlier.Issuer, earlier.Groups, earlier.SignedInAt = "issuer", []string{"platform"}, noon
	later.Issuer, later.Groups, later.SignedInAt = "issuer", []string{"alumni"}, noon.Add(time.Hour)
	wantEqual(t, earlier.Narrowed(later, true), later)
	wantEqual(t, later.Narrowed(earlier, true), later)
}
