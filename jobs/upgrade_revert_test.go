package jobs_test

import (
	"slices"
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

func (v upgradeFixture) tryRevert() (fleet.Upgrade, error) {
	return v.upgrades.Revert(v.ctx(), operator, v.id, "the new image is bad")
}

func (v upgradeFixture) requestRevert() upgradeFixture {
	v.t.Helper()
	u, err := v.tryRevert()
	if err != nil {
		v.t.Fatal(err)
	}
	v.id = u.ID
	return v
}

// rolledGroups names the groups that the plan's steps roll, in their order.
func (v upgradeFixture) rolledGroups() (groups []string) {
	for _, step := range v.upgrade().Plan.Steps {
		if len(step.Changes) > 0 && !step.Copies() && step.Object.Kind != "Machine" {
			groups = append(groups, step.Subject().Name)
		}
	}
	return slices.Compact(groups)
}

// requireAsBefore checks that every group is back on an image, at the old version.
func (v upgradeFixture) requireAsBefore(image string) {
	v.t.Helper()
	v.awaitImages(image, image, image)
	v.awaitSource("the old version", func(s fleet.Source) bool {
		return !slices.ContainsFunc(s.Groups, func(g fleet.Group) bool { return !fleet.SameRelease(g.Version, oldVersion) || g.OtherPatch != "" })
	})
	requireEqual(v.t, "a broken machine, and workers ahead", []bool{v.cluster.HasBrokenMachine(), v.cluster.WorkersStartedEarly()}, []bool{false, false})
}

func TestARevertTakesEachGroupBackToItsImageAndItsPatch(t *testing.T) {
	t.Parallel()
	workersFirst, controlPlaneFirst := []string{"prod-b", "prod-a", "prod-cp"}, []string{"prod-cp", "prod-b", "prod-a"}
	for name, c := range map[string]struct {
		spec           capisim.ClusterSpec
		version, image string
		order          []string
	}{
		"v1beta1 an image alone":          {prod(onOctoberImage), oldVersion, novemberImage, controlPlaneFirst},
		"v1beta2 an image alone":          {prod(onOctoberImage), oldVersion, novemberImage, controlPlaneFirst},
		"v1beta1 a patch version":         {prod(pinsImage), nextPatch, "ami-" + nextPatch, workersFirst},
		"v1beta2 a patch version":         {prod(pinsImage, managedEtcd), nextPatch, "ami-" + nextPatch, workersFirst},
		"v1beta2 an image looked up":      {prod(), nextPatch, "", workersFirst},
		"v1beta2 a pool":                  {prod(pinsImage, bIsAPool), nextPatch, "ami-" + nextPatch, workersFirst},
		"v1beta2 EKS Anywhere":            {prod(onOctoberImage, onVSphere), oldVersion, novemberImage, []string{"prod", "prod-b", "prod-a"}},
		"v1beta1 EKS Anywhere, with etcd": {prod(onOctoberImage, onVSphere, managedEtcd), oldVersion, novemberImage, []string{"prod-etcd", "prod-b", "prod-a"}},
	} {
		t.Run(name, func(t *testing.T) {
			patch := newFixture(t).discover(strings.Fields(name)[0], c.spec).offer(c.version, c.image).requestPatch().succeed()
			v := patch.requestRevert()
			requireEqual(t, "the order", v.rolledGroups(), c.order)
			forward, back := patch.upgrade().Plan, v.upgrade().Plan
			requireEqual(t, "the versions and the number of changes", []any{fleet.MatchesTarget(forward.From, back.To), len(back.ImageChanges)}, []any{true, len(forward.ImageChanges)})
			for _, step := range back.Steps {
				if !step.Reverts || step.Copies() && step.Phase != fleet.PhaseEtcd {
					t.Errorf("got the step %+v, though the old template exists", step)
				}
			}
			v.succeed().requireAsBefore(c.spec.Image)

			_, err := patch.tryRevert()
			requireError(t, err, fault.Invalid, "nothing to revert")
			requireEqual(t, "being there already", fleet.IsAlreadyThere(err), true)
		})
	}
}

func TestARevertCopiesATemplateWhoseOriginalIsGoneOrHasAnotherImage(t *testing.T) {
	patch := newFixture(t).discover("v1beta2", prod(onOctoberImage)).offer(oldVersion, novemberImage).requestPatch().succeed()
	patch.management.Delete("AWSMachineTemplate", "default", "prod-a")
	patch.management.Edit("AWSMachineTemplate", "default", "prod-b", `{"spec":{"template":{"spec":{"ami":{"id":"ami-other"}}}}}`)
	patch.requestRevert().succeed().requireAsBefore(octoberImage)
}

func TestARevertTakesOverARollThatIsStuckOnTheBadImage(t *testing.T) {
	t.Parallel()
	three := func(s *capisim.ClusterSpec) { s.ControlPlane = 3 }
	onlyA := []fleet.CatalogGroup{{Name: "prod-a", Images: map[string]string{"aws": unbootableImage, "vsphere": unbootableImage}}}
	for name, c := range map[string]struct {
		spec    capisim.ClusterSpec
		version string
		groups  []fleet.CatalogGroup // if set, only these get the bad image
		order   []string
	}{
		"v1beta1 the control plane":                   {prod(three), oldVersion, nil, []string{"prod-cp"}},
		"v1beta2 the control plane, with a version":   {prod(three), nextPatch, nil, []string{"prod-cp"}},
		"v1beta2 workers":                             {prod(), oldVersion, onlyA, []string{"prod-cp", "prod-a"}},
		"v1beta1 workers, with a version":             {prod(), nextPatch, onlyA, []string{"prod-a", "prod-cp"}},
		"v1beta2 the control plane of EKS Anywhere":   {prod(onVSphere), oldVersion, nil, []string{"prod"}},
		"v1beta2 the workers of EKS Anywhere as well": {prod(onVSphere), oldVersion, onlyA, []string{"prod", "prod-a"}},
	} {
		t.Run(name, func(t *testing.T) {
			onOctoberImage(&c.spec)
			image, stuckAt := unbootableImage, "Roll the control plane"
			if c.groups != nil {
				image, stuckAt = novemberImage, "Roll prod-a"
			}
			patch := newFixture(t).discover(strings.Fields(name)[0], c.spec).offer(c.version, image, c.groups...).requestPatch()
			patch.cluster.BreakImage(unbootableImage)
			patch.getStuck(stuckAt)
			v := patch.requestRevert()
			requireEqual(t, "the order", v.rolledGroups(), c.order)
			v.succeed().requireAsBefore(octoberImage)
		})
	}
}

func TestARevertTakesOverAControlPlaneThatIsHalfAtTheNewPatch(t *testing.T) {
	patch := newFixture(t).discover("v1beta2", prod(func(s *capisim.ClusterSpec) { s.ControlPlane = 3 })).offer(nextPatch, "").requestPatch()
	patch.cluster.HookDeletion(true)
	patch.decide(fleet.Approve)
	patch.awaitUpgrade("the first drain", func(u fleet.Upgrade) bool { return strings.Contains(u.Status, "deletion hook") })
	v := patch.requestRevert()
	v.cluster.Freeze(true)
	v.cluster.HookDeletion(false)
	v.approveWithFault("Roll the control plane", func() {})
	v.cluster.Freeze(false)
	v.awaitState(fleet.Succeeded)
	v.requireAsBefore("")
}

func TestARevertUndoesAnImageThatEKSAnywhereRejects(t *testing.T) {
	patch := newFixture(t).discover("v1beta2", prod(onOctoberImage, onVSphere)).offer(oldVersion, novemberImage).requestPatch()
	patch.approveWithFault("Roll prod-a", func() { patch.cluster.FailEKSAnywhere("template not found") })
	patch.await("the failure", func() bool { return strings.Contains(patch.upgrade().Status, "template not found") })
	v := patch.requestRevert()
	requireEqual(t, "the order", v.rolledGroups(), []string{"prod-a", "prod"})
	v.driver.onApply(func(_ fleet.Step, apply func() error) error {
		defer v.cluster.FailEKSAnywhere("")
		return apply()
	})
	v.decide(fleet.Approve)
	v.await("the revert to succeed", func() bool { return v.upgrade().State == fleet.Succeeded }) // it needs attention until the failure clears
	v.requireAsBefore(octoberImage)
}

func TestARevertIsRefusedOnceAGroupHasMovedOnOrIsGone(t *testing.T) {
	t.Parallel()
	for words, change := range map[string]func(upgradeFixture){
		"prod-a has moved to ami-other": func(v upgradeFixture) {
			v.cluster.AddTemplate("other", "ami-other")
			v.set("MachineDeployment", "prod-a", "spec.template.spec.infrastructureRef.name", "other")
		},
		"prod-cp has moved to v1.33.7": func(v upgradeFixture) { v.set(kindControlPlane, "prod-cp", "spec.version", "v1.33.7") },
		"nothing goes back a minor":    func(v upgradeFixture) { v.set(kindControlPlane, "prod-cp", "spec.version", newVersion) },
		"prod-b no longer exists":      func(v upgradeFixture) { v.management.Delete("MachineDeployment", "default", "prod-b") },
	} {
		t.Run(words, func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod(onOctoberImage)).offer(nextPatch, novemberImage).requestPatch().succeed()
			change(v)
			_, err := v.tryRevert()
			requireError(t, err, fault.Conflict, words)
		})
	}
}

func TestAClassTakesBackOneGroupsImageButNoVersion(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(onOctoberImage, fromClass, func(s *capisim.ClusterSpec) { s.Workers = nil }))
	v.offer(oldVersion, novemberImage).requestPatch().succeed().requestRevert().succeed().awaitImages(octoberImage)

	v = v.offer(nextPatch, novemberImage).requestPatch()
	requireWords(t, v.upgrade().Plan.NoWayBack, "refuses a lower version")
	_, err := v.succeed().tryRevert()
	requireError(t, err, fault.Conflict, "refuses a lower version")
}

func TestARevertUnderGitOpsAsksForEachCommitAndWritesNothing(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(pinsImage, inGit)).offer(nextPatch, "ami-"+nextPatch).requestPatch()
	commitAll := func() {
		v.decide(fleet.Approve)
		v.syncWhenAsked(0, len(v.upgrade().Plan.Steps))
		v.awaitState(fleet.Succeeded)
	}
	commitAll()
	v = v.requestRevert()
	commitAll()
	v.requireAsBefore("ami-" + oldVersion)
	requireEqual(t, "the writes", v.writes(), nil)
}
