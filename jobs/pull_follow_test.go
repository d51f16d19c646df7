package jobs_test

import (
	"net/http"
	"path"
	"slices"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	fluxsim "slipway/internal/sandbox/flux"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/testkit"
)

func TestAPullRequestIsFollowedThroughItsChecksItsMergeAndFlux(t *testing.T) {
	v := newFixture(t, polls).onGitHub().opened()
	requireEqual(t, "the link", v.awaitPull(1, fleet.StageOpen).URL, v.forge.Pulls()[0].URL)
	v.forge.SetCheck(1, "lint", fleet.ChecksFailing)
	v.awaitSaying(fleet.Running, "whose checks fail: lint")

	v.advanceClock(3 * time.Hour)
	requireEqual(t, "a long review", v.awaitRounds().State, fleet.Running)
	v.flux.Fail("the webhook denies it")
	testkit.Check(v.forge.Merge(1))
	u := v.awaitSaying(fleet.NeedsAttention, "the webhook denies it")
	requireWords(t, u.Status, "Waiting for Flux", "pull request #1 is merged")
	requireEqual(t, "the stage and the cause", []any{u.Progress[0].PullStage(0), u.Diagnoses()[0].Cause}, []any{fleet.StageAwaitsTool, fleet.CauseSync})

	v.flux.Fail("")
	v.awaitPull(2, fleet.StageOpen)
	v.requireTold(1, "The checks of pull request #1 fail: lint")
	v.requireTold(1, "maintainer merged pull request #1. Waiting for Flux")
}

func TestAMergeThatFluxNeverAppliesStallsAndARetryProposesWhatWasReverted(t *testing.T) {
	w := newFixture(t, polls)
	v := pullFixture{upgradeFixture: w.discover("v1beta2", prod(inGit)), forge: w.addRepository(fleet.GitHub)} // with no Flux running
	v.forge.Commit("Add", fluxsim.Manifests(v.cluster, path.Dir(controlPlaneFile)))
	v = v.opened()
	testkit.Check(v.forge.Merge(1))
	v.awaitSaying(fleet.Running, "Waiting for Flux")
	v.advanceClock(time.Hour)
	v.awaitSaying(fleet.NeedsAttention, "Waiting for Flux")
	v.decide(fleet.Retry)
	v.awaitSaying(fleet.Running, "has it already")
	v.requirePulls("merged")

	v.replace(controlPlaneFile, "version: "+newVersion, "version: "+oldVersion)
	v.advanceClock(time.Hour)
	v.awaitSaying(fleet.NeedsAttention, "Waiting for Flux")
	v.decide(fleet.Retry)
	v.awaitPull(2, fleet.StageOpen)
}

func TestOneThatIsClosedNeedsAttentionUntilItIsReopenedOrReplaced(t *testing.T) {
	v := newFixture(t, polls).onGitHub().opened()
	v.forge.Close(1)
	v.awaitSaying(fleet.NeedsAttention, "Pull request #1 was closed without a merge")
	testkit.Check(v.forge.Reopen(1))
	v.awaitSaying(fleet.Running, "Waiting for you to merge pull request #1")

	v.forge.Close(1)
	v.awaitSaying(fleet.NeedsAttention, "closed without a merge")
	v.requirePulls("closed")
	v.decide(fleet.Retry)
	v.awaitPull(2, fleet.StageOpen)
	v.mergeEach()
	v.requirePulls("closed", "merged", "merged", "merged")
}

func TestARetryJustAfterSomeoneHasReopenedItOpensNoSecond(t *testing.T) {
	v := newFixture(t, polls, func(w *fixture) { w.options.Upgrades.PollEvery = 10 * time.Minute }).onGitHub().opened()
	v.forge.Close(1)
	v.advanceClock(10 * time.Minute)
	v.awaitSaying(fleet.NeedsAttention, "closed without a merge")
	testkit.Check(v.forge.Reopen(1))
	v.decide(fleet.Retry)
	v.awaitSaying(fleet.Running, "Waiting for you to merge pull request #1")
	v.requirePulls("open")
}

func TestAConflictNeedsAttentionAndARetryReplacesThePullRequest(t *testing.T) {
	for _, kind := range []fleet.Forge{fleet.GitHub, fleet.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			v := newFixture(t, polls).underFlux(kind, "v1beta2").opened()
			v.replace(controlPlaneFile, "version: "+oldVersion, "version: "+oldVersion+" # ask the platform team")
			v.awaitPull(1, fleet.StageConflict)
			v.advanceClock(time.Minute)
			v.awaitSaying(fleet.NeedsAttention, "conflicts with main: retry")
			v.decide(fleet.Retry)
			v.awaitPull(2, fleet.StageOpen)
			v.requirePulls("closed", "open")
			testkit.Check(v.forge.Merge(2))
			requireWords(t, v.forge.File(controlPlaneFile), "version: "+newVersion+" # ask the platform team")
		})
	}
}

func TestAReplacementOutlastsAForgeThatRefusesTheClosingForDays(t *testing.T) {
	v := newFixture(t, polls).onGitHub().opened()
	v.replace(controlPlaneFile, "version: "+oldVersion, "version: "+oldVersion+" # ask the platform team")
	v.awaitPull(1, fleet.StageConflict)
	v.advanceClock(time.Minute)
	v.awaitSaying(fleet.NeedsAttention, "conflicts with main")
	v.forge.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		if r.Method == http.MethodGet {
			serve(w)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	v.decide(fleet.Retry)
	v.awaitSaying(fleet.NeedsAttention, "token")
	later := v.Now().Add(25 * time.Hour)
	v.advanceClock(25 * time.Hour)
	v.awaitThat("another try", func(u fleet.Upgrade) bool { return u.Progress[0].PullRequest().CalledAt.After(later) })

	v.forge.Intercept(nil)
	v.advanceClock(time.Minute)
	v.awaitPull(1, fleet.StageClosed)
}

func TestACancelBeforeAnyPushAsksNobodyToCloseAnything(t *testing.T) {
	v := newFixture(t, polls).onGitHub().submit(fleet.Request{})
	v.forge.RevokeTokens()
	v.decide(fleet.Approve)
	v.awaitState(fleet.NeedsAttention)
	v.decide(fleet.Cancel)
	v.awaitThat("the refusal", func(u fleet.Upgrade) bool { return u.Progress[0].PullRequest().Refused })
	v.requireTold(0, "close it yourself")
}

func TestATokenThatIsRevokedWhileOneIsOpenNeedsAttentionUntilItWorks(t *testing.T) {
	v := newFixture(t, polls).onGitHub().opened()
	v.forge.RevokeTokens()
	requireWords(t, v.awaitSaying(fleet.NeedsAttention, "can be read again").Status, "token")
	v.forge.RestoreToken()
	v.awaitSaying(fleet.Running, "Waiting for you to merge")
}

func TestACancelClosesWhatIsOpenEvenAfterARestart(t *testing.T) {
	v := newFixture(t, polls).onGitHub().opened()
	testkit.Check(v.forge.Merge(1))
	v.awaitPull(2, fleet.StageOpen)
	v.forge.RevokeTokens()
	v.decide(fleet.Cancel)
	requireWords(t, v.upgrade().Status, "Slipway closes pull request #2", "Left behind: MachineDeployment prod-a and MachineDeployment prod-b")
	v.awaitThat("the refusal", func(u fleet.Upgrade) bool { return u.Progress[2].PullRequest().Refused })
	v.requireTold(1, "Slipway cannot close pull request #2")

	v.stop()
	v.forge.RestoreToken()
	v.start()
	v.awaitPull(2, fleet.StageClosed)
	v.requirePulls("merged", "closed")
	closed := v.forge.Pulls()[1]
	requireEqual(t, "its comments and its branch", []any{len(closed.Comments), slices.Contains(v.forge.Branches(), closed.Branch)}, []any{1, false})
	requireEqual(t, "what is still followed", len(testkit.Must(v.DB.UpgradesFollowingPulls(v.ctx()))), 0)
}

func TestACancelKeepsABranchThatSomeoneHasPushedTo(t *testing.T) {
	v := newFixture(t, polls).onGitHub().opened()
	branch := v.forge.Pulls()[0].Branch
	v.forge.Push(branch, "More", forgesim.Files{"more.txt": "more"})
	v.decide(fleet.Cancel)
	v.awaitPull(1, fleet.StageClosed)
	requireEqual(t, "the branches", v.forge.Branches(), []string{"main", branch})
}

func TestSlipwayGivesUpClosingAfterADay(t *testing.T) {
	v := newFixture(t, polls).onGitHub().opened()
	v.reload(func(r *fleet.Rules) { r.Repositories = nil })
	v.decide(fleet.Cancel)
	v.awaitThat("the refusal", func(u fleet.Upgrade) bool { return u.Progress[0].PullRequest().Refused })
	v.advanceClock(25 * time.Hour)
	v.awaitThat("nothing to be followed", func(u fleet.Upgrade) bool { return len(u.FollowedPulls()) == 0 })
	v.requireTold(2, "so close it yourself")
	requireEqual(t, "the stage", v.upgrade().Progress[0].PullStage(0), fleet.StageOpen)
}

func TestAMergeThatOvertakesACancelIsReported(t *testing.T) {
	v := newFixture(t, polls).onGitHub().opened()
	v.stop()
	testkit.Check(v.forge.Merge(1))
	v.decide(fleet.Cancel)
	v.start()
	v.awaitPull(1, fleet.StageMerged)
	v.requireTold(1, "before Slipway could close it")
}

func TestUnderTerraformMarkedLinesAreEditedAndAnApplyBeforeTheMergeWaitsForIt(t *testing.T) {
	const file, variables = "eks/prod.tfvars", "control_plane = \"1.33\" # slipway: prod control-plane version\nworkers       = \"1.33\" # slipway: prod general version\n"
	w := newFixture(t, polls)
	forge := w.addRepository(fleet.GitLab)
	forge.Commit("Add", forgesim.Files{file: variables})
	f := w.importEKS(tagged(small, inTerraform)).submit("1.34", fleet.Options{})
	steps := slices.DeleteFunc(f.upgrade().Plan.Steps, func(s fleet.Step) bool { return s.PullRequest == nil })
	f.decide(fleet.Approve)
	f.awaitPull(1, fleet.StageOpen)
	f.applyWithTool(steps[0])
	f.awaitSaying(fleet.Running, "The cluster has the change already")
	forge.Close(1)
	f.awaitSaying(fleet.NeedsAttention, "closed without a merge")
	requireEqual(t, "the pull requests", pullStates(forge), []string{"closed"})
	testkit.Check(forge.Reopen(1))
	testkit.Check(forge.Merge(1))

	f.awaitPull(2, fleet.StageOpen)
	testkit.Check(forge.Merge(2))
	requireEqual(t, "a person is wanted", new(f.awaitSaying(fleet.Running, "Waiting for you to apply")).AwaitsCommit(), true)
	f.applyWithTool(steps[1])
	f.awaitSuccess()
	requireEqual(t, "writes", f.calls("eks:Update"), 0)
	requireEqual(t, "the file", forge.File(file), "control_plane = \"1.34\" # slipway: prod control-plane version\nworkers       = \"1.34\" # slipway: prod general version\n")
}

func TestAPatchAndItsRevertGoThroughPullRequests(t *testing.T) {
	v := newFixture(t, polls).underFlux(fleet.GitHub, "v1beta2", onOctoberImage)
	v.upgradeFixture = v.offer(oldVersion, novemberImage).requestPatch()
	v.decide(fleet.Approve)
	v.mergeEach()
	v.awaitImages(novemberImage, novemberImage, novemberImage)
	v.upgradeFixture = v.requestRevert()
	v.decide(fleet.Approve)
	v.mergeEach()
	v.requireAsBefore(octoberImage)
	v.requirePulls(slices.Repeat([]string{"merged"}, 6)...)
	requireWords(t, v.forge.Pulls()[0].Title+v.forge.Pulls()[3].Title, "Patch prod", "Revert prod")
	v.requireWrites(nil)
}

func TestNoRevertIsPlannedWhileFluxHasYetToApplyAMerge(t *testing.T) {
	v := newFixture(t, polls).underFlux(fleet.GitHub, "v1beta2", onOctoberImage)
	v.upgradeFixture = v.offer(oldVersion, novemberImage).requestPatch()
	v.decide(fleet.Approve)
	v.awaitPull(1, fleet.StageOpen)
	testkit.Check(v.forge.Merge(1))
	v.awaitPull(2, fleet.StageOpen)
	v.flux.Suspend(true)
	testkit.Check(v.forge.Merge(2))
	v.awaitPull(2, fleet.StageAwaitsTool)
	_, err := v.tryRevert()
	requireError(t, err, fault.Conflict, "is merged, and the cluster does not have it yet")
}

func TestARolloutsApprovalOutlastsCommitsThatOnlyMoveItsLines(t *testing.T) {
	c := newFixture(t, hasCatalog, polls).gather(in("first", "canary", inGit, pinsImage), in("second", "shop", inGit, pinsImage))
	forge := c.addRepository(fleet.GitHub)
	c.letMerge()
	c.sandbox.AddFlux(forge, c.simulated["canary"], c.simulated["shop"])
	c.preview(fleet.RolloutRequest{Waves: waves(1, "first", "second")})
	const file = "clusters/mgmt/shop/control-plane.yaml"
	forge.Commit("Remark", forgesim.Files{file: "# One more line.\n" + forge.File(file)})
	c.decide(fleet.Approve)
	c.await("the rollout to succeed", func() bool {
		for _, u := range testkit.Must(c.DB.StartedUpgrades(c.ctx())) {
			c.skipForgeLag(u)
		}
		r := c.rollout()
		if r.State != fleet.Running && r.State != fleet.Succeeded || c.member("shop").Upgrade.State == fleet.AwaitingApproval {
			t.Fatalf("the rollout is %s: %s", r.State, r.Status)
		}
		return r.State == fleet.Succeeded
	})
	requireEqual(t, "the pull requests", pullStates(forge), slices.Repeat([]string{"merged"}, 4))
	requireWords(t, forge.Pulls()[1].Title+forge.Pulls()[2].Title, "canary (v1.34.1): Roll canary-a", "shop (v1.34.1): Roll the control plane")
	requireWords(t, forge.Pulls()[2].Body, "` ben ` approved")
	c.requireWritten()
}

func TestOneThatIsMergedIntoAnotherBranchNeedsAttentionAndARetryOpensAnother(t *testing.T) {
	v := newFixture(t, polls).onGitHub().opened()
	v.forge.Push("other", "Branch", forgesim.Files{"a": "a"})
	v.forge.Retarget(1, "other")
	testkit.Check(v.forge.Merge(1))
	v.awaitSaying(fleet.NeedsAttention, "was merged into other instead of main")
	v.decide(fleet.Retry)
	v.awaitPull(2, fleet.StageOpen)
}
