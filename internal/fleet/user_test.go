package fleet_test

import (
	"testing"

	"slipway/internal/fleet"
)

func TestARoleIsReadInAnyLetterCase(t *testing.T) {
	if role, err := fleet.ParseRole(" Approver\n"); role != fleet.Approver || err != nil {
		t.Fatalf("got %q, %v", role, err)
	}
	_, err := fleet.ParseRole("root")
	wantError(t, err, fleet.Invalid, "choose viewer, operator, approver or admin")
}

func TestAnUnknownRoleGrantsNothingAndIsGrantedToNobody(t *testing.T) {
	wantEqual(t, fleet.Role("root").Includes(fleet.Viewer), false)
	wantEqual(t, fleet.Admin.Includes("root"), false)
	wantEqual(t, fleet.Role("").Includes(""), false)
}
