package fleet_test

import (
	"slices"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// timeLeft returns the minutes left for a cluster with two machines in each group, or -1 if that is unknown.
func timeLeft(u *fleet.Upgrade, at int, earlier ...fleet.Upgrade) int {
	var c fleet.Cluster
	for _, step := range u.Plan.Steps {
		c.Source.Groups = append(c.Source.Groups, fleet.Group{Kind: step.Object.Kind, Name: step.Object.Name, Replicas: 2})
	}
	if left, known := u.TimeLeft(c, earlier, minute(at)); known {
		return int(left / time.Minute)
	}
	return -1
}

// halfway returns a roll whose first machine took ten minutes.
func halfway(t *testing.T) *fleet.Upgrade {
	t.Helper()
	u := rolling(t)
	observeMachines(u, 0, "a:old b:old c:joining")
	testkit.WantEqual(t, timeLeft(u, 5), -1)
	observeMachines(u, 10, "a:old b:old c:ready")
	return u
}

func TestTheTimeLeftFollowsFromThisRollAndNeverRunsOut(t *testing.T) {
	u := halfway(t)
	testkit.WantEqual(t, []int{timeLeft(u, 10), timeLeft(u, 13), timeLeft(u, 25)}, []int{50, 47, 45})
}

func TestEarlierUpgradesGiveThePaceUntilThisOneHasItsOwn(t *testing.T) {
	took := func(minutes int, state fleet.UpgradeState) fleet.Upgrade {
		u := rolling(t)
		for _, step := range []int{controlPlaneStep, firstPoolStep} {
			u.Progress[step] = fleet.Progress{ProgressedAt: minute(minutes), Transitions: []fleet.Transition{{From: noon, To: minute(minutes)}}, Machines: []fleet.Machine{{State: fleet.MachineReady}}}
		}
		u.State = state
		return *u
	}
	earlier := []fleet.Upgrade{took(600, fleet.Succeeded), took(3, fleet.Succeeded), took(4, fleet.Succeeded)}
	testkit.WantEqual(t, timeLeft(rolling(t), 0, earlier...), 6*4)
	testkit.WantEqual(t, timeLeft(halfway(t), 10, earlier...), 10+4*4)
	testkit.WantEqual(t, timeLeft(rolling(t), 0, took(4, fleet.Cancelled)), -1)
}

func TestOldMachinesThatPassForReadyGiveNoPace(t *testing.T) {
	u := rolling(t)
	observeMachines(u, 0, "a:ready b:ready")
	observeMachines(u, 1, "a:ready b:ready c:joining")
	testkit.WantEqual(t, timeLeft(u, 2), -1)
}

func TestAnUpgradeThatIsNotMovingHasNoTimeLeft(t *testing.T) {
	for name, stop := range map[string]func(*fleet.Upgrade){
		"it is paused":        func(u *fleet.Upgrade) { u.State = fleet.Paused },
		"it cannot be read":   func(u *fleet.Upgrade) { u.UnobservedSince = noon },
		"it awaits a commit":  func(u *fleet.Upgrade) { u.Progress[0].AwaitsCommit = true },
		"it has a sure fault": func(u *fleet.Upgrade) { u.Progress[0].Diagnoses = []fleet.Diagnosis{{Alarm: true}} },
	} {
		t.Run(name, func(t *testing.T) {
			u := halfway(t)
			stop(u)
			testkit.WantEqual(t, timeLeft(u, 10), -1)
		})
	}
}

func TestEachJoinAndEachDrainIsOneTransitionAndACancelEndsNone(t *testing.T) {
	u := halfway(t)
	observeMachines(u, 11, "a:draining b:old c:ready d:joining")
	observeMachines(u, 12, "a:draining b:old c:ready d:draining")
	observeMachines(u, 13, "b:old c:ready d:draining")
	act(t, u, fleet.Cancel, minute(14))
	testkit.WantEqual(t, u.Progress[0].Transitions, []fleet.Transition{
		{Machine: "c", From: noon, To: minute(10)},
		{Machine: "a", Leaving: true, From: minute(11), To: minute(13)},
		{Machine: "d", From: minute(11), To: minute(12), Abandoned: true},
		{Machine: "d", Leaving: true, From: minute(12)},
	})
}

func TestAReadThatSawNoMachinesEndsNoTransition(t *testing.T) {
	for _, verdict := range []fleet.Verdict{fleet.Waiting, fleet.Drifted} {
		u := rolling(t)
		observeMachines(u, 1, "a:draining b:joining")
		see(u, verdict, minute(2))
		testkit.WantEqual(t, u.Progress[0].Transitions, []fleet.Transition{{Machine: "a", Leaving: true, From: minute(1)}, {Machine: "b", From: minute(1)}})
	}
}

func TestTheRecordOfTransitionsIsBounded(t *testing.T) {
	u := rolling(t)
	u.Progress[0].Transitions = slices.Repeat([]fleet.Transition{{From: noon, To: noon}}, 4000)
	observeMachines(u, 1, "a:joining")
	testkit.WantEqual(t, len(u.Progress[0].Transitions), 4000)
}
