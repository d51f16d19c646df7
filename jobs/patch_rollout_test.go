package jobs_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

const firstImage, patchedImage = "ami-" + oldVersion, "ami-" + oldVersion + "-december"

// hasPatch is hasCatalog, with a new image for the version that the clusters run.
func hasPatch(w *fixture) {
	hasCatalog(w)
	w.Rules.Catalog[1].Images["aws"] = patchedImage
}

func (w *fixture) publish(image string) {
	w.reload(func(r *fleet.Rules) {
		r.Catalog = slices.Clone(r.Catalog)
		r.Catalog[1].Images = map[string]string{"aws": image}
	})
	testkit.Check(w.RefreshImages(w.ctx()))
}

// patches previews a patch rollout, beside the fixture's own.
func (c rolloutFixture) patches(waves []fleet.WaveSpec) *rolloutFixture {
	return c.open(testkit.Must(c.rollouts.Request(c.ctx(), operator, fleet.RolloutRequest{Patch: true, Waves: waves})).ID)
}

func (c rolloutFixture) open(id string) *rolloutFixture {
	c.id = testkit.Must(c.rollouts.AwaitPreview(c.ctx(), id, waitTimeout)).ID
	return &c
}

func (c *rolloutFixture) single(name string) upgradeFixture {
	return upgradeFixture{fixture: c.fixture, management: c.management, cluster: c.simulated[name]}
}

func (v upgradeFixture) patch() upgradeFixture {
	v.id = testkit.Must(v.upgrades.Request(v.ctx(), operator, v.named(v.cluster.Name).ID, fleet.Request{Patch: true})).ID
	return v
}

// awaitImage waits until each group of a cluster has the image, and none rolls.
func (c *rolloutFixture) awaitImage(name, image string) {
	c.t.Helper()
	c.await(name+" to run "+image, func() bool {
		groups := c.named(name).Source.Groups
		return len(groups) > 0 && !slices.ContainsFunc(groups, func(g fleet.Group) bool { return g.Image != image || g.Rolling })
	})
}

func (w *fixture) imageStates() map[fleet.ImageState]int {
	return testkit.Must(w.DB.ImageCounts(w.ctx()))
}

func TestProductionGetsTheImageThatTheCanarySoaked(t *testing.T) {
	c := newFixture(t, hasPatch).gather(in("1", "canary", pinsImage), in("2", "prod", pinsImage))
	c.await("four groups to be behind", func() bool { return c.imageStates()[fleet.ImageBehind] == 4 })
	c = c.patches(soaking("1", "2"))
	requireEqual(t, "the title", c.upgradeOf("prod").upgrade().Plan.Title(), "Patch to "+patchedImage)
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Running, "soaks until")
	c.await("the canary to be current", func() bool { return c.imageStates()[fleet.ImageCurrent] == 2 })

	c.publish(firstImage + "-january")
	requireEqual(t, "the groups", c.imageStates(), map[fleet.ImageState]int{fleet.ImageBehind: 4})
	c.restart()
	c.skew.Add(int64(2 * time.Hour))
	c.awaitRollout(fleet.Succeeded, "Upgraded 2 clusters")
	c.awaitImage("prod", patchedImage)
	c.await("its Nodes to show the image", func() bool {
		nodes := testkit.Must(c.DB.NodeList(c.ctx(), fleet.Query{ClusterID: c.named("prod").ID, Search: patchedImage}))
		return nodes.Total == 2 && nodes.Items[0].Kernel != ""
	})
	requireEqual(t, "its version", c.named("prod").Version, oldVersion)
}

func TestAPatchRolloutNamesAMinorThatTheCatalogLacks(t *testing.T) {
	c := newFixture(t, hasPatch, func(w *fixture) { w.Rules.Catalog = w.Rules.Catalog[1:] }).gather(in("1", "old", twoBehind), in("1", "new", pinsImage))
	c = c.patches(waves(1, "1"))
	requireEqual(t, "why", c.member("old").Detail(), "the catalog has no patch of v1.32 for it: add one to the config file")
	requireEqual(t, "the counts", c.rollout().Counts, fleet.Counts{fleet.MemberCannotGo: 1, fleet.MemberWaiting: 1})
	_, err := c.rollouts.Request(c.ctx(), operator, fleet.RolloutRequest{Patch: true, Version: "1.34", Waves: waves(1, "1")})
	testkit.WantError(t, err, fault.Invalid, "takes no version")
}

func TestARolloutThatNobodyHasApprovedLocksNothing(t *testing.T) {
	c := newFixture(t, hasPatch).gather(in("1", "a", pinsImage), in("1", "b", pinsImage))
	first := c.open(c.preview(fleet.RolloutRequest{Waves: waves(1, "1")}).id)
	second := c.preview(fleet.RolloutRequest{Waves: waves(1, "1")})
	requireEqual(t, "the second preview", second.rollout().Counts, fleet.Counts{fleet.MemberWaiting: 2})
	a := c.single("a").submit(withImage("ami-" + newVersion))

	first.decide(fleet.Approve)
	testkit.WantError(t, second.try(fleet.Decision{Action: fleet.Approve, By: approver}), fault.Conflict, "is in another active rollout, "+first.id)
	_, err := c.rollouts.Request(c.ctx(), operator, fleet.RolloutRequest{Version: "1.34", Waves: waves(1, "1")})
	testkit.WantError(t, err, fault.Conflict, "a is in another active rollout")
	first.awaitRollout(fleet.Running, "a: Waiting: another upgrade of the cluster is active, "+a.id)
	first.requireWritten("b")
	a.decide(fleet.Approve)
	first.awaitRollout(fleet.Succeeded, "Upgraded 1 cluster to v1.34, with 1 skipped")
	requireWords(t, first.member("a").Detail(), "It no longer needs this rollout")
}

func TestAPatchRolloutSkipsAClusterThatHasPassedItsMinor(t *testing.T) {
	c := newFixture(t, hasPatch).gather(in("1", "a", pinsImage), in("1", "b", pinsImage)).patches(waves(1, "1"))
	c.single("a").submit(withImage("ami-" + newVersion)).decide(fleet.Approve)
	c.await("the upgrade to end", func() bool { a := c.named("a"); return a.UpgradeID == "" && a.Version == newVersion })
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Succeeded, "with 1 skipped")
	requireWords(t, c.member("a").Detail(), "which is past "+oldVersion)
	requireEqual(t, "its queued upgrade", c.upgradeOf("a").upgrade().State, fleet.Cancelled)
}

func TestAPatchOvertakesARolloutWhichThenPlansTheClusterAgain(t *testing.T) {
	for name, overtake := range map[string]func(*rolloutFixture){
		"alone": func(c *rolloutFixture) {
			v := c.single("prod").patch()
			v.decide(fleet.Approve)
			v.awaitSuccess()
		},
		"in a rollout": func(c *rolloutFixture) {
			patch := c.patches(waves(1, "2"))
			patch.decide(fleet.Approve)
			patch.awaitRollout(fleet.Succeeded, "Upgraded 1 cluster")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newFixture(t, hasPatch).gather(in("1", "canary", pinsImage), in("2", "prod", pinsImage))
			c.launch(soaking("1", "2")).awaitRollout(fleet.Running, "soaks until")
			_, err := c.single("prod").try(withImage("ami-" + newVersion))
			testkit.WantError(t, err, fault.Conflict, "is in an active rollout")
			previewed := c.upgradeOf("prod")

			overtake(c)
			c.awaitImage("prod", patchedImage)
			c.skew.Add(int64(2 * time.Hour))
			c.awaitRollout(fleet.Running, "prod: Its plan is not the one that the rollout's approval covers")
			requireEqual(t, "the previewed upgrade", previewed.upgrade().State, fleet.Cancelled)
			c.upgradeOf("prod").decide(fleet.Approve)
			c.awaitRollout(fleet.Succeeded, "Upgraded 2 clusters")
		})
	}
}

func TestARolloutWaitsForAnothersSoakAndAnUpgradeByHandEndsIt(t *testing.T) {
	c := newFixture(t, hasPatch).gather(in("1", "canary", pinsImage), in("2", "prod", pinsImage))
	patch := c.patches(soaking("1", "2"))
	patch.decide(fleet.Approve)
	patch.awaitRollout(fleet.Running, "soaks until")
	c.launch(waves(1, "1")).awaitRollout(fleet.Running, "the cluster soaks in another rollout, "+patch.id)
	c.decide(fleet.Cancel)

	c.single("canary").submit(withImage("ami-" + newVersion)).decide(fleet.Approve)
	patch.awaitRollout(fleet.AwaitingApproval, "Wave 1 proves nothing")
	requireWords(t, patch.member("canary").Detail(), "changed it before its soak had ended")
	c.requireWritten("canary")
}

func TestARevertTakesEachTouchedClusterBackTheLatestFirstThoughTheAlertStillFires(t *testing.T) {
	team := newMonitor()
	c := newFixture(t, hasPatch, team.watches).gather(in("1", "dev", pinsImage), in("2", "staging", pinsImage), in("3", "prod", pinsImage))
	stages := waves(1, "1", "2", "3")
	stages[1].Soak = time.Hour
	c = c.patches(stages)
	_, err := c.rollouts.Revert(c.ctx(), operator, c.id, "")
	testkit.WantError(t, err, fault.Conflict, "no cluster was written to")
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Running, "Wave 2 soaks until")
	team.fire("staging", "Errors")
	c.awaitHalt("Errors is firing")

	_, err = c.rollouts.Revert(c.ctx(), account.User{Name: "vi", Role: account.Viewer}, c.id, "")
	testkit.WantError(t, err, fault.Forbidden, "operator")
	back := c.open(testkit.Must(c.rollouts.Revert(c.ctx(), operator, c.id, "a bad kernel")).ID)
	_, err = c.rollouts.Revert(c.ctx(), operator, c.id, "")
	testkit.WantError(t, err, fault.Conflict, "already reverts this one")
	requireEqual(t, "the states", []fleet.UpgradeState{c.rollout().State, back.rollout().State}, []fleet.UpgradeState{fleet.Cancelled, fleet.AwaitingApproval})
	requireEqual(t, "the title", back.upgradeOf("dev").upgrade().Plan.Title(), "Revert to "+firstImage)
	requireWords(t, back.upgradeOf("staging").upgrade().Preflight.Waivers[0].Issues[0].Message, "Errors is firing")

	back.decide(fleet.Approve)
	r := back.awaitRollout(fleet.Succeeded, "2 clusters")
	requireEqual(t, "the order", []string{r.Members[0].ClusterName, r.Members[1].ClusterName}, []string{"staging", "dev"})
	if first, second := back.upgradeOf("staging").upgrade(), back.upgradeOf("dev").upgrade(); second.StartedAt.Before(first.EndedAt) {
		t.Errorf("dev began at %s, before staging had ended at %s", second.StartedAt, first.EndedAt)
	}
	c.awaitImage("dev", firstImage)
	c.awaitImage("staging", firstImage)
	c.requireWritten("dev", "staging")
}

func TestRevertingTheCanaryTakesItsProofFromTheRollout(t *testing.T) {
	c := newFixture(t, hasPatch).gather(in("1", "canary", pinsImage), in("2", "prod", pinsImage)).patches(soaking("1", "2"))
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Running, "soaks until")
	back := c.single("canary")
	back.id = testkit.Must(c.upgrades.Revert(c.ctx(), operator, c.member("canary").UpgradeID, "")).ID
	c.awaitHalt("cy has asked to revert it")
	c.decide(fleet.Resume)
	c.awaitRollout(fleet.AwaitingApproval, "Wave 1 proves nothing")
	requireEqual(t, "the revert", back.upgrade().State, fleet.AwaitingApproval)
	back.decide(fleet.Approve)
	back.awaitSuccess()
	c.awaitImage("canary", firstImage)
	c.requireWritten("canary")
	_, err := c.upgrades.Revert(c.ctx(), operator, back.id, "")
	testkit.WantError(t, err, fault.Conflict, "it is itself a revert")
}

func TestRevertingTheCanaryHaltsAWaveThatOnlyWaitsForItsWindow(t *testing.T) {
	c := newFixture(t, hasPatch, func(w *fixture) {
		w.Rules.Calendar.Freezes = []fleet.Freeze{{Name: "sale", Selector: "wave=2", Until: time.Now().Add(time.Hour)}}
	}).gather(in("1", "canary", pinsImage), in("2", "prod", pinsImage)).patches(waves(1, "1", "2"))
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Running, "the end of the freeze")
	testkit.Must(c.upgrades.Revert(c.ctx(), operator, c.member("canary").UpgradeID, "a bad kernel"))
	requireEqual(t, "the rollout", c.rollout().State, fleet.NeedsAttention)
}

func TestACanaryThatAlreadyHasThePatchProvesNothing(t *testing.T) {
	c := newFixture(t, hasPatch).gather(in("1", "canary", func(s *capisim.ClusterSpec) { s.Image = patchedImage }), in("2", "prod", pinsImage)).patches(soaking("1", "2"))
	requireEqual(t, "the canary", c.member("canary").State(), fleet.MemberAlreadyThere)
	c.decide(fleet.Approve)
	r := c.awaitRollout(fleet.AwaitingApproval, "Wave 1 proves nothing")
	requireWords(t, strings.Join(r.Warnings(fleet.Forecast{}), "\n"), "No earlier wave soaks the patch or image of prod")
	c.requireWritten()
}

func TestAnOlderPatchRolloutDoesNotTakeAClusterBack(t *testing.T) {
	c := newFixture(t, hasPatch).gather(in("1", "a", pinsImage), in("1", "b", pinsImage)).patches(waves(1, "1"))
	c.publish(firstImage + "-january")
	c.skew.Add(int64(time.Second))
	a := c.single("a").patch()
	a.decide(fleet.Approve)
	a.awaitSuccess()
	c.decide(fleet.Approve)
	c.awaitRollout(fleet.Succeeded, "with 1 skipped")
	requireWords(t, c.member("a").Detail(), "it has taken a later patch")
}

func TestAnImageForAnArchitectureReplacesNoImageForGPUs(t *testing.T) {
	arm := capisim.Pool{Name: "arm", Replicas: 1, Arch: "arm64", Image: "ami-0aaa"}
	plain, gpu := in("1", "plain"), in("1", "gpu")
	plain.Image, plain.Workers = "ami-0x86", []capisim.Pool{arm, {Name: "idle", Arch: "arm64", Image: "ami-0aaa"}}
	gpu.Image, gpu.Workers = "ami-0x86", []capisim.Pool{arm, {Name: "ml", Replicas: 1, Arch: "arm64", Image: "ami-0bbb"}}
	c := newFixture(t, hasPatch, func(w *fixture) {
		w.Rules.Catalog[1].Groups = []fleet.CatalogGroup{{Arch: "arm64", Images: map[string]string{"aws": "ami-0ccc"}}}
	}).gather(plain, gpu)
	c.await("every group to be behind", func() bool { return c.imageStates()[fleet.ImageBehind] == 6 })
	c = c.patches(waves(1, "1"))
	requireWords(t, c.member("gpu").Detail(), "would replace different images")
	images := display.Strings(c.upgradeOf("plain").upgrade().Plan.ImageChanges, func(change fleet.ImageChange) string { return change.To.Image })
	requireEqual(t, "the images", images, []string{patchedImage, "ami-0ccc", "ami-0ccc"})
}

func TestARolloutsRevertWaitsForAWriteAndForARequest(t *testing.T) {
	c := newFixture(t, hasPatch).gather(in("1", "a", pinsImage), in("2", "b", pinsImage)).patches(waves(1, "1", "2"))
	writing, release := make(chan struct{}), make(chan struct{})
	held := sync.OnceFunc(func() { close(writing); <-release })
	c.driver.onApply(func(step fleet.Step, call func() error) error {
		if strings.HasPrefix(step.Object.Name, "b-") && !step.Copies() {
			held()
		}
		return call()
	})
	c.decide(fleet.Approve)
	<-writing
	_, err := c.rollouts.Revert(c.ctx(), operator, c.id, "")
	close(release)
	testkit.WantError(t, err, fault.Conflict, "Slipway is writing to b just now")

	c.awaitRollout(fleet.Succeeded, "")
	request := c.single("a").submit(withImage("ami-" + newVersion))
	back := c.open(testkit.Must(c.rollouts.Revert(c.ctx(), operator, c.id, "")).ID)
	back.decide(fleet.Approve)
	back.awaitRollout(fleet.Running, "another upgrade of the cluster is active, "+request.id)
	request.decide(fleet.Reject)
	back.awaitRollout(fleet.Succeeded, "2 clusters")
}

func TestAScheduleOffersAgainWhatCouldNotGoButNotWhatWasRejected(t *testing.T) {
	c := newFixture(t, hasPatch, func(w *fixture) { w.Rules.Catalog[1].Version = parsed("v1.33.6") }).gather(in("1", "a")) // it pins no image
	busy := c.single("a").submit(fleet.Request{})
	testkit.Must(c.rollouts.SavePattern(c.ctx(), operator, "Usual", waves(1, "1")))
	testkit.Must(c.rollouts.SchedulePattern(c.ctx(), operator, "Usual", fleet.ScheduleRequest{Every: "weekly"}))
	nextWeek := func() fleet.Schedule {
		c.skew.Add(int64(7 * 24 * time.Hour))
		testkit.Check(c.rollouts.DraftScheduled(c.ctx()))
		return testkit.Must(c.DB.Pattern(c.ctx(), "Usual")).Schedule
	}
	testkit.Check(c.rollouts.DraftScheduled(c.ctx()))
	requireEqual(t, "the first draft", c.open(testkit.Must(c.DB.Pattern(c.ctx(), "Usual")).Schedule.RolloutID).rollout().State, fleet.Failed)
	busy.decide(fleet.Reject)
	c.open(nextWeek().RolloutID).decide(fleet.Reject)
	requireWords(t, nextWeek().LastResult, "nothing new")
}

func TestAPatchThatACheckHoldsHalfWayIsReverted(t *testing.T) {
	team := newMonitor()
	c := newFixture(t, hasPatch, team.watches).gather(in("1", "a", pinsImage))
	v := c.single("a").patch()
	v.driver.onApply(func(step fleet.Step, call func() error) error {
		if !step.Copies() {
			team.fire("a", "Errors")
		}
		return call()
	})
	v.decide(fleet.Approve)
	v.awaitHold("the check alerts fails: Errors is firing")

	back := v
	back.id = testkit.Must(c.upgrades.Revert(c.ctx(), operator, v.id, "")).ID
	requireEqual(t, "the patch", v.upgrade().State, fleet.Cancelled)
	requireEqual(t, "the groups that go back", len(back.upgrade().Plan.ImageChanges), 1)
	back.decide(fleet.Approve)
	back.awaitSuccess()
	c.awaitImage("a", firstImage)
}

func TestAStoppedPatchOfImagesWithOpaqueNamesCanBeFinished(t *testing.T) {
	team := newMonitor()
	c := newFixture(t, hasCatalog, team.watches).gather(in("1", "a", func(s *capisim.ClusterSpec) { s.Image = "ami-0aaaaaaaaaaaaaaaa" }))
	c.publish("ami-0bbbbbbbbbbbbbbbb")
	v := c.single("a").patch()
	v.driver.onApply(func(step fleet.Step, call func() error) error {
		if step.Phase == fleet.PhaseControlPlane && !step.Copies() {
			team.fire("a", "Errors")
		}
		return call()
	})
	v.decide(fleet.Approve)
	v.awaitHold("the check alerts fails: Errors is firing")
	v.decide(fleet.Cancel)
	requireEqual(t, "the groups that are left", len(v.patch().upgrade().Plan.ImageChanges), 1)
}

func TestThereIsNoWayBackFromAMinor(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "a"))
	c.launch(waves(1, "1")).awaitRollout(fleet.Succeeded, "")
	_, err := c.rollouts.Revert(c.ctx(), operator, c.id, "")
	testkit.WantError(t, err, fault.Conflict, "takes nothing back a minor")
	_, err = c.upgrades.Revert(c.ctx(), operator, c.member("a").UpgradeID, "")
	testkit.WantError(t, err, fault.Conflict, "it goes from v1.33 to v1.34")
}

func TestAScheduleDraftsWhatIsNewOnceAndNeverApproves(t *testing.T) {
	c := newFixture(t, hasCatalog).gather(in("1", "a", pinsImage))
	c.await("the cluster to be current", func() bool { return c.imageStates()[fleet.ImageCurrent] == 2 })
	testkit.Must(c.rollouts.SavePattern(c.ctx(), operator, "Usual", soaking("1")))
	testkit.Must(c.rollouts.SchedulePattern(c.ctx(), approver, " usual", fleet.ScheduleRequest{Every: " Weekly"}))
	after := func(days int, result string, rollouts int) fleet.Schedule {
		t.Helper()
		c.skew.Add(int64(days) * int64(24*time.Hour))
		c.restart()
		testkit.Check(c.rollouts.DraftScheduled(c.ctx()))
		schedule := testkit.Must(c.DB.Pattern(c.ctx(), "usual")).Schedule
		requireWords(t, schedule.LastResult, result)
		requireEqual(t, "the rollouts", testkit.Must(c.DB.Rollouts(c.ctx(), fleet.Query{})).Total, rollouts)
		return schedule
	}
	after(0, "nothing new", 0)
	c.publish(patchedImage)
	after(6, "nothing new", 0)
	first := c.open(after(1, "drafted", 1).RolloutID)
	requireEqual(t, "the draft", first.rollout().State, fleet.AwaitingApproval)
	testkit.WantError(t, first.try(fleet.Decision{Action: fleet.Approve, By: approver}), fault.Forbidden, "someone else must approve")
	after(7, "nothing new", 1)

	c.publish(firstImage + "-january")
	second := c.open(after(21, "drafted", 2).RolloutID)
	requireEqual(t, "the outdated draft", first.rollout().State, fleet.Cancelled)
	c.requireWritten()

	testkit.Check(second.try(fleet.Decision{Action: fleet.Approve, By: admin}))
	second.awaitRollout(fleet.Running, "soaks until")
	second.decide(fleet.Pause)
	c.publish(firstImage + "-february")
	after(7, "Waiting for its last rollout", 2)
	second.decide(fleet.Cancel)
	after(0, "drafted", 3)

	testkit.Must(c.rollouts.SavePattern(c.ctx(), operator, "Usual", waves(1, "gone")))
	requireEqual(t, "who requests", after(7, "matches no cluster", 3).RequesterName, operator.Name)
}
