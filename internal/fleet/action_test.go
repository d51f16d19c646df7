package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func wantRefusal(t *testing.T, u *fleet.Upgrade, d fleet.Decision, code fault.Code, cause string) {
	t.Helper()
	before := snapshot(u)
	testkit.WantError(t, u.Decide(d, noon), code, cause)
	testkit.WantEqual(t, u, before)
}

func TestEachActionWorksOnlyInItsStates(t *testing.T) {
	type outcomes map[fleet.Action]fleet.UpgradeState
	allowed := map[fleet.UpgradeState]outcomes{
		fleet.AwaitingApproval: {fleet.Approve: fleet.Running, fleet.Reject: fleet.Rejected, fleet.Cancel: fleet.Cancelled, fleet.Override: fleet.AwaitingApproval},
		fleet.Scheduled:        {fleet.Pause: fleet.Paused, fleet.Cancel: fleet.Cancelled, fleet.Override: fleet.Scheduled},
		fleet.Running:          {fleet.Pause: fleet.Paused, fleet.Cancel: fleet.Cancelled},
		fleet.Paused:           {fleet.Resume: fleet.Running, fleet.Cancel: fleet.Cancelled},
		fleet.NeedsAttention:   {fleet.Retry: fleet.Running, fleet.Cancel: fleet.Cancelled, fleet.Override: fleet.Running},
	}
	for _, state := range fleet.UpgradeStates {
		for _, action := range append([]fleet.Action{"explode"}, fleet.Actions...) {
			t.Run(fmt.Sprintf("%s when %s", action, state), func(t *testing.T) {
				u := requested(samplePlan(), operator)
				u.State = state
				u.Preflight.Set(blockingPDBs("web"), noon)
				want, ok := allowed[state][action]
				if !ok {
					wantRefusal(t, u, fleet.Decision{Action: action, By: admin, PlanHash: u.Plan.Hash(), Reason: "why not"}, fault.Conflict, "its state is "+string(state))
					return
				}
				testkit.WantEqual(t, u.Decide(fleet.Decision{Action: action, By: approver, PlanHash: u.Plan.Hash(), BlockersHash: u.Preflight.Hash(), Reason: "why not"}, noon), nil)
				testkit.WantEqual(t, u.State, want)
				testkit.WantEqual(t, u.EndedAt.IsZero(), !want.Final())
				e := lastEvent(u)
				testkit.WantEqual(t, e, fleet.Event{
					At: noon, Actor: approver.Name, Action: "upgrade." + string(action), Message: e.Message,
					ClusterID: "c1", ClusterName: "prod", UpgradeID: u.ID,
				})
			})
		}
	}
}

func TestEachActionTakesItsRole(t *testing.T) {
	unknownRole := account.User{ID: "u5", Name: "sam", Role: "root"}
	ranked := []account.User{unknownRole, viewer, operator, approver, admin}
	for _, c := range []struct {
		action fleet.Action
		state  fleet.UpgradeState
		least  account.Role
	}{
		{fleet.Approve, fleet.AwaitingApproval, account.Approver},
		{fleet.Reject, fleet.AwaitingApproval, account.Approver},
		{fleet.Override, fleet.AwaitingApproval, account.Approver},
		{fleet.Pause, fleet.Running, account.Operator},
		{fleet.Resume, fleet.Paused, account.Operator},
		{fleet.Retry, fleet.NeedsAttention, account.Operator},
		{fleet.Cancel, fleet.Running, account.Operator},
	} {
		enough := false
		for _, user := range ranked {
			enough = enough || user.Role == c.least
			t.Run(fmt.Sprintf("%s as %s", c.action, user.Role), func(t *testing.T) {
				u := requested(samplePlan(), account.User{ID: "someone else"})
				u.State = c.state
				u.Preflight.Set(blockingPDBs("web"), noon)
				d := fleet.Decision{Action: c.action, By: user, PlanHash: u.Plan.Hash(), BlockersHash: u.Preflight.Hash(), Reason: "why not"}
				if !enough {
					wantRefusal(t, u, d, fault.Forbidden, fmt.Sprintf("takes the %s role", c.least))
				} else if err := u.Decide(d, noon); err != nil {
					t.Fatal(err)
				}
			})
		}
	}
}

func TestAnApprovalNamesThePlanAndExpires(t *testing.T) {
	u := requested(samplePlan(), operator)
	pasted := " " + strings.ToUpper(u.Plan.Hash()) + "\n"
	if err := u.Decide(fleet.Decision{Action: fleet.Approve, By: approver, PlanHash: pasted, Stage: fleet.StagePlan}, noon); err != nil {
		t.Fatal(err)
	}
	testkit.WantEqual(t, u.Approvals, []fleet.Approval{
		{By: "arun", ByID: approver.ID, Stage: fleet.StagePlan, PlanHash: u.Plan.Hash(), At: noon, ExpiresAt: noon.Add(24 * time.Hour)},
	})
	testkit.WantEqual(t, u.StartedAt, noon)
}

func TestABadApprovalChangesNothing(t *testing.T) {
	hash := samplePlan().Hash()
	for _, c := range []struct {
		name      string
		requester account.User
		decision  fleet.Decision
		code      fault.Code
		cause     string
	}{
		{"no hash", operator, fleet.Decision{By: approver}, fault.Invalid, "planHash is required"},
		{"another plan's hash", operator, fleet.Decision{By: approver, PlanHash: heldPlan().Hash()}, fault.Conflict, "stale or wrong"},
		{"the start of the hash", operator, fleet.Decision{By: approver, PlanHash: hash[:12]}, fault.Conflict, "stale or wrong"},
		{"a later stage", operator, fleet.Decision{By: approver, PlanHash: hash, Stage: fleet.StageWorkers}, fault.Conflict, "at the plan stage"},
		{"an endless reason", operator, fleet.Decision{By: approver, PlanHash: hash, Reason: strings.Repeat("é", fleet.MaxReason+1)}, fault.Invalid, "longer than 1000"},
		{"an approver's own request", approver, fleet.Decision{By: approver, PlanHash: hash, Reason: "urgent"}, fault.Forbidden, "someone else must approve"},
		{"an admin's own request without a reason", admin, fleet.Decision{By: admin, PlanHash: hash, Reason: " \n"}, fault.Forbidden, "give a reason"},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.decision.Action = fleet.Approve
			wantRefusal(t, requested(samplePlan(), c.requester), c.decision, c.code, c.cause)
		})
	}
}

func TestAnyActionWithAStaleHashIsRefused(t *testing.T) {
	wantRefusal(t, rolling(t), fleet.Decision{Action: fleet.Cancel, By: admin, PlanHash: heldPlan().Hash()}, fault.Conflict, "stale or wrong")
}

func TestAnAdminWhoApprovesTheirOwnRequestIsMarkedInTheAuditTrail(t *testing.T) {
	u := requested(samplePlan(), admin)
	if err := u.Decide(fleet.Decision{Action: fleet.Approve, By: admin, PlanHash: u.Plan.Hash(), Reason: " alone on call "}, noon); err != nil {
		t.Fatal(err)
	}
	testkit.WantEqual(t, u.Approvals[0].Self, true)
	testkit.WantEqual(t, lastEvent(u).Action, "upgrade.self-approve")
	testkit.WantEqual(t, lastEvent(u).Message, "Approved plan "+u.Plan.Hash()[:12]+", their own request: alone on call")
}

func TestARequesterMayRejectTheirOwnRequest(t *testing.T) {
	u := requested(samplePlan(), approver)
	act(t, u, fleet.Reject, noon)
	wantState(t, u, fleet.Rejected, "Rejected by arun; nothing was written")
}

func TestAFormMeantForThePlanCannotReleaseTheWorkers(t *testing.T) {
	u := runningAt(t, heldPlan(), firstPoolStep)
	see(u, fleet.NotStarted, noon)
	d := fleet.Decision{Action: fleet.Approve, By: approver, PlanHash: u.Plan.Hash(), Stage: fleet.StagePlan}
	wantRefusal(t, u, d, fault.Conflict, "at the workers stage")
}

func TestCancellingSaysWhatItDoesNotUndo(t *testing.T) {
	t.Run("during a roll", func(t *testing.T) {
		u := rolling(t)
		act(t, u, fleet.Cancel, noon)
		wantState(t, u, fleet.Cancelled, "a roll of KubeadmControlPlane prod-cp that is under way runs to its end")
	})
	t.Run("after a roll", func(t *testing.T) {
		u := rolling(t)
		see(u, fleet.Done, noon)
		act(t, u, fleet.Cancel, noon)
		wantState(t, u, fleet.Cancelled, "the steps already done stay done")
	})
}
