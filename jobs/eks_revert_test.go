package jobs_test

import (
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

func revertOf(changes ...fleet.ImageChange) fleet.Request {
	return fleet.Request{Version: parsed("v1.33.0"), AnyPatch: true, Revert: changes}
}

// revert drafts the way back from the fixture's upgrade.
func (f eksFixture) revert() eksFixture {
	f.id = testkit.Must(f.upgrades.Revert(f.ctx(), operator, f.id, "errors are up")).ID
	return f
}

func TestARevertTakesEachGroupBackTheLastFirst(t *testing.T) {
	f, old, next := newFixture(t).outdatedEKS(withGroups(awssim.EKSGroup{Name: "general", Nodes: 2}, awssim.EKSGroup{Name: "gpu", Nodes: 1, AMIType: "CUSTOM"}))
	before := f.requireImages(2)
	f.catalogTemplate("gpu", "1.33")
	f = f.patch()
	f.decide(fleet.Approve)
	changes := f.awaitState(fleet.Succeeded).Plan.ImageChanges

	f = f.revert()
	plan := f.upgrade().Plan
	requireEqual(t, "the first change", plan.ImageChanges[0], fleet.ImageChange{Group: "Nodegroup gpu", From: changes[1].To, To: changes[1].From})
	for _, step := range plan.Steps {
		requireEqual(t, step.Title, step.Reverts, true)
	}
	f.decide(fleet.Approve)
	f.requireSuccess("general "+next, "gpu 2", "gpu 1", "general "+old)
	requireEqual(t, "the AMIs", f.requireImages(2), before)
	_, err := f.plan(revertOf(changes...))
	requireAlreadyThere(t, err, true)
}

func TestARevertIsRefusedOnceAGroupHasMovedOn(t *testing.T) {
	for words, move := range map[string]func(f eksFixture){
		"revert the later change first": func(f eksFixture) { f.eks.ConsoleUpdate(theGroup, f.aws.PublishRelease("1.33", 0)); f.eks.Settle() },
		"let it end":                    func(f eksFixture) { f.eks.ConsoleUpdate(theGroup, f.aws.PublishRelease("1.33", 0)) },
		"no longer exists":              func(f eksFixture) { f.eks.DeleteGroup("general") },
		"has gone from v1.33 to v1.34":  func(f eksFixture) { f.eks.ConsoleUpdate(theControlPlane, "1.34"); f.eks.Settle() },
		"is at v1.32 instead": func(f eksFixture) {
			f.eks.DeleteGroup("general")
			f.eks.AddGroup(awssim.EKSGroup{Name: "general", Version: "1.32"})
		},
		"another kind of AMI": func(f eksFixture) { f.eks.DeleteGroup("general"); f.eks.AddGroup(customAMI.Groups[0]) },
	} {
		t.Run(words, func(t *testing.T) {
			f, _, next := newFixture(t).outdatedEKS(small)
			changes := testkit.Must(f.plan(patchTo("general", next))).ImageChanges
			f.eks.Hold(true)
			f.eks.ConsoleUpdate(theGroup, next)
			f.eks.Settle()
			move(f)
			_, err := f.plan(revertOf(changes...))
			requireError(t, err, fault.Conflict, words)
		})
	}
}

// failHalfway has the update of the group "general" fail once it has replaced two of its Nodes.
func (f eksFixture) failHalfway() {
	f.awaitStatus("to replace the Nodes")
	f.eks.Step(3)
	f.eks.FailUpdate("general")
	f.eks.Hold(false)
}

var twoGroups = withGroups(awssim.EKSGroup{Name: "general", Nodes: 4}, awssim.EKSGroup{Name: "memory", Nodes: 1})

func TestARevertReplacesTheNodesOfAFailedUpdateAndSkipsAGroupThatWasNotReached(t *testing.T) {
	f, old, next := newFixture(t).outdatedEKS(twoGroups)
	before := f.requireImages(1)
	f.eks.Hold(true)
	f = f.patch()
	f.decide(fleet.Approve)
	f.failHalfway()
	f.awaitState(fleet.NeedsAttention)
	f.decide(fleet.Cancel)
	f.requireImages(2)

	f = f.revert()
	f.decide(fleet.Approve)
	f.requireSuccess("general "+next, "general "+old)
	requireEqual(t, "the AMIs", f.requireImages(1), before)
}

func TestAFailedUpdateThatReplacedNoNodeNeedsNoRevert(t *testing.T) {
	f, _, next := newFixture(t).outdatedEKS(small)
	changes := testkit.Must(f.plan(patchTo("general", next))).ImageChanges
	f.eks.FailNext(theGroup, "NodeCreationFailure")
	f.eks.ConsoleUpdate(theGroup, next)
	f.eks.Settle()
	_, err := f.plan(revertOf(changes...))
	requireAlreadyThere(t, err, true)
}

func TestARevertWaitsForTheUpdateThatItUndoes(t *testing.T) {
	f, old, next := newFixture(t).outdatedEKS(small)
	f.eks.Hold(true)
	f = f.patch()
	f.decide(fleet.Approve)
	f.awaitStatus("to replace the Nodes")

	f = f.revert()
	f.decide(fleet.Approve)
	f.awaitStatus("Waiting to update Nodegroup general", "is in progress")
	f.eks.Hold(false)
	f.requireSuccess("general "+next, "general "+old)
}

func TestAGroupThatAFailedRevertLeftMixedIsNotUpToDate(t *testing.T) {
	f, old, next := newFixture(t).outdatedEKS(withGroups(twoGroups.Groups[0]))
	f = f.patch()
	f.decide(fleet.Approve)
	f.awaitState(fleet.Succeeded)
	f.eks.Hold(true)
	f = f.revert()
	f.decide(fleet.Approve)
	f.failHalfway()
	f.awaitState(fleet.NeedsAttention)
	f.decide(fleet.Cancel)

	f = f.patch()
	f.decide(fleet.Approve)
	f.requireSuccess("general "+next, "general "+old, "general "+next)
	f.requireImages(1)
}
