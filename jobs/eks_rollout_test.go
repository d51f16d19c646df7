package jobs_test

import (
	"testing"
	"time"

	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

// twoWavesOnEKS returns a canary and a production cluster, each with a stock group and a custom one.
func (w *fixture) twoWavesOnEKS() (canary, production eksFixture) {
	add := func(name string) eksFixture {
		return w.addEKS(awssim.EKSSpec{
			Name: name, Tags: map[string]string{"wave": name}, Addons: noAddons,
			Groups: []awssim.EKSGroup{{Name: "general", Nodes: 2}, {Name: "gpu", Nodes: 1, AMIType: "CUSTOM"}},
		})
	}
	return add("canary"), add("production")
}

func (w *fixture) launchOnEKS(request fleet.RolloutRequest, clusters ...eksFixture) *rolloutFixture {
	for _, f := range clusters {
		testkit.Must(f.tryImport())
	}
	c := &rolloutFixture{fixture: w, id: testkit.Must(w.rollouts.Request(w.ctx(), operator, request)).ID}
	c.approvePreview()
	return c
}

func (c *rolloutFixture) approvePreview() {
	testkit.Must(c.rollouts.AwaitPreview(c.ctx(), c.id, waitTimeout))
	c.decide(fleet.Approve)
}

func TestTheSecondWaveGetsTheReleaseThatWasApproved(t *testing.T) {
	w := newFixture(t, hasCatalog)
	canary, production := w.twoWavesOnEKS()
	approved := w.aws.PublishRelease("1.33", 48*time.Hour)
	canary.catalogTemplate("gpu", "1.33")
	production.catalogTemplate("gpu", "1.33")
	canary.eks.Hold(true)
	c := w.launchOnEKS(fleet.RolloutRequest{Patch: true, Waves: waves(1, "canary", "production")}, canary, production)

	later := w.aws.PublishRelease("1.33", 0)
	production.catalogTemplate("gpu", "1.33")
	w.refresh("production")
	w.await("the later release", func() bool { return production.shownGroups()[0].Recommended == later })
	canary.eks.Hold(false)
	c.awaitRollout(fleet.Succeeded, "")
	canary.requireUpdates("general "+approved, "gpu 2")
	production.requireUpdates("general "+approved, "gpu 2")
}

func TestARevertedRolloutReturnsTheCanaryToItsOldRelease(t *testing.T) {
	w := newFixture(t, hasCatalog)
	canary, production := w.twoWavesOnEKS()
	old, before := canary.eks.Group("general").Release, canary.eks.NodeImages()
	next := w.aws.PublishRelease("1.33", 0)
	request := fleet.RolloutRequest{Patch: true, Waves: waves(1, "canary", "production")}
	request.Waves[0].Soak = time.Hour
	c := w.launchOnEKS(request, canary, production)
	w.await("the canary's patch", func() bool { return c.upgradeOf("canary").upgrade().State == fleet.Succeeded })

	c.id = testkit.Must(w.rollouts.Revert(w.ctx(), operator, c.id, "errors are up")).ID
	c.approvePreview()
	c.awaitRollout(fleet.Succeeded, "")
	canary.requireUpdates("general "+next, "general "+old)
	requireEqual(t, "the canary's AMIs", canary.eks.NodeImages(), before)
	production.requireUpdates()
}

func TestARolloutOfAMinorGivesACustomAMITheCatalogsTemplateVersion(t *testing.T) {
	w := newFixture(t, hasCatalog)
	canary, _ := w.twoWavesOnEKS()
	canary.catalogTemplate("gpu", "1.34")
	w.launchOnEKS(fleet.RolloutRequest{Version: "1.34", Waves: waves(1, "canary")}, canary).awaitRollout(fleet.Succeeded, "")
	canary.requireUpdates("1.34", "general 1.34", "gpu 2")
}
