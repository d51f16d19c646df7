package web

import (
	"net/http"
	"testing"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/vpc"
)

func TestALimitedRoleReadsNoAuditRowOfAnAccountOrOfASharedRollout(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	shop, _, shared := s.teams()
	s.record(
		fleet.Event{Action: "user.note", Message: "row-of-nobody"},
		fleet.Event{Action: "rollout.note", Message: "row-of-both", RolloutID: shared},
		fleet.Event{Action: "rollout.note", Message: "row-of-shop", RolloutID: shop["rollouts"]},
	)
	_, ada := s.member("ada", shopApprover)
	for _, path := range []string{"/audit", "/audit/export", "/api/v1/audit", "/api/v1/audit/export"} {
		ada.get(path+"?q=row-of").want(http.StatusOK, "row-of-shop").wantNot("row-of-nobody").wantNot("row-of-both")
	}
}

func TestAVPCLeavesATeamsReachWithItsClaim(t *testing.T) {
	t.Parallel()
	s := startWith(t, withCatalog(fleet.Rules{}))
	shop, _, _ := s.teams()
	_, ada := s.member("ada", shopOperator)
	ada.call("GET /vpcs/"+shop["vpcs"], nil).want(http.StatusOK)
	reach := selector.Union{shopOperator.Selector}
	s.update(func(tx db.Tx) error {
		if _, err := tx.ChangeVPC(t.Context(), shop["vpcs"], func(v *vpc.VPC) error { v.Claims[0].State = vpc.Released; return nil }); err != nil {
			return err
		}
		if _, err := tx.Within(reach).VPC(t.Context(), shop["vpcs"]); fault.CodeOf(err) != fault.NotFound {
			t.Errorf("with its claim released, reading the VPC gives: %v", err)
		}
		return nil
	})
}

func TestABlankSelectorIsNotTakenForTheWholeFleet(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin, path := s.program(account.Admin), "PUT /users/"+s.user("ben", account.Viewer).ID+"/roles"
	for _, blank := range []string{"", " "} { // as from a variable that is not set
		admin.call(path, object{"roles": []object{{"role": "approver", "selector": blank}}}).problem(http.StatusUnprocessableEntity, "* for the whole fleet")
	}
	admin.call(path, object{"roles": []object{{"role": "approver", "selector": "team"}}}).wantJSON(fields{"roles.0.selector": "team"})
	admin.call(path, object{"roles": []object{{"role": "approver", "selector": "team=a b"}}}).problem(http.StatusUnprocessableEntity, "cannot be read")
}
