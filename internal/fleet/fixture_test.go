package fleet_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

var (
	noon = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

	viewer   = account.User{ID: "u1", Name: "vic", Role: account.Viewer}
	operator = account.User{ID: "u2", Name: "olga", Role: account.Operator}
	approver = account.User{ID: "u3", Name: "arun", Role: account.Approver}
	admin    = account.User{ID: "u4", Name: "ada", Role: account.Admin}
)

// The steps of samplePlan.
const (
	controlPlaneStep = iota
	cniStep
	firstPoolStep
	secondPoolStep
	verifyStep
)

func samplePlan() fleet.Plan {
	const from, to = "v1.33.5", "v1.34.1"
	roll := func(phase fleet.PhaseName, kind, name string) fleet.Step {
		return fleet.Step{
			Phase: phase, Title: "Roll " + name, Version: to,
			Object:  fleet.Ref{Kind: kind, Namespace: "default", Name: name},
			Changes: []fleet.Change{{Field: "spec.version", Old: from, New: to}},
		}
	}
	return fleet.Plan{ClusterID: "c1", From: from, To: to, Steps: []fleet.Step{
		roll(fleet.PhaseControlPlane, "KubeadmControlPlane", "prod-cp"),
		{Phase: fleet.PhaseCNI, Title: "Check the CNI", Version: to},
		roll(fleet.PhaseWorkers, "MachineDeployment", "prod-a"),
		roll(fleet.PhaseWorkers, "MachineDeployment", "prod-b"),
		{Phase: fleet.PhaseVerify, Title: "Verify every Node", Version: to},
	}}
}

func heldPlan() fleet.Plan {
	plan := samplePlan()
	plan.HoldWorkers = true
	return plan
}

func requested(plan fleet.Plan, by account.User) *fleet.Upgrade {
	return new(fleet.NewUpgrade(fleet.Cluster{ID: "c1", Name: "prod"}, plan, fleet.Scheduling{}, by, noon))
}

// runningAt returns an upgrade that was approved at noon, with every step before the given one done.
func runningAt(t *testing.T, plan fleet.Plan, step int) *fleet.Upgrade {
	t.Helper()
	u := requested(plan, operator)
	act(t, u, fleet.Approve, noon)
	for range step {
		see(u, fleet.Done, noon)
	}
	return u
}

// rolling returns an upgrade whose write to the control plane has been accepted.
func rolling(t *testing.T) *fleet.Upgrade {
	t.Helper()
	u := runningAt(t, samplePlan(), controlPlaneStep)
	wantNext(t, see(u, fleet.NotStarted, noon), fleet.Write)
	u.RecordWrite(controlPlaneStep, "", nil, noon)
	return u
}

func act(t *testing.T, u *fleet.Upgrade, action fleet.Action, now time.Time) {
	t.Helper()
	if err := u.Decide(fleet.Decision{Action: action, By: approver, PlanHash: u.Plan.Hash()}, now); err != nil {
		t.Fatalf("%s: %v", action, err)
	}
}

// see plays the runner for one reconcile. If preflight is due, it finds those results.
func see(u *fleet.Upgrade, verdict fleet.Verdict, now time.Time, results ...fleet.Result) fleet.Next {
	seen := fleet.Observation{Verdict: verdict, Summary: "what the driver saw"}
	if next := u.Advance(u.Current(), seen, now); next != fleet.RunPreflight {
		return next
	}
	u.RecordPreflight(results, now)
	return u.Advance(u.Current(), seen, now)
}

func snapshot(u *fleet.Upgrade) *fleet.Upgrade {
	c := *u
	c.Approvals, c.Progress, c.Events = slices.Clone(u.Approvals), slices.Clone(u.Progress), slices.Clone(u.Events)
	return &c
}

func lastEvent(u *fleet.Upgrade) fleet.Event { return u.Events[len(u.Events)-1] }

func wantNext(t *testing.T, got, want fleet.Next) {
	t.Helper()
	if names := []string{fleet.Wait: "wait", fleet.Write: "write", fleet.Observe: "observe", fleet.RunPreflight: "recheck"}; got != want {
		t.Fatalf("the runner is told to %s, want %s", names[got], names[want])
	}
}

func wantState(t *testing.T, u *fleet.Upgrade, state fleet.UpgradeState, status string) {
	t.Helper()
	if u.State != state || !strings.Contains(u.Status, status) {
		t.Fatalf("the upgrade is %s (%q), want %s (%q)", u.State, u.Status, state, status)
	}
}
