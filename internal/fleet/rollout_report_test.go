package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// reportOn returns the report of a rollout's only member, whose upgrades are those of the records.
func reportOn(r fleet.Rollout, records fleet.RolloutRecords) fleet.ClusterReport {
	m := &fleet.Member{Preview: fleet.Preview{PlanHash: "x", Hops: []fleet.Hop{{Version: "v1.34.1"}}}}
	for i := range records.Upgrades {
		m.SetUpgrade(0, &records.Upgrades[i])
	}
	r.Members, r.Waves = []*fleet.Member{m}, make([]fleet.Wave, 2)
	return r.Report(records).Clusters[0]
}

func TestAReportListsOnlyWhatWasWritten(t *testing.T) {
	owner, etcd := fleet.Ref{Kind: "Cluster", Name: "prod"}, fleet.Ref{Kind: "EtcdadmCluster", Name: "etcd"}
	controlPlane, workers := fleet.Ref{Kind: "KubeadmControlPlane", Name: "cp"}, fleet.Ref{Kind: "MachineDeployment", Name: "md"}
	plan := fleet.Plan{From: "v1.33.5", To: "v1.34.1", Images: []fleet.Image{{Of: "md", Name: "new"}}, Steps: []fleet.Step{
		{Phase: fleet.PhaseEtcd, Object: owner, Awaits: etcd, Changes: []fleet.Change{{Old: "1.33", New: "1.34"}}},
		{Phase: fleet.PhaseControlPlane, Object: owner, Awaits: controlPlane},
		{Phase: fleet.PhaseWorkers, Object: fleet.Ref{Name: "copy"}, CopyOf: fleet.Ref{Name: "template"}, Changes: []fleet.Change{{Old: "old", New: "new"}}},
		{Phase: fleet.PhaseWorkers, Object: owner, Awaits: workers, Changes: []fleet.Change{{Old: "template", New: "copy"}}},
		{Phase: fleet.PhaseWorkers, Object: owner, Changes: []fleet.Change{{Field: "pin", Old: "v1.33.5"}}},
	}}
	done, stopped := fleet.Progress{State: fleet.StepDone, Write: fleet.WriteAccepted}, fleet.Progress{State: fleet.StepFailed, Write: fleet.WriteAccepted}
	const before = "etcd  done, cp  done"
	for name, c := range map[string]struct {
		progress []fleet.Progress
		want     string
	}{
		"nothing has begun":                      {nil, ""},
		"an owner's write releases a later step": {[]fleet.Progress{stopped}, "etcd  partway, cp  partway"},
		"a copied template moves nothing":        {[]fleet.Progress{done, done, done}, before},
		"a commit was asked for, and never made": {[]fleet.Progress{done, done, done, {State: fleet.StepFailed, Write: fleet.WriteAsked}}, before + ", md oldnew asked for"},
		"removing a pin is no move":              {[]fleet.Progress{done, done, done, done, done}, before + ", md oldnew done"},
	} {
		u := fleet.Upgrade{ID: "u", Plan: plan, State: fleet.Cancelled, Progress: make([]fleet.Progress, len(plan.Steps))}
		copy(u.Progress, c.progress)
		moves := display.Strings(reportOn(fleet.Rollout{}, fleet.RolloutRecords{Upgrades: []fleet.Upgrade{u}}).Moves, func(m fleet.Move) string {
			return fmt.Sprintf("%s %s%s %s", strings.Fields(m.Group)[1], m.From.Image, m.To.Image, m.State)
		})
		if got := strings.Join(moves, ", "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAReportCallsChecksPassedOnlyIfEachLastResultIsAPass(t *testing.T) {
	last := func(upgrade, check string, outcome fleet.CheckOutcome, failed int) fleet.CheckSummary {
		return fleet.CheckSummary{UpgradeID: upgrade, Failed: failed, Last: fleet.CheckResult{Check: check, Outcome: outcome}}
	}
	for want, checks := range map[string][]fleet.CheckSummary{
		"none ran":            {last("another cluster's", "a", fleet.CheckPassed, 0)},
		"passed":              {last("first", "a", fleet.CheckPassed, 0)},
		"no result":           {last("first", "a", fleet.CheckPassed, 0), last("first", "b", fleet.CheckUnknown, 0)},
		"failed":              {last("retry", "a", fleet.CheckFailed, 1), last("first", "a", fleet.CheckPassed, 0)},
		"failed, then passed": {last("retry", "a", fleet.CheckPassed, 0), last("first", "a", fleet.CheckFailed, 1)},
	} {
		testkit.WantEqual(t, reportOn(fleet.Rollout{}, fleet.RolloutRecords{Upgrades: []fleet.Upgrade{{ID: "first"}, {ID: "retry"}}, Checks: checks}).CheckVerdict(), want)
	}
}

func TestAReportTellsAMembersOwnDecisionsFromItsRollouts(t *testing.T) {
	at := func(hour int) time.Time { return time.Date(2027, 1, 1, hour, 0, 0, 0, time.UTC) }
	ofPlan, ofOtherWave := fleet.Approval{By: "ben", Stage: fleet.StagePlan, At: at(1)}, fleet.Approval{By: "cy", Stage: "wave-2", At: at(9)}
	u := fleet.Upgrade{
		ID: "u", Plan: fleet.Plan{Steps: make([]fleet.Step, 1)}, Progress: []fleet.Progress{{Write: fleet.WriteAccepted}}, StartedAt: at(5), EndedAt: at(7),
		Approvals: []fleet.Approval{ofPlan, {By: "ada", Stage: fleet.StagePlan, At: at(2), Reason: "a new group"}},
		Preflight: fleet.Preflight{
			Overrides: []fleet.BlockerOverride{{By: "ada", At: at(3), Reason: "closed"}},
			Waivers:   []fleet.Waiver{{By: "ben", At: at(6), Reason: "noise", Issues: []fleet.HealthIssue{{Message: "a Node is dead"}}}},
		},
	}
	c := reportOn(fleet.Rollout{Approvals: []fleet.Approval{ofPlan, ofOtherWave}}, fleet.RolloutRecords{Upgrades: []fleet.Upgrade{u}, Timeline: []fleet.Event{
		{At: at(4), Actor: "root", Action: "rollout.override-window", Message: "Overrode in time"},
		{At: at(8), Actor: "root", Action: "rollout.override-window", Message: "Overrode after it had ended"},
		{At: at(8), Actor: "ben", Action: "rollout.waive", Message: "Waived for another cluster"},
	}})
	testkit.WantEqual(t, display.Strings(c.Approvals, func(a fleet.Approval) string { return a.By }), []string{"ben", "ada"})
	testkit.WantEqual(t, display.Strings(c.Exceptions, func(e fleet.Event) string { return e.Message }), []string{
		"Approved the plan of its own upgrade: a new group", "Overrode the blockers of preflight: closed", "Overrode in time", "Waived [a Node is dead]: noise",
	})
}
