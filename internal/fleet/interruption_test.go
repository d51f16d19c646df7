package fleet_test

import (
	"strings"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// wrote has the current step's write accepted.
func wrote(t *testing.T, u *fleet.Upgrade) *fleet.Upgrade {
	t.Helper()
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
	u.RecordWrite(u.Current(), "", nil, noon)
	return u
}

// startingWith is samplePlan with other steps before it.
func startingWith(steps ...fleet.Step) fleet.Plan {
	plan := samplePlan()
	plan.Steps = append(steps, plan.Steps...)
	return plan
}

func pausingPlan() fleet.Plan {
	const pause = fleet.PauseField
	plan := startingWith(
		fleet.Step{Phase: fleet.PhaseEtcd, Title: "Pause the control plane", Object: samplePlan().Steps[0].Object, Changes: []fleet.Change{{Field: pause, New: "slipway"}}},
		fleet.Step{Phase: fleet.PhaseEtcd, Title: "Roll etcd", Object: fleet.Ref{Kind: fleet.EtcdKind, Name: "prod-etcd"}, Changes: []fleet.Change{{Field: "spec.version", New: "3.5.21"}}},
	)
	plan.Steps[2].Changes = append(plan.Steps[2].Changes, fleet.Change{Field: pause, Old: "slipway"})
	return plan
}

func TestNothingIsSaidToRunToItsEndUnlessItRuns(t *testing.T) {
	diagnosed := func(d fleet.Diagnosis) func() *fleet.Upgrade {
		return func() *fleet.Upgrade {
			u := rolling(t)
			u.Advance(0, fleet.Observation{Diagnoses: []fleet.Diagnosis{d}}, noon)
			return u
		}
	}
	first := func(step fleet.Step) func() *fleet.Upgrade {
		return func() *fleet.Upgrade { return wrote(t, runningAt(t, startingWith(step), 0)) }
	}
	answered := func(err error) func() *fleet.Upgrade {
		return func() *fleet.Upgrade {
			u := runningAt(t, samplePlan(), controlPlaneStep)
			see(u, fleet.NotStarted, noon)
			u.RecordWrite(controlPlaneStep, "", err, noon)
			return u
		}
	}
	after := func(change func(*fleet.Upgrade)) func() *fleet.Upgrade {
		return func() *fleet.Upgrade { u := rolling(t); change(u); return u }
	}
	for name, c := range map[string]struct {
		upgrade func() *fleet.Upgrade
		want    string
	}{
		"a copy of a template":   {first(fleet.Step{CopyOf: fleet.Ref{Name: "old"}, Changes: []fleet.Change{{Field: "spec.image", New: "new"}}}), "stay done"},
		"a pause":                {first(pausingPlan().Steps[0]), "stay done"},
		"the removal of pins":    {first(fleet.Step{Owned: true, Changes: []fleet.Change{{Field: "spec.pin", Old: "1.33"}}}), "stay done"},
		"a sure fault":           {diagnosed(fleet.Diagnosis{Alarm: true}), "prod-cp is stuck"},
		"a machine with no Node": {diagnosed(fleet.Diagnosis{Cause: fleet.CauseNoNode}), "only if its new machines join"},
		"a deletion hook":        {diagnosed(fleet.Diagnosis{Cause: fleet.CauseHook, Summary: "a waits for a hook"}), "only once this has passed (a waits for a hook)"},
		"the strategy OnDelete": {after(func(u *fleet.Upgrade) {
			u.Advance(0, fleet.Observation{Want: 1, Machines: []fleet.Machine{{Name: "a", State: fleet.MachineOld}}}, noon)
		}), "no machine is being replaced just now"},
		"a paused group":      {diagnosed(fleet.Diagnosis{Cause: fleet.CausePaused}), "prod-cp is stuck"},
		"a wait on health":    {after(func(u *fleet.Upgrade) { u.Advance(0, fleet.Unhealthy("prod-cp", unready("a")), noon) }), "stay done"},
		"a stall":             {after(func(u *fleet.Upgrade) { u.CheckStall(time.Minute, noon.Add(time.Hour)) }), "prod-cp is stuck"},
		"an outage":           {after(func(u *fleet.Upgrade) { u.RecordReadFailure(fault.Errorf(fault.Unavailable, "down"), noon) }), "cannot see whether"},
		"an undone write":     {after(func(u *fleet.Upgrade) { see(u, fleet.NotStarted, noon) }), "stays unfinished"},
		"another's change":    {after(func(u *fleet.Upgrade) { see(u, fleet.Drifted, noon) }), "stays unfinished"},
		"a refused write":     {answered(fault.Errorf(fault.Refused, "no")), "nothing was written"},
		"an unanswered write": {answered(fault.Errorf(fault.Unavailable, "down")), "may or may not have been made"},
	} {
		t.Run(name, func(t *testing.T) {
			u := c.upgrade()
			said := u.PauseEffect()
			if u.Allows(fleet.Pause) {
				act(t, u, fleet.Pause, noon)
				said += u.Status
			}
			act(t, u, fleet.Cancel, noon)
			if wantState(t, u, fleet.Cancelled, c.want); strings.Contains(said+u.Status, "to its end") {
				t.Errorf("nothing runs, but it says %q and %q", said, u.Status)
			}
		})
	}
}

func TestAPauseWithinTheHandOffSaysThatTheControlPlaneStaysPaused(t *testing.T) {
	u := runningAt(t, pausingPlan(), 0)
	for step, want := range [][2]bool{{false, true}, {true, true}, {true, false}} {
		says := func() bool {
			paused := snapshot(u)
			act(t, paused, fleet.Pause, noon)
			return strings.Contains(paused.Status, "The control plane stays paused")
		}
		before := says()
		if wrote(t, u); [2]bool{before, says()} != want {
			t.Errorf("step %d: before and after its write it says so: %t and %t, want %v", step, before, says(), want)
		}
		see(u, fleet.Done, noon)
	}
}

func TestAnEarlyEndNamesTheGroupsThatItLeavesBehind(t *testing.T) {
	u := runningAt(t, heldPlan(), controlPlaneStep)
	testkit.WantEqual(t, u.GroupsLeftBehind(), nil)
	see(wrote(t, u), fleet.Done, noon)
	see(u, fleet.Done, noon)
	see(u, fleet.NotStarted, noon)

	rejected := snapshot(u)
	act(t, rejected, fleet.Reject, noon)
	wantState(t, rejected, fleet.Rejected, "Left behind: MachineDeployment prod-a and MachineDeployment prod-b")

	act(t, u, fleet.Approve, noon)
	testkit.WantEqual(t, wrote(t, u).GroupsLeftBehind(), []string{"MachineDeployment prod-b"})
}
