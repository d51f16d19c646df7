package capi

import (
	"slices"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// patched is the change that took a group from a version to nextPatch, with an image that is looked up.
func patched(group, from string) fleet.ImageChange {
	template := map[string]string{controlPlaneKey: "cp-template", workersKey: "md-template"}[group]
	return fleet.ImageChange{Group: group, From: fleet.GroupImage{Version: from, Template: template}, To: fleet.GroupImage{Version: nextPatch, Template: template}}
}

// revertPlanner undoes the changes in a cluster that is settled at nextPatch.
func revertPlanner(t *testing.T, changes ...fleet.ImageChange) *Planner {
	t.Helper()
	p := newPlanner(t)
	p.objects, p.Request = settled(nextPatch, nextPatch), fleet.Request{Version: version(t, oldVersion), Revert: changes}
	return p
}

func TestEachGroupGoesBackToItsOwnPatch(t *testing.T) {
	t.Parallel()
	plan := revertPlanner(t, patched(controlPlaneKey, oldVersion), patched(workersKey, "v1.33.2")).mustPlan(t)
	expectTitles(t, plan, "Roll md", "Roll the control plane", "Check the CNI", "Verify every Node")
	got := []string{plan.From, plan.To, plan.Steps[0].Changes[0].New, plan.Steps[1].Changes[0].New}
	if want := []string{nextPatch, "v1.33.2", "v1.33.2", oldVersion}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	expect(t, settled(nextPatch, nextPatch).observeRoll(plan.Steps[0], noon), fleet.NotStarted, "")
	expect(t, settled(nextPatch, "v1.33.2").observeRoll(plan.Steps[1], noon), fleet.NotStarted, "")
	if verify := plan.Steps[3].Version; verify != "v1.33" {
		t.Errorf("verify expects %s of every group", verify)
	}
}

func TestARevertLeavesAGroupThatTheUpgradeDidNotChange(t *testing.T) {
	t.Parallel()
	expectTitles(t, revertPlanner(t, patched(workersKey, oldVersion)).mustPlan(t), "Roll md", "Confirm that cp is at "+nextPatch, "Check the CNI", "Verify every Node")
}

func TestARevertNeverLeavesWorkersAheadOfTheControlPlane(t *testing.T) {
	t.Parallel()
	_, err := revertPlanner(t, patched(controlPlaneKey, oldVersion)).plan(noon)
	expectError(t, err, fault.Conflict, "md would be at v1.33.6, ahead of the control plane")

	rolling := revertPlanner(t, patched(controlPlaneKey, oldVersion), patched(workersKey, oldVersion))
	rolling.machines[0].Spec.Version = oldVersion
	_, err = rolling.plan(noon)
	expectError(t, err, fault.Conflict, "the workers must go back first")

	steps := revertPlanner(t, patched(controlPlaneKey, oldVersion), patched(workersKey, oldVersion)).mustPlan(t).Steps
	expect(t, settled("v1.33.4", nextPatch).observeRoll(steps[0], noon), fleet.Drifted, "the workers may not go to")
	expect(t, settled(nextPatch, nextPatch).observeRoll(steps[1], noon), fleet.Drifted, "the control plane may not go back")
}

func TestARevertNeverGoesBackAMinor(t *testing.T) {
	t.Parallel()
	_, err := revertPlanner(t, patched(workersKey, "v1.32.9")).plan(noon)
	expectError(t, err, fault.Conflict, "nothing goes back a minor")

	step := revertPlanner(t, patched(workersKey, oldVersion)).mustPlan(t).Steps[0]
	expect(t, settled(newVersion, nextPatch).observeRoll(step, noon), fleet.Drifted, "nothing goes back a minor")
}

func TestOnlyARevertMayWriteAnEarlierPatch(t *testing.T) {
	t.Parallel()
	steps := revertPlanner(t, patched(controlPlaneKey, oldVersion), patched(workersKey, oldVersion)).mustPlan(t).Steps
	steps[0].Reverts, steps[1].Reverts = false, false
	expect(t, settled(nextPatch, nextPatch).observeRoll(steps[0], noon), fleet.Drifted, "the workers may not go")
	expect(t, settled(nextPatch, oldVersion).observeRoll(steps[1], noon), fleet.Drifted, "downgrade")
}

func TestARevertKeepsWhatWasChangedInATemplateSince(t *testing.T) {
	t.Parallel()
	for to, copies := range map[string]bool{"md-template": false, "replaced-since": true} {
		p := revertPlanner(t, fleet.ImageChange{
			Group: workersKey,
			From:  fleet.GroupImage{Version: nextPatch, Image: "ami-old", Template: "cp-template"},
			To:    fleet.GroupImage{Version: nextPatch, Image: "ami-new", Template: to},
		})
		p.pin(t, "ami-old", "ami-new")
		if plan := p.mustPlan(t); slices.ContainsFunc(plan.Steps, fleet.Step.Copies) != copies || plan.ImageChanges[0].To.Image != "ami-old" {
			t.Errorf("after %s, got %+v", to, plan)
		}
	}
}

func TestAnImageThatWasLookedUpComesBackOnlyWithItsTemplate(t *testing.T) {
	t.Parallel()
	p := revertPlanner(t, fleet.ImageChange{
		Group: workersKey,
		From:  fleet.GroupImage{Version: nextPatch, Template: "gone"},
		To:    fleet.GroupImage{Version: nextPatch, Image: "ami-new", Template: "md-template"},
	})
	p.pin(t, "ami-new", "ami-new")
	_, err := p.plan(noon)
	expectError(t, err, fault.Conflict, "no way back for MachineDeployment md: AWSMachineTemplate gone")
}

func TestARevertDoesNotTakeAClassThatHasYetToActForReverted(t *testing.T) {
	t.Parallel()
	p := classPlanner(t, variable{"image", "new"})
	p.Request.Revert = []fleet.ImageChange{{Group: workersKey, From: fleet.GroupImage{Version: oldVersion, Image: "old"}, To: fleet.GroupImage{Version: oldVersion, Image: "new"}}}
	_, err := p.plan(noon)
	expectError(t, err, fault.Conflict, "the topology has yet to pass new")
}
