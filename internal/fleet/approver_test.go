package fleet_test

import (
	"testing"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestApproversAreToldApartByID(t *testing.T) {
	renamed, namesake := approver, approver
	renamed.Name, namesake.ID, namesake.Name = "arun.k", "u9", "arun"
	capitalized := account.User{ID: "u9", Name: "Arun", Role: account.Approver}

	for name, tc := range map[string]struct {
		storedWithoutID bool
		second          account.User
		counts          bool
	}{
		"the same account under another name is no second person": {second: renamed},
		"another account with the same name is":                   {second: namesake, counts: true},
		"an approval with no ID still holds its name":             {storedWithoutID: true, second: approver},
		"and holds it in any letter case":                         {storedWithoutID: true, second: capitalized},
		"an approval with no ID counts beside another person's":   {storedWithoutID: true, second: admin, counts: true},
	} {
		two := fleet.Policy{Approvals: 2}
		walk := func(t *testing.T, approvals *[]fleet.Approval, hash string, decide func(fleet.Decision) error) {
			testkit.WantEqual(t, decide(fleet.Decision{Action: fleet.Approve, By: approver, PlanHash: hash}), nil)
			if tc.storedWithoutID {
				(*approvals)[0].ByID = ""
			}
			err, want := decide(fleet.Decision{Action: fleet.Approve, By: tc.second, PlanHash: hash}), 2
			if !tc.counts {
				testkit.WantError(t, err, fault.Conflict, "you have already approved")
				// It would not count either, had it been stored.
				again := (*approvals)[0]
				again.By, again.ByID = tc.second.Name, tc.second.ID
				*approvals, want = append(*approvals, again), 1
			}
			testkit.WantEqual(t, len(two.ValidApprovals(*approvals, fleet.StagePlan, hash, noon)), want)
		}
		t.Run("upgrade/"+name, func(t *testing.T) {
			u := requested(samplePlan(), operator)
			u.Scheduling.Policy = two
			walk(t, &u.Approvals, u.Plan.Hash(), func(d fleet.Decision) error { return u.Decide(d, noon) })
		})
		t.Run("rollout/"+name, func(t *testing.T) {
			r, _ := previewed(two, 0)
			walk(t, &r.Approvals, r.PlanHash, func(d fleet.Decision) error {
				_, err := r.Decide(d, noon)
				return err
			})
		})
	}
}
