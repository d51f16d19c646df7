package jobs_test

import (
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
)

const (
	nextPatch = "v1.33.6"

	// These suit AWS and vSphere alike, and have the minor that EKS Anywhere looks for.
	octoberImage    = "ami-1-33-20261001"
	novemberImage   = "ami-1-33-20261101"
	unbootableImage = "ami-1-33-20261102"
)

func onOctoberImage(s *capisim.ClusterSpec) { s.Image = octoberImage }

// offer makes a version and an image the catalog's only entry.
func (v upgradeFixture) offer(version, image string, groups ...fleet.CatalogGroup) upgradeFixture {
	v.reload(func(r *fleet.Rules) {
		r.Catalog = fleet.Catalog{{Version: parsed(version), Images: map[string]string{"aws": image, "vsphere": image}, Groups: groups}}
	})
	return v
}

func (v upgradeFixture) tryPatch() (fleet.Upgrade, error) {
	return v.upgrades.Request(v.ctx(), operator, v.named(v.cluster.Name).ID, fleet.Request{Patch: true})
}

func (v upgradeFixture) requestPatch() upgradeFixture {
	v.t.Helper()
	u, err := v.tryPatch()
	if err != nil {
		v.t.Fatal(err)
	}
	v.id = u.ID
	return v
}

// succeed approves an upgrade that nothing blocks, and waits for its end.
func (v upgradeFixture) succeed() upgradeFixture {
	v.t.Helper()
	requireEqual(v.t, "the blockers", v.upgrade().Preflight.Blockers(), []fleet.Result{})
	v.decide(fleet.Approve)
	v.awaitState(fleet.Succeeded)
	return v
}

// awaitImages waits until the groups have settled on these images, in discovery's order.
func (v upgradeFixture) awaitImages(want ...string) {
	v.t.Helper()
	v.awaitSource("the images "+strings.Join(want, ", "), func(s fleet.Source) bool {
		for i, g := range s.Groups {
			if g.Image != want[i] || g.Rolling {
				return false
			}
		}
		return true
	})
}

func (v upgradeFixture) changedGroups() (groups []string) {
	for _, c := range v.upgrade().Plan.ImageChanges {
		groups = append(groups, strings.Fields(c.Group)[1])
	}
	return groups
}

func TestAPatchGivesEachGroupTheCatalogsImageInTurn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec    capisim.ClusterSpec
		version string
		rolls   []string
		warning string
	}{
		"v1beta1 an image alone":           {spec: prod(), version: oldVersion},
		"v1beta2 an image alone":           {spec: prod(), version: oldVersion},
		"v1beta2 a patch version":          {spec: prod(), version: nextPatch},
		"v1beta2 managed etcd":             {spec: prod(managedEtcd), version: oldVersion, warning: "prod-etcd keeps its image"},
		"v1beta2 a class, with a version":  {spec: prod(fromClass), version: nextPatch},
		"v1beta2 EKS Anywhere":             {spec: prod(onVSphere), version: nextPatch},
		"v1beta1 EKS Anywhere, with etcd":  {spec: prod(onVSphere, managedEtcd), version: oldVersion, rolls: []string{"etcd"}},
		"v1beta2 a pool, with the version": {spec: prod(bIsAPool), version: nextPatch},
	} {
		t.Run(name, func(t *testing.T) {
			onOctoberImage(&c.spec)
			v := newFixture(t).discover(strings.Fields(name)[0], c.spec).offer(c.version, novemberImage).requestPatch()
			plan := v.upgrade().Plan
			requireWords(t, strings.Join(plan.Warnings, "\n"), c.warning)
			requireEqual(t, "the number of changes", len(plan.ImageChanges), 3+len(c.rolls))
			for _, change := range plan.ImageChanges {
				requireEqual(t, "the images of "+change.Group, []string{change.From.Image, change.To.Image}, []string{octoberImage, novemberImage})
			}
			v.decide(fleet.Cancel)
			v = v.requestPatch()
			requireEqual(t, "the hash of a second plan", v.upgrade().Plan.Hash(), plan.Hash())

			v.succeed().requireRolls(append(c.rolls, "control-plane", "a", "b")...)
			v.awaitImages(novemberImage, novemberImage, novemberImage)
			_, err := v.tryPatch()
			requireError(t, err, fault.Invalid, "nothing to change")
		})
	}
}

func TestAPatchNeverGivesTheGeneralImageToAGroupThatHasItsOwn(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(onOctoberImage, func(s *capisim.ClusterSpec) { s.Workers[1].Image, s.Workers[1].Arch = "ami-0b", "arm64" }))
	for _, image := range []string{novemberImage, octoberImage} {
		_, err := v.offer(oldVersion, image).tryPatch()
		requireError(t, err, fault.Invalid, "would replace different images", "ami-0b of prod-b")
	}
	v.offer(oldVersion, novemberImage, fleet.CatalogGroup{Arch: "arm64", Images: map[string]string{"aws": "ami-0c"}})
	v.requestPatch().succeed().awaitImages(novemberImage, novemberImage, "ami-0c")
}

func TestAPatchThatWasStoppedIsFinishedByTheNext(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(onOctoberImage)).offer(oldVersion, novemberImage).requestPatch()
	v.cancelAt("Roll prod-b")
	v.awaitImages(novemberImage, novemberImage, octoberImage)
	v = v.requestPatch()
	requireEqual(t, "the groups", v.changedGroups(), []string{"prod-b"})
	v.succeed().requireRolls("control-plane", "a", "b")
}

func TestAPatchSaysWhyItCannotChangeAnImage(t *testing.T) {
	t.Parallel()
	for words, spec := range map[string]capisim.ClusterSpec{
		"looked up by the version":       prod(),
		"would roll every group at once": prod(onOctoberImage, fromClass),
	} {
		t.Run(words, func(t *testing.T) {
			_, err := newFixture(t).discover("v1beta2", spec).offer(oldVersion, novemberImage).tryPatch()
			requireError(t, err, fault.Invalid, words)
			requireEqual(t, "being there already", fleet.IsAlreadyThere(err), false)
		})
	}
}

func TestAnImageAloneLeavesAPoolAndSaysSo(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(onOctoberImage, bIsAPool)).offer(oldVersion, novemberImage).requestPatch()
	const words = "MachinePool prod-b does not get an image from the catalog"
	requireWords(t, strings.Join(v.upgrade().Plan.Warnings, "\n"), words)
	v.succeed().awaitImages(novemberImage, novemberImage, octoberImage)
	_, err := v.tryPatch()
	requireError(t, err, fault.Invalid, words)
}

func TestAPatchLeavesWorkersOfAnEarlierMinor(t *testing.T) {
	t.Parallel()
	for name, trait := range map[string]func(*capisim.ClusterSpec){"plain": pinsImage, "EKS Anywhere": onVSphere} {
		t.Run(name, func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod(trait, func(s *capisim.ClusterSpec) { s.Workers[1].Version = "v1.32.9" }))
			v = v.offer(oldVersion, novemberImage).requestPatch().succeed()
			requireEqual(t, "the groups", len(v.changedGroups()), 2)
			v.requireRolls("control-plane", "a")
			requireWords(t, strings.Join(v.upgrade().Plan.Warnings, "\n"), "prod-b stays at v1.32.9")
		})
	}
}
