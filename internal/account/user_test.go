package account_test

import (
	"testing"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/testkit"
)

func TestARoleIsReadInAnyLetterCase(t *testing.T) {
	if role, err := account.ParseRole(" Approver\n"); role != account.Approver || err != nil {
		t.Fatalf("got %q, %v", role, err)
	}
	_, err := account.ParseRole("root")
	testkit.WantError(t, err, fault.Invalid, "choose viewer, operator, approver or admin")
}

func TestAnUnknownRoleGrantsNothingAndIsGrantedToNobody(t *testing.T) {
	testkit.WantEqual(t, account.Role("root").Includes(account.Viewer), false)
	testkit.WantEqual(t, account.Admin.Includes("root"), false)
	testkit.WantEqual(t, account.Role("").Includes(""), false)
}
