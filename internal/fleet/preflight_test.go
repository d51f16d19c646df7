package fleet_test

import (
	"fmt"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

var skew = fleet.NewResult(fleet.CauseSkew, fleet.Blocker, "A kubelet is too old")

// blockingPDBs returns preflight results in which the named PDBs block.
func blockingPDBs(names ...string) (results []fleet.Result) {
	var culprits []fleet.Offender
	for _, name := range names {
		culprits = append(culprits, fleet.Offender{Name: name})
		results = []fleet.Result{fleet.NewResult(fleet.CausePDB, fleet.Blocker, "Budgets block", culprits...)}
	}
	return results
}

func override(u *fleet.Upgrade, by account.User, reason string) fleet.Decision {
	return fleet.Decision{Action: fleet.Override, By: by, Reason: reason, BlockersHash: u.Preflight.Hash()}
}

func due(u *fleet.Upgrade, now time.Time) fleet.Next {
	return u.Advance(u.Current(), fleet.Observation{Verdict: fleet.NotStarted}, now)
}

func TestTheFirstWriteNeedsAPreflightOfItsOwn(t *testing.T) {
	u := requested(samplePlan(), operator)
	u.Preflight.Set(nil, noon)
	act(t, u, fleet.Approve, noon)
	wantNext(t, due(u, noon), fleet.RunPreflight)
	u.RecordPreflight(nil, noon)
	wantNext(t, due(snapshot(u), noon.Add(2*time.Minute-1)), fleet.Write)
	wantNext(t, due(u, noon.Add(2*time.Minute)), fleet.RunPreflight)

	act(t, u, fleet.Pause, noon)
	act(t, u, fleet.Resume, noon)
	wantNext(t, due(u, noon), fleet.RunPreflight)
}

// beforeWorkers returns an upgrade whose control plane has rolled.
func beforeWorkers(t *testing.T) *fleet.Upgrade {
	t.Helper()
	u := rolling(t)
	see(u, fleet.Done, noon)
	see(u, fleet.Done, noon)
	return u
}

func TestPreflightRunsAgainBeforeTheFirstWorkersAndBeforeNoLaterWrite(t *testing.T) {
	u := beforeWorkers(t)
	wantNext(t, due(u, noon), fleet.RunPreflight) // though the last run is not a second old
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
	u.RecordWrite(firstPoolStep, "", nil, noon)
	see(u, fleet.Done, noon)
	wantNext(t, due(u, noon.Add(time.Hour)), fleet.Write)
}

func TestANewBlockerHoldsTheWorkersUntilItIsOverridden(t *testing.T) {
	u := beforeWorkers(t)
	wantNext(t, see(u, fleet.NotStarted, noon, blockingPDBs("web")...), fleet.Wait)
	wantState(t, u, fleet.NeedsAttention, "Preflight blocks the workers")
	testkit.WantEqual(t, u.Decide(override(u, approver, "it is a test shop"), noon), nil)
	wantNext(t, see(u, fleet.NotStarted, noon, blockingPDBs("web")...), fleet.Write)
}

func TestARetryOfTheFirstWorkersIsNotTheirFirstWrite(t *testing.T) {
	u := beforeWorkers(t)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
	u.RecordWrite(firstPoolStep, "", nil, noon)
	see(u, fleet.Drifted, noon)
	act(t, u, fleet.Retry, noon)
	wantNext(t, see(u, fleet.NotStarted, noon, blockingPDBs("web")...), fleet.Write)
}

func TestNeitherHealthNorSkewBlocksTheWorkers(t *testing.T) {
	sick := fleet.NewResult(fleet.CauseUnsettled, fleet.Blocker, "The cluster is not settled")
	wantNext(t, see(beforeWorkers(t), fleet.NotStarted, noon, skew, sick), fleet.Write)
}

func TestOnlyABlockerHoldsTheFirstWrite(t *testing.T) {
	for _, outcome := range fleet.Outcomes {
		u := runningAt(t, samplePlan(), controlPlaneStep)
		next := see(u, fleet.NotStarted, noon, fleet.Result{Outcome: fleet.Pass}, fleet.Result{Outcome: outcome})
		testkit.WantEqual(t, next == fleet.Write, outcome != fleet.Blocker)
		testkit.WantEqual(t, u.Preflight.Results[0].Outcome, outcome)
	}
}

func TestAPreflightThatEndsAfterACancelChangesNothing(t *testing.T) {
	u := runningAt(t, samplePlan(), controlPlaneStep)
	act(t, u, fleet.Cancel, noon)
	before := snapshot(u)
	u.RecordPreflight(blockingPDBs("web"), noon)
	testkit.WantEqual(t, u, before)
}

func TestAnIntentThatNeverLandedDoesNotSpareTheFirstWriteItsPreflight(t *testing.T) {
	u := runningAt(t, samplePlan(), controlPlaneStep)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
	wantNext(t, see(u, fleet.NotStarted, minute(600), blockingPDBs("web")...), fleet.Wait)
	wantState(t, u, fleet.NeedsAttention, "Budgets block")
}

func TestABadOverrideChangesNothing(t *testing.T) {
	u := requested(samplePlan(), approver)
	wantRefusal(t, u, override(u, admin, "fine"), fault.Conflict, "nothing to override")
	u.Preflight.Set(blockingPDBs("web"), noon)
	wantRefusal(t, u, override(u, admin, " \n"), fault.Invalid, "needs a reason")
	wantRefusal(t, u, override(u, approver, "fine"), fault.Forbidden, "someone else must override")

	read := override(u, admin, "fine")
	wantRefusal(t, u, fleet.Decision{Action: fleet.Override, By: admin, Reason: "fine"}, fault.Invalid, "blockersHash is required")
	u.Preflight.Set(blockingPDBs("web", "db"), noon)
	wantRefusal(t, u, read, fault.Conflict, "have changed")
	u.Preflight.Set(append(blockingPDBs("web"), skew), noon)
	wantRefusal(t, u, override(u, admin, "fine"), fault.Conflict, "cannot be overridden")
}

func TestAnAdminWhoOverridesForTheirOwnRequestIsMarked(t *testing.T) {
	u := requested(samplePlan(), admin)
	u.Preflight.Set(blockingPDBs("web"), noon)
	testkit.WantEqual(t, u.Decide(override(u, admin, "alone"), noon), nil)
	testkit.WantEqual(t, lastEvent(u).Message, "Overrode 1 blocker [Budgets block (web)] of their own request: alone")
	testkit.WantEqual(t, u.State, fleet.AwaitingApproval)
}

func TestAnOverrideCoversTheObjectsBeyondTheCapAndNoOthers(t *testing.T) {
	var names []string
	for i := range 25 {
		names = append(names, fmt.Sprint("web-", i))
	}
	u := requested(samplePlan(), operator)
	u.Preflight.Set(blockingPDBs(names...), noon)
	testkit.WantEqual(t, []int{len(u.Preflight.Results[0].Objects), u.Preflight.Results[0].More}, []int{10, 15})
	testkit.WantEqual(t, u.Decide(override(u, approver, "fine"), noon), nil)
	testkit.WantEqual(t, u.Preflight.Blocks(blockingPDBs(names[20:]...)[0]), false)
	testkit.WantEqual(t, u.Preflight.Blocks(blockingPDBs(append(names, "zoo")...)[0]), true)
}

func TestAnOutageThatOnlyPreflightMeetsIsToldOnceAndCanStall(t *testing.T) {
	u := runningAt(t, samplePlan(), controlPlaneStep)
	for _, now := range []time.Time{noon, noon.Add(stallTimeout)} {
		wantNext(t, due(u, now), fleet.RunPreflight)
		u.RecordReadFailure(fault.Errorf(fault.Unavailable, "no answer"), now)
		u.CheckStall(stallTimeout, now)
	}
	due(u, noon.Add(stallTimeout))
	wantState(t, u, fleet.NeedsAttention, "no answer")
	testkit.WantEqual(t, u.UnobservedSince, noon)

	see(u, fleet.NotStarted, noon.Add(stallTimeout), blockingPDBs("web")...)
	wantState(t, u, fleet.NeedsAttention, "Preflight blocks")
	testkit.WantEqual(t, u.NeedsReconcile() || !u.UnobservedSince.IsZero() || u.Progress[0].Diagnoses != nil, false)
}

func TestPreflightIsNotRunAgainWithoutAnApproval(t *testing.T) {
	wantNext(t, due(runningAt(t, samplePlan(), controlPlaneStep), noon.Add(fleet.ApprovalLifetime)), fleet.Wait)
}

func TestNothingCanBeOverriddenAfterTheFirstWrite(t *testing.T) {
	u := rolling(t)
	see(u, fleet.Drifted, noon)
	u.Preflight.Set(blockingPDBs("web"), noon)
	wantRefusal(t, u, override(u, admin, "fine"), fault.Conflict, "cannot override")
}

func TestABlockerHoldsTheWriteWhateverStateWasStored(t *testing.T) {
	u := runningAt(t, samplePlan(), controlPlaneStep)
	u.RecordPreflight(blockingPDBs("web"), noon)
	u.State = fleet.Running
	wantNext(t, due(u, noon), fleet.RunPreflight)
}
