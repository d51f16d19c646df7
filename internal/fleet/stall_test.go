package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

const stallTimeout = 30 * time.Minute

func minute(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }

// observeMachines observes a group of two, whose machines are written as in "a:old b:joining".
func observeMachines(u *fleet.Upgrade, at int, machines string) {
	seen := fleet.Observation{Summary: "Waiting", Want: 2}
	for each := range strings.FieldsSeq(machines) {
		name, state, _ := strings.Cut(each, ":")
		seen.Machines = append(seen.Machines, fleet.Machine{Name: name, State: fleet.MachineState(state)})
	}
	u.Advance(u.Current(), seen, minute(at))
	u.CheckStall(stallTimeout, minute(at))
}

func stalled(t *testing.T) *fleet.Upgrade {
	t.Helper()
	u := rolling(t)
	observeMachines(u, 0, "a:old c:joining")
	observeMachines(u, 29, "a:old c:joining")
	testkit.WantEqual(t, u.State, fleet.Running)
	observeMachines(u, 30, "a:old c:joining")
	testkit.WantEqual(t, u.Stalled(), true)
	return u
}

func TestAClockThatIsSetBackPutsOffNoHalt(t *testing.T) {
	var m fleet.Member
	now := time.Now()
	for _, at := range []time.Time{now.Add(24 * time.Hour), now, now.Add(time.Minute)} {
		m.RecordPlanFailure(fault.Errorf(fault.Unavailable, "it does not answer"), time.Minute, at)
	}
	if !m.PlanFailure.PastGrace {
		t.Errorf("the setback counts from %s", m.PlanFailure.Since)
	}
}

func TestAClockThatIsSetBackHidesNoStall(t *testing.T) {
	u := rolling(t)
	observeMachines(u, 600, "a:old c:joining")
	observeMachines(u, 0, "a:old c:joining")
	observeMachines(u, 30, "a:old c:joining")
	testkit.WantEqual(t, u.Stalled(), true)
}

func TestAStallIsToldOnceAndEndsWithTheNextMove(t *testing.T) {
	u := stalled(t)
	observeMachines(u, 90, "a:old c:joining")
	observeMachines(u, 91, "a:old c:ready")
	testkit.WantEqual(t, u.State, fleet.Running)
	testkit.WantEqual(t, auditTrail(u)[3:], []string{"upgrade.stall", "upgrade.unstall"})
}

func TestAStallEndsWhenItsStepDoes(t *testing.T) {
	for _, verdict := range []fleet.Verdict{fleet.Done, fleet.Skipped} {
		u := runningAt(t, samplePlan(), cniStep)
		observeMachines(u, 0, "")
		observeMachines(u, 30, "")
		u.Advance(cniStep, fleet.Observation{Verdict: verdict, Want: 2}, minute(31))
		testkit.WantEqual(t, u.State, fleet.Running)
	}
}

func TestASlowRollIsNoStall(t *testing.T) {
	for _, roll := range [][]string{
		{"a:old b:old", "a:old b:old c:joining", "a:old b:old c:ready", "a:draining b:old c:ready", "b:old c:ready", "b:old c:ready d:joining"},
		// Only the image changes, so the old machines look ready.
		{"a:ready b:ready c:joining", "a:draining b:ready c:ready", "b:ready c:ready", "b:ready c:ready d:joining", "b:draining c:ready d:ready"},
	} {
		u := rolling(t)
		for i, machines := range roll {
			observeMachines(u, 20*i, machines)
			testkit.WantEqual(t, u.State, fleet.Running)
		}
	}
}

func TestAMachineThatIsReplacedAgainAndAgainIsAStall(t *testing.T) {
	u := rolling(t)
	for i := range 5 {
		observeMachines(u, 10*i, fmt.Sprintf("a:old m%d:joining", i))
		observeMachines(u, 10*i+5, fmt.Sprintf("a:old m%d:draining", i))
		observeMachines(u, 10*i+6, "a:old")
	}
	testkit.WantEqual(t, u.Stalled(), true)
}

func TestADrainThatLastsIsAStall(t *testing.T) {
	u := rolling(t)
	observeMachines(u, 0, "a:draining")
	observeMachines(u, 30, "a:draining")
	testkit.WantEqual(t, u.Stalled(), true)
}

func TestAGroupThatIsScaledIsMeasuredAnewButHasNotMoved(t *testing.T) {
	u := stalled(t)
	u.Advance(controlPlaneStep, fleet.Observation{Want: 1, Machines: []fleet.Machine{{Name: "a", State: fleet.MachineOld}, {Name: "b", State: fleet.MachineOld}}}, minute(31))
	testkit.WantEqual(t, u.Stalled(), true)
	u.Advance(controlPlaneStep, fleet.Observation{Want: 1, Machines: []fleet.Machine{{Name: "a", State: fleet.MachineOld}}}, minute(32))
	testkit.WantEqual(t, u.State, fleet.Running)
}

func TestAWaitForAPersonIsNoStall(t *testing.T) {
	u := rolling(t)
	observeMachines(u, 0, "a:old")
	act(t, u, fleet.Pause, noon)
	observeMachines(u, 100, "a:old")
	testkit.WantEqual(t, u.State, fleet.Paused)
	act(t, u, fleet.Resume, minute(100))
	observeMachines(u, 101, "a:old")
	testkit.WantEqual(t, u.State, fleet.Running)
}

func TestAnOutageEndsOnlyTheStallThatItCaused(t *testing.T) {
	down := fault.Errorf(fault.Unavailable, "no answer")
	u := stalled(t)
	u.RecordReadFailure(down, minute(31))
	observeMachines(u, 32, "a:old c:joining")
	testkit.WantEqual(t, u.Stalled(), true)

	u = rolling(t)
	observeMachines(u, 0, "a:old")
	for _, at := range []int{1, 30} {
		u.RecordReadFailure(down, minute(at))
		u.CheckStall(stallTimeout, minute(at))
		testkit.WantEqual(t, []bool{u.Stalled(), u.Progress[0].Diagnoses[0].Alarm}, []bool{at == 30, at == 30})
	}
	observeMachines(u, 31, "a:old")
	testkit.WantEqual(t, u.State, fleet.Running)
}

func TestDriftDuringAStallWaitsForAPerson(t *testing.T) {
	u := stalled(t)
	u.Advance(controlPlaneStep, fleet.Observation{Verdict: fleet.Drifted, Want: 2, Machines: u.Progress[0].Machines}, minute(31))
	testkit.WantEqual(t, u.NeedsReconcile(), false)
}

func TestRetryingAStallDoesNotAllowAnUndoneWriteAgain(t *testing.T) {
	u := stalled(t)
	act(t, u, fleet.Retry, minute(31))
	wantNext(t, see(u, fleet.NotStarted, minute(32)), fleet.Wait)
	wantState(t, u, fleet.NeedsAttention, "Someone undid")
}

func TestAnAlarmGoesOnTheTimelineOnce(t *testing.T) {
	u := rolling(t)
	u.Events = nil
	for _, alarm := range []bool{false, true, true} {
		u.Advance(controlPlaneStep, fleet.Observation{Diagnoses: []fleet.Diagnosis{{Cause: fleet.CauseDrain, Summary: "a budget blocks", Alarm: alarm}}}, noon)
	}
	testkit.WantEqual(t, timeline(u), []string{"A PodDisruptionBudget blocks a drain: a budget blocks"})
}

func TestAStalledUpgradeCanBePaused(t *testing.T) { act(t, stalled(t), fleet.Pause, minute(31)) }

func TestAWriteThatLandsAtLastEndsAStall(t *testing.T) {
	u := runningAt(t, samplePlan(), controlPlaneStep)
	see(u, fleet.NotStarted, noon)
	u.CheckStall(stallTimeout, minute(30))
	wantNext(t, see(u, fleet.NotStarted, minute(31)), fleet.Write)
	testkit.WantEqual(t, u.Stalled(), true)
	u.RecordWrite(controlPlaneStep, "", nil, minute(31))
	testkit.WantEqual(t, u.State, fleet.Running)
}

func TestAWaitForACommitIsNoStall(t *testing.T) {
	plan := samplePlan()
	plan.Steps[controlPlaneStep].Tool = "Flux"
	u := runningAt(t, plan, controlPlaneStep)
	for _, now := range []time.Time{noon, minute(100)} {
		see(u, fleet.NotStarted, now)
		u.CheckStall(stallTimeout, now)
	}
	wantState(t, u, fleet.Running, "commit")
}

func TestAStepThatWasNeverTimedStartsItsClockAtTheFirstReconcile(t *testing.T) {
	u := runningAt(t, samplePlan(), cniStep)
	u.CheckStall(stallTimeout, minute(100))
	testkit.WantEqual(t, u.State, fleet.Running)
}

func TestAStepWithoutMachinesMovesByItsDriversCount(t *testing.T) {
	u := runningAt(t, samplePlan(), cniStep)
	u.CheckStall(stallTimeout, noon)
	for i := range 3 {
		u.Advance(cniStep, fleet.Observation{Score: i}, minute(30*i+30))
		u.CheckStall(stallTimeout, minute(30*i+30))
		testkit.WantEqual(t, u.State, fleet.Running)
	}
}

func TestARollThatAnEarlierReleaseBeganIsMeasuredFromWhereItIs(t *testing.T) {
	u := rolling(t)
	u.Progress[0] = fleet.Progress{State: fleet.StepRunning, Write: fleet.WriteAccepted, Want: 2}
	observeMachines(u, 100, "a:old b:old")
	observeMachines(u, 130, "a:old b:old c:joining")
	testkit.WantEqual(t, u.State, fleet.Running)
}
