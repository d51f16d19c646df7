package fleet_test

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func unready(nodes ...string) (issues []fleet.HealthIssue) {
	for _, name := range nodes {
		issues = append(issues, fleet.HealthIssue{Key: "Node " + name, Message: "Node " + name + " is not ready"})
	}
	return issues
}

// gate plays a driver's health gate on a cluster with those Nodes down.
func gate(u *fleet.Upgrade, down ...string) fleet.Next {
	seen := fleet.Done.Because("healthy")
	if worse := u.Step(u.Current()).Untolerated(unready(down...)); len(worse) > 0 {
		seen = fleet.Unhealthy("the CNI", worse)
	}
	return u.Advance(u.Current(), seen, noon)
}

// atCNI returns an upgrade whose control plane has rolled, and whose preflight found those Nodes down.
func atCNI(t *testing.T, by account.User, down ...string) *fleet.Upgrade {
	t.Helper()
	u := requested(samplePlan(), by)
	testkit.WantEqual(t, u.Decide(fleet.Decision{Action: fleet.Approve, By: admin, PlanHash: u.Plan.Hash(), Reason: "urgent"}, noon), nil)
	wantNext(t, see(u, fleet.NotStarted, noon, fleet.HealthResult("Not ready", unready(down...))), fleet.Write)
	u.RecordWrite(controlPlaneStep, "", nil, noon)
	see(u, fleet.Done, noon)
	return u
}

func waiver(by account.User) fleet.Decision {
	return fleet.Decision{Action: fleet.Waive, By: by, Reason: "its disk has died"}
}

func TestOnlyWhatTurnedBadAfterTheFirstWriteHoldsAStep(t *testing.T) {
	u := atCNI(t, operator, "a")
	wantNext(t, gate(u, "a", "b"), fleet.Wait)
	testkit.WantEqual(t, u.Status, "Waiting for the CNI: Node b is not ready")
	wantNext(t, gate(u, "a"), fleet.Observe)
}

func TestThePreflightBeforeTheWorkersDoesNotWidenTheBaseline(t *testing.T) {
	u := atCNI(t, operator, "a")
	gate(u, "a")
	wantNext(t, see(u, fleet.NotStarted, noon, fleet.HealthResult("Not ready", unready("a", "b"))), fleet.Write)
	testkit.WantEqual(t, u.Preflight.Baseline, unready("a"))
}

func TestAWaiverCoversTheIssuesThatWereShownForTheRestOfTheUpgrade(t *testing.T) {
	u := atCNI(t, operator)
	gate(u, "a")
	u.CheckStall(time.Hour, noon.Add(time.Hour))
	testkit.WantEqual(t, u.Decide(waiver(approver), noon), nil)
	testkit.WantEqual(t, u.State, fleet.Running)
	testkit.WantEqual(t, lastEvent(u).Message, "Waived 1 health issue [Node a is not ready]: its disk has died")
	wantRefusal(t, u, waiver(approver), fault.Conflict, "nothing to waive")

	wantNext(t, gate(u, "a", "b"), fleet.Wait)
	wantNext(t, gate(u, "a"), fleet.Observe)
	testkit.WantEqual(t, len(u.Step(verifyStep).Untolerated(unready("a"))), 0)
}

func TestAWaiverIsHeldToTheRulesOfAnApproval(t *testing.T) {
	u := atCNI(t, approver)
	gate(u, "a")
	read := u.Progress[cniStep].IssuesHash()
	gate(u, "a", "b")

	wantRefusal(t, u, waiver(operator), fault.Forbidden, "approver role")
	wantRefusal(t, u, waiver(approver), fault.Forbidden, "someone else must waive")
	wantRefusal(t, u, fleet.Decision{Action: fleet.Waive, By: admin, Reason: " "}, fault.Invalid, "needs a reason")
	wantRefusal(t, u, fleet.Decision{Action: fleet.Waive, By: admin, Reason: "known", IssuesHash: read}, fault.Conflict, "have changed")
	u.RecordReadFailure(fault.Errorf(fault.Unavailable, "down"), noon)
	wantRefusal(t, u, waiver(admin), fault.Conflict, "nothing to waive")
}

func TestTheGateOnMachinesCannotBeWaived(t *testing.T) {
	u := atCNI(t, operator)
	gate(u, "a")
	see(u, fleet.Waiting, noon)
	wantRefusal(t, u, waiver(admin), fault.Conflict, "cannot be waived")
}

func TestAFailureThatClearsNeedsNoRetry(t *testing.T) {
	u := rolling(t)
	for range 2 {
		u.Advance(controlPlaneStep, fleet.Observation{Summary: "vCenter is away", Failing: true}, noon)
		wantState(t, u, fleet.NeedsAttention, "vCenter is away")
	}
	testkit.WantEqual(t, u.Events[len(u.Events)-2].Action, "upgrade.write") // it asked for attention once
	see(u, fleet.Waiting, noon)
	testkit.WantEqual(t, u.State, fleet.Running)
}

func TestAStepKnowsTheSmallestSizeOfItsGroupSinceTheWrite(t *testing.T) {
	u := runningAt(t, samplePlan(), controlPlaneStep)
	u.Advance(controlPlaneStep, fleet.Observation{Want: 2}, noon)
	u.RecordPreflight(nil, noon)
	wantNext(t, u.Advance(controlPlaneStep, fleet.Observation{Verdict: fleet.NotStarted, Want: 5}, noon), fleet.Write)
	for _, want := range []int{7, 4, 9} {
		u.Advance(controlPlaneStep, fleet.Observation{Want: want}, noon)
	}
	testkit.WantEqual(t, u.Step(controlPlaneStep).Size, 4)
}

func TestEtcdsHandOffOutlastsItsWindowAndItsApproval(t *testing.T) {
	plan := samplePlan()
	controlPlane := plan.Steps[controlPlaneStep]
	controlPlane.Changes = append(controlPlane.Changes, fleet.Change{Field: fleet.PauseField, Old: "slipway"})
	plan.Steps = append([]fleet.Step{
		{Phase: fleet.PhaseEtcd, Object: controlPlane.Object, Changes: []fleet.Change{{Field: fleet.PauseField, New: "slipway"}}},
		{Phase: fleet.PhaseEtcd, Object: fleet.Ref{Kind: fleet.EtcdKind}, Changes: []fleet.Change{{Field: "version", New: "3.5.21"}}},
		controlPlane,
	}, plan.Steps[firstPoolStep:]...)

	late := noon.Add(fleet.ApprovalLifetime)
	frozen := fleet.Constraints{Calendar: fleet.Calendar{Freezes: []fleet.Freeze{{From: noon.Add(time.Minute), Until: late.Add(time.Hour)}}}}
	for _, c := range []struct {
		now  time.Time
		then fleet.UpgradeState
	}{{noon.Add(time.Hour), fleet.Scheduled}, {late, fleet.AwaitingApproval}} {
		u := runningAt(t, plan, 0)
		u.SetConstraints(frozen)
		for step, now := range []time.Time{noon, c.now, c.now} {
			wantNext(t, see(u, fleet.NotStarted, now), fleet.Write)
			u.RecordWrite(step, "", nil, now)
			see(u, fleet.Done, now)
		}
		wantNext(t, see(u, fleet.NotStarted, c.now), fleet.Wait)
		testkit.WantEqual(t, u.State, c.then)
	}

	u := runningAt(t, plan, 1)
	u.SetConstraints(fleet.Constraints{GlobalPause: fleet.GlobalPause{By: "ada", Reason: "incident"}})
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Wait)
	testkit.WantEqual(t, strings.HasSuffix(u.Status, "The control plane stays paused until then"), true)
}

func TestARetryOfTheFirstWriteKeepsTheBaselineAndOwnsUpToTheFirstAttempt(t *testing.T) {
	u := rolling(t)
	see(u, fleet.Drifted, noon)
	act(t, u, fleet.Retry, noon)
	wantNext(t, see(u, fleet.NotStarted, noon, append(blockingPDBs("web"), fleet.HealthResult("Not ready", unready("a")))...), fleet.Wait)
	wantState(t, u, fleet.NeedsAttention, "a second attempt at the first write")
	testkit.WantEqual(t, u.Preflight.Baseline, nil)
}
