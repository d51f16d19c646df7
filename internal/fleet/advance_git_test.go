package fleet_test

import (
	"slices"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func gitPlan() fleet.Plan {
	plan := samplePlan()
	for _, i := range []int{controlPlaneStep, firstPoolStep, secondPoolStep} {
		plan.Steps[i].Tool = "Flux"
	}
	plan.Steps[firstPoolStep].From, plan.Steps[secondPoolStep].From = plan.From, plan.From
	return plan
}

func logged(u *fleet.Upgrade, action string) (messages []string) {
	for _, e := range u.Events {
		if e.Action == action {
			messages = append(messages, e.Message)
		}
	}
	return messages
}

// seeWorkers shows prod-a at the version, and no other workers.
func seeWorkers(u *fleet.Upgrade, version string) {
	u.Advance(u.Current(), fleet.Observation{Workers: map[string]string{"MachineDeployment prod-a": version}}, noon)
}

func TestAChangeThatBelongsInGitIsAskedForOnceAndNeverWritten(t *testing.T) {
	u := runningAt(t, gitPlan(), controlPlaneStep)
	for range 2 {
		wantNext(t, see(u, fleet.NotStarted, noon), fleet.Wait)
	}
	wantState(t, u, fleet.Running, "Waiting for you to commit the change to KubeadmControlPlane prod-cp, and for Flux to apply it")
	testkit.WantEqual(t, logged(u, "upgrade.commit"), []string{"Asking for a commit to KubeadmControlPlane prod-cp: spec.version v1.33.5 → v1.34.1"})
	act(t, u, fleet.Cancel, noon)
	wantState(t, u, fleet.Cancelled, "what is committed still takes effect")
}

func TestNoCommitIsAskedForWithoutAValidApproval(t *testing.T) {
	u := runningAt(t, gitPlan(), controlPlaneStep)
	see(u, fleet.NotStarted, noon.Add(fleet.ApprovalLifetime))
	wantState(t, u, fleet.AwaitingApproval, "new approval")
	testkit.WantEqual(t, logged(u, "upgrade.commit"), nil)
}

func TestWorkersThatMoveBeforeTheyAreAskedToAreFlaggedOnce(t *testing.T) {
	for step, title := range map[int]string{controlPlaneStep: "Roll prod-cp", firstPoolStep: "Roll prod-a"} {
		u := runningAt(t, gitPlan(), step)
		seeWorkers(u, "v1.33.5")
		testkit.WantEqual(t, logged(u, "upgrade.early"), nil)
		seeWorkers(u, "v1.34.1")
		seeWorkers(u, "v1.34.1")
		testkit.WantEqual(t, logged(u, "upgrade.early"), []string{"MachineDeployment prod-a moved to v1.34.1 before its turn, during the step “" + title + "”"})
		testkit.WantEqual(t, u.Progress[firstPoolStep].Early, true)
	}
}

func TestWorkersAreNotFlaggedInTheirTurnNorInThatOfTheirTemplate(t *testing.T) {
	copying, stored := gitPlan(), samplePlan()
	copying.Steps = slices.Insert(copying.Steps, firstPoolStep, fleet.Step{Tool: "Flux", CopyOf: fleet.Ref{Name: "template"}})
	for _, plan := range []fleet.Plan{gitPlan(), copying} {
		u := runningAt(t, plan, firstPoolStep)
		see(u, fleet.NotStarted, noon)
		seeWorkers(u, "v1.34.1")
		testkit.WantEqual(t, logged(u, "upgrade.early"), nil)
	}
	u := runningAt(t, stored, controlPlaneStep) // its steps do not say where the workers began
	seeWorkers(u, "v1.33.5")
	testkit.WantEqual(t, logged(u, "upgrade.early"), nil)
}

func TestAChangeThatDoesNotArriveIsAskedForAgainAfterAWhileAndThenDaily(t *testing.T) {
	u := runningAt(t, gitPlan(), controlPlaneStep)
	const first = 30 * time.Minute
	for _, at := range []struct {
		after     time.Duration
		reminders int
	}{{0, 0}, {first - time.Second, 0}, {first, 1}, {2 * first, 1}, {24 * time.Hour, 1}, {24*time.Hour + first, 2}} {
		u.Approvals[0].ExpiresAt = noon.Add(at.after + time.Hour)
		see(u, fleet.NotStarted, noon.Add(at.after))
		u.CheckStall(first, noon.Add(at.after))
		testkit.WantEqual(t, len(logged(u, "upgrade.remind")), at.reminders)
	}
	wantState(t, u, fleet.Running, "Waiting for you to commit")
	testkit.WantEqual(t, logged(u, "upgrade.remind")[0], "Asked 30 min ago. "+u.Status)
}

func TestNobodyIsRemindedOfAChangeThatHasArrivedOrIsPaused(t *testing.T) {
	for _, then := range []func(*fleet.Upgrade){
		func(u *fleet.Upgrade) { see(u, fleet.Waiting, noon) },
		func(u *fleet.Upgrade) { act(t, u, fleet.Pause, noon) },
		func(u *fleet.Upgrade) { u.RecordReadFailure(fault.Errorf(fault.Unavailable, "down"), noon) },
	} {
		u := runningAt(t, gitPlan(), controlPlaneStep)
		see(u, fleet.NotStarted, noon)
		then(u)
		u.CheckStall(time.Minute, noon.Add(time.Hour))
		testkit.WantEqual(t, logged(u, "upgrade.remind"), nil)
	}
}
