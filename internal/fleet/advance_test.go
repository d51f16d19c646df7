package fleet_test

import (
	"errors"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func auditTrail(u *fleet.Upgrade) []string {
	var actions []string
	for _, e := range u.Events {
		if e.Action != "" {
			actions = append(actions, e.Action)
		}
	}
	return actions
}

func TestAnApprovedPlanRunsStepByStepToSuccess(t *testing.T) {
	u := runningAt(t, samplePlan(), controlPlaneStep)
	for i, step := range u.Plan.Steps[:verifyStep] {
		testkit.WantEqual(t, u.Current(), i)
		if len(step.Changes) > 0 {
			wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
			u.RecordWrite(i, "", nil, noon)
		}
		wantNext(t, see(u, fleet.Waiting, noon), fleet.Wait)
		wantState(t, u, fleet.Running, "what the driver saw")
		wantNext(t, see(u, fleet.Done, noon), fleet.Observe)
	}
	wantNext(t, see(u, fleet.Done, noon), fleet.Wait)
	wantState(t, u, fleet.Succeeded, "what the driver saw")
	testkit.WantEqual(t, auditTrail(u), []string{
		"upgrade.request", "upgrade.approve",
		"upgrade.write", "upgrade.step", "upgrade.step",
		"upgrade.write", "upgrade.step", "upgrade.write", "upgrade.step",
		"upgrade.step", "upgrade.succeed",
	})
}

func TestOnlyARunningUpgradeMovesToItsNextStep(t *testing.T) {
	for _, state := range fleet.UpgradeStates {
		if state == fleet.Running {
			continue
		}
		t.Run(string(state), func(t *testing.T) {
			u := runningAt(t, samplePlan(), controlPlaneStep)
			u.State = state
			before := snapshot(u)
			wantNext(t, see(u, fleet.NotStarted, noon), fleet.Wait)
			wantNext(t, see(u, fleet.Done, noon), fleet.Wait)
			testkit.WantEqual(t, u, before)
		})
	}
}

func TestNothingIsWrittenWithoutAValidApproval(t *testing.T) {
	for name, spoil := range map[string]func(*fleet.Upgrade){
		"there is none":           func(u *fleet.Upgrade) { u.Approvals = nil },
		"it has just expired":     func(u *fleet.Upgrade) { u.Approvals[0].ExpiresAt = noon },
		"it is for another stage": func(u *fleet.Upgrade) { u.Approvals[0].Stage = fleet.StageWorkers },
		"the plan was altered":    func(u *fleet.Upgrade) { u.Plan.Steps[secondPoolStep].Changes[0].New = "v1.35.0" },
	} {
		t.Run(name, func(t *testing.T) {
			u := runningAt(t, samplePlan(), controlPlaneStep)
			spoil(u)
			wantNext(t, see(u, fleet.NotStarted, noon), fleet.Wait)
			wantState(t, u, fleet.AwaitingApproval, "Waiting for a new approval before writing to KubeadmControlPlane prod-cp")
			testkit.WantEqual(t, u.Progress[controlPlaneStep].Write, "")
		})
	}
}

func TestARollOutlastsItsApprovalButTheNextWriteNeedsANewOne(t *testing.T) {
	u, late := rolling(t), noon.Add(fleet.ApprovalLifetime)
	wantNext(t, see(u, fleet.Done, late), fleet.Observe)
	wantNext(t, see(u, fleet.Done, late), fleet.Observe)
	wantNext(t, see(u, fleet.NotStarted, late), fleet.Wait)

	act(t, u, fleet.Approve, late)
	wantNext(t, see(u, fleet.NotStarted, late), fleet.Write)
	testkit.WantEqual(t, u.StartedAt, noon)
}

func TestAnApprovalThatExpiredCanBeGivenAgainAfterTheClockIsSetBack(t *testing.T) {
	u := runningAt(t, heldPlan(), 1)
	see(u, fleet.NotStarted, noon.Add(fleet.ApprovalLifetime))
	testkit.WantEqual(t, u.State, fleet.AwaitingApproval)
	act(t, u, fleet.Approve, noon)
	testkit.WantEqual(t, u.State, fleet.Running)
}

func TestHeldWorkersWaitForOneMoreApproval(t *testing.T) {
	u := runningAt(t, heldPlan(), firstPoolStep)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Wait)
	wantState(t, u, fleet.AwaitingApproval, "second approval before the workers, starting with MachineDeployment prod-a")

	act(t, u, fleet.Approve, noon)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
	wantNext(t, see(u, fleet.Done, noon), fleet.Observe)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
}

func TestTheApprovalOfHeldWorkersExpiresToo(t *testing.T) {
	u := runningAt(t, heldPlan(), firstPoolStep)
	see(u, fleet.NotStarted, noon)
	act(t, u, fleet.Approve, noon)
	wantNext(t, see(u, fleet.NotStarted, noon.Add(fleet.ApprovalLifetime)), fleet.Wait)
	wantState(t, u, fleet.AwaitingApproval, "no longer valid")
}

func TestAPauseFollowsTheRollToItsEndAndStartsNoOther(t *testing.T) {
	u := rolling(t)
	act(t, u, fleet.Pause, noon)
	wantNext(t, see(u, fleet.Waiting, noon), fleet.Wait)
	wantState(t, u, fleet.Paused, "prod-cp that is under way runs to its end")

	wantNext(t, see(u, fleet.Done, noon), fleet.Wait)
	wantState(t, u, fleet.Paused, "Paused before the step “Check the CNI”")
	testkit.WantEqual(t, u.NeedsReconcile(), false)

	act(t, u, fleet.Resume, noon)
	wantNext(t, see(u, fleet.Done, noon), fleet.Observe)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
}

func TestAPauseHoldsAStepThatWasWaitingToStart(t *testing.T) {
	u := runningAt(t, samplePlan(), firstPoolStep)
	see(u, fleet.Waiting, noon)
	act(t, u, fleet.Pause, noon)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Wait)
	wantState(t, u, fleet.Paused, "Paused before the step “Roll prod-a”")
}

func TestOnlyAResumeEndsAPause(t *testing.T) {
	for _, verdict := range []fleet.Verdict{fleet.Drifted, fleet.NotStarted} {
		u := rolling(t)
		act(t, u, fleet.Pause, noon)
		see(u, verdict, noon)
		wantState(t, u, fleet.Paused, "Paused. ")
		testkit.WantEqual(t, u.Allows(fleet.Retry), false)

		act(t, u, fleet.Resume, noon)
		wantNext(t, see(u, verdict, noon), fleet.Wait)
		testkit.WantEqual(t, u.State, fleet.NeedsAttention)
	}
}

func TestAnObservationOfAnotherStepProvesNothing(t *testing.T) {
	u := runningAt(t, samplePlan(), cniStep)
	before := snapshot(u)
	wantNext(t, u.Advance(controlPlaneStep, fleet.Observation{Verdict: fleet.Done}, noon), fleet.Wait)
	wantNext(t, u.Advance(firstPoolStep, fleet.Observation{Verdict: fleet.NotStarted}, noon), fleet.Wait)
	testkit.WantEqual(t, u, before)
}

func TestAnEmptyObservationReleasesNothing(t *testing.T) {
	u := runningAt(t, samplePlan(), controlPlaneStep)
	wantNext(t, u.Advance(controlPlaneStep, fleet.Observation{}, noon), fleet.Wait)
	testkit.WantEqual(t, u.Current(), controlPlaneStep)
}

func TestAWriteOfUnknownFateIsMadeAgainAndAuditedOnce(t *testing.T) {
	u := runningAt(t, samplePlan(), controlPlaneStep)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
	testkit.WantEqual(t, u.Progress[controlPlaneStep].Write, fleet.WriteIntended)
	testkit.WantEqual(t, lastEvent(u).Message, "Writing KubeadmControlPlane prod-cp: spec.version v1.33.5 → v1.34.1")

	u.RecordWrite(controlPlaneStep, "", fault.Errorf(fault.Unavailable, "no answer"), noon)
	wantState(t, u, fleet.Running, "again: no answer")
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
	testkit.WantEqual(t, auditTrail(u), []string{"upgrade.request", "upgrade.approve", "upgrade.write"})
}

func TestAnUndoneWriteIsNotMadeAgainUntilSomeoneRetries(t *testing.T) {
	u := rolling(t)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Wait)
	wantState(t, u, fleet.NeedsAttention, "Someone undid Slipway's change to KubeadmControlPlane prod-cp")

	act(t, u, fleet.Retry, noon)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
}

func TestARetryDoesNotRenewAnApproval(t *testing.T) {
	u, late := rolling(t), noon.Add(fleet.ApprovalLifetime)
	see(u, fleet.NotStarted, noon)
	act(t, u, fleet.Retry, late)
	wantNext(t, see(u, fleet.NotStarted, late), fleet.Wait)
	wantState(t, u, fleet.AwaitingApproval, "no longer valid")
}

func TestARefusedWriteStopsAndAsks(t *testing.T) {
	u := runningAt(t, samplePlan(), controlPlaneStep)
	see(u, fleet.NotStarted, noon)
	u.RecordWrite(controlPlaneStep, "", fault.Errorf(fault.Refused, "the webhook said no"), noon)
	wantState(t, u, fleet.NeedsAttention, "was refused: the webhook said no")

	act(t, u, fleet.Cancel, noon)
	wantState(t, u, fleet.Cancelled, "nothing was written")
}

func TestALateAnswerDoesNotReviveACancelledUpgrade(t *testing.T) {
	u := runningAt(t, samplePlan(), controlPlaneStep)
	see(u, fleet.NotStarted, noon)
	act(t, u, fleet.Cancel, noon)
	before := snapshot(u)
	u.RecordWrite(controlPlaneStep, "", fault.Errorf(fault.Refused, "the webhook said no"), noon)
	u.RecordReadFailure(errors.New("no answer"), noon)
	testkit.WantEqual(t, u, before)
}

func TestDriftStopsTheUpgradeUntilSomeoneRetries(t *testing.T) {
	u := rolling(t)
	wantNext(t, see(u, fleet.Drifted, noon), fleet.Wait)
	wantState(t, u, fleet.NeedsAttention, "what the driver saw")
	wantNext(t, see(u, fleet.Done, noon), fleet.Wait)
	testkit.WantEqual(t, u.Current(), controlPlaneStep)

	act(t, u, fleet.Retry, noon)
	wantNext(t, see(u, fleet.Done, noon), fleet.Observe)
}

func TestAnOutageIsWaitedOutAndToldOnce(t *testing.T) {
	u := rolling(t)
	u.Events = nil
	down := fault.Errorf(fault.Unavailable, "no answer")
	u.RecordReadFailure(down, noon)
	u.RecordReadFailure(down, noon.Add(time.Minute))
	wantState(t, u, fleet.Running, "until the cluster can be read again: no answer")
	testkit.WantEqual(t, u.UnobservedSince, noon)

	see(u, fleet.Waiting, noon.Add(5*time.Minute))
	testkit.WantEqual(t, u.UnobservedSince, time.Time{})
	testkit.WantEqual(t, timeline(u), []string{"Cannot read the cluster: no answer", "The cluster can be read again after 5 min"})
}

func TestEachMoveOfAMachineGoesOnTheTimelineOnce(t *testing.T) {
	u := rolling(t)
	u.Events = nil
	for _, states := range [][2]fleet.MachineState{
		{fleet.MachineOld, fleet.MachineJoining},
		{fleet.MachineOld, fleet.MachineJoining},
		{fleet.MachineDraining, fleet.MachineReady},
	} {
		u.Advance(controlPlaneStep, fleet.Observation{Want: 1, Machines: []fleet.Machine{
			{Name: "a", State: states[0], Version: "v1.33.5"},
			{Name: "b", State: states[1], Version: "v1.34.1"},
		}}, noon)
	}
	testkit.WantEqual(t, timeline(u), []string{"Machine b is joining (v1.34.1)", "Machine a is draining (v1.33.5)", "Machine b is ready (v1.34.1)"})
	testkit.WantEqual(t, u.Progress[controlPlaneStep].Ready(), 1)
}

func timeline(u *fleet.Upgrade) []string {
	var messages []string
	for _, e := range u.Events {
		messages = append(messages, e.Message)
	}
	return messages
}
