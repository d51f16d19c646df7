package jobs_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops"
	capisim "slipway/internal/sandbox/capi"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/testkit"
)

func TestEachRollGetsOnePullRequestAndNothingIsWrittenToTheCluster(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		for name, c := range map[string]struct {
			traits  []func(*capisim.ClusterSpec)
			request fleet.Request
			pulls   int
		}{
			"plain":        {[]func(*capisim.ClusterSpec){pinsImage}, withImage("ami-" + newVersion), 3},
			"hand-off":     {[]func(*capisim.ClusterSpec){managedEtcd}, newEtcd, 5},
			"ClusterClass": {[]func(*capisim.ClusterSpec){fromClass, pinsImage}, withImage("ami-" + newVersion), 3},
			"EKS Anywhere": {[]func(*capisim.ClusterSpec){onVSphere, managedEtcd}, newVSphereImage, 4},
		} {
			t.Run(name, func(t *testing.T) {
				kind := map[string]fleet.Forge{"v1beta1": fleet.GitLab, "v1beta2": fleet.GitHub}[apiVersion]
				v := newFixture(t, polls).underFlux(kind, apiVersion, c.traits...).submit(c.request)
				plan := v.upgrade().Plan
				if slices.ContainsFunc(plan.Steps, func(s fleet.Step) bool { return s.Tool != "" && s.PullRequest == nil }) {
					t.Fatalf("a step has no pull request: %q", plan.Warnings)
				}
				v.requirePulls()
				v.decide(fleet.Approve)
				v.mergeEach()
				v.requirePulls(slices.Repeat([]string{"merged"}, c.pulls)...)
				v.requireSuccess(nil)
				v.requireEarly()
				if rolls := []string{"etcd", "control-plane", "a", "b"}; v.cluster.Spec.ManagedEtcd {
					v.requireRolls(rolls...)
				} else {
					v.requireRolls(rolls[1:]...)
				}
			})
		}
	})
}

func TestAPullRequestIsOpenedOnlyOnceTheGateBeforeItHasPassed(t *testing.T) {
	v := newFixture(t, polls).underFlux(fleet.GitHub, "v1beta2", pinsImage).submit(withImage("ami-" + newVersion))
	v.decide(fleet.Approve)
	v.awaitPull(1, fleet.StageOpen)
	first := v.forge.Pulls()[0]
	requireWords(t, first.Diff, "+  version: "+newVersion, "ami-"+newVersion, v.upgrade().Plan.TemplateCopies()[0].Object.Name)
	requireWords(t, first.Body, "https://slipway.example.com/upgrades/"+v.id, "Roll prod-b", "Preflight at", "` ben ` approved the plan")

	v.cluster.StopJoining(true)
	testkit.Check(v.forge.Merge(1))
	v.awaitPull(1, fleet.StageMerged)
	v.awaitRounds()
	v.requirePulls("merged")

	v.cluster.StopJoining(false)
	v.awaitPull(2, fleet.StageOpen)
	requireWords(t, v.forge.Pulls()[1].Body, "KubeadmControlPlane prod-cp is done")
}

func TestAFileThatHasChangedIsEditedAfreshAndAValueThatHasChangedStops(t *testing.T) {
	v := newFixture(t, polls).onGitHub().submit(fleet.Request{})
	v.flux.Suspend(true)
	hash, original := v.upgrade().Plan.Hash(), v.forge.File(controlPlaneFile)
	v.replace(controlPlaneFile, "version: "+oldVersion, "version: v1.33.9")
	v.decide(fleet.Approve)
	requireWords(t, v.awaitState(fleet.NeedsAttention).Status, "has changed since the plan was made", "v1.33.9", "retry")
	v.requirePulls()
	requireEqual(t, "the branches", v.forge.Branches(), []string{"main"})

	v.forge.Commit("Move", forgesim.Files{strings.Replace(controlPlaneFile, "control-plane", "moved", 1): original, controlPlaneFile: ""})
	v.replace("clusters/mgmt-prod/prod/kustomization.yaml", "control-plane.yaml", "moved.yaml")
	v.decide(fleet.Retry)
	v.awaitSaying(fleet.NeedsAttention, "moved.yaml, which the plan does not edit")

	v.forge.Commit("Move back", forgesim.Files{controlPlaneFile: "# A new remark.\n" + original})
	v.replace("clusters/mgmt-prod/prod/kustomization.yaml", "moved.yaml", "control-plane.yaml")
	v.decide(fleet.Retry)
	v.awaitPull(1, fleet.StageOpen)
	testkit.Check(v.forge.Merge(1))
	requireEqual(t, "the file", v.forge.File(controlPlaneFile), "# A new remark.\n"+strings.Replace(original, "version: "+oldVersion, "version: "+newVersion, 1))
	requireEqual(t, "the plan", v.upgrade().Plan.Hash(), hash)
}

func TestAChangeThatSomeoneHasCommittedAlreadyGetsNoPullRequest(t *testing.T) {
	v := newFixture(t, polls).onGitHub().submit(fleet.Request{})
	v.flux.Suspend(true)
	v.replace(controlPlaneFile, "version: "+oldVersion, "version: "+newVersion)
	v.decide(fleet.Approve)
	requireWords(t, v.awaitSaying(fleet.NeedsAttention, "has it already").Status, "suspended")
	v.flux.Suspend(false)
	v.awaitPull(1, fleet.StageOpen)
	v.mergeEach()
	v.requirePulls("merged", "merged")
}

func TestAValueWithNoPlaceIsShownInsteadAndSlipwayThenMergesNothing(t *testing.T) {
	v := newFixture(t, polls).onGitHub().merging()
	v.flux.Suspend(true)
	v.replace(workersFile, "name: prod-b\n  namespace: default\nspec:\n  clusterName", "name: other\n  namespace: default\nspec:\n  clusterName")
	v = v.submit(fleet.Request{})
	plan := v.upgrade().Plan
	requireEqual(t, "the steps", v.stepsWithPulls(), []string{"Roll the control plane", "Roll prod-a"})
	requireWords(t, strings.Join(plan.Warnings, "\n"), "“Roll prod-b” gets no pull request", "merges none")
	requireWords(t, plan.Steps[3].Commit, newVersion)
	requireEqual(t, "merging", plan.Repository.Merge, false)
}

func TestOnlyAClusterThatAToolOwnsAndARepositorySelectsGetsPullRequests(t *testing.T) {
	w := newFixture(t, polls)
	v := w.onGitHub()
	v.forge.RevokeTokens()
	direct := w.request("v1beta2", smallCluster("lab"), fleet.Request{})
	w.changeRepository(func(r *fleet.Repository) { r.Selector = "env=other" })
	requireEqual(t, "the steps", append(direct.stepsWithPulls(), v.submit(fleet.Request{}).stepsWithPulls()...), []string(nil))
}

func TestAForgeThatFailsAtTheRequestRefusesItWithTheRemedy(t *testing.T) {
	for _, kind := range []fleet.Forge{fleet.GitHub, fleet.GitLab} {
		for name, c := range map[string]struct {
			cause func(pullFixture)
			code  fault.Code
			words string
		}{
			"a wrong token":    {func(v pullFixture) { v.forge.RevokeTokens() }, fault.Refused, "token"},
			"a missing branch": {func(v pullFixture) { v.changeRepository(func(r *fleet.Repository) { r.Branch = "trunk" }) }, fault.Refused, "trunk"},
			"a rate limit":     {func(v pullFixture) { v.forge.RateLimit(forgesim.Primary, time.Hour) }, fault.Unavailable, "rate limit"},
		} {
			t.Run(string(kind)+" "+name, func(t *testing.T) {
				v := newFixture(t, polls).underFlux(kind, "v1beta2")
				c.cause(v)
				_, err := v.try(fleet.Request{})
				requireError(t, err, c.code, c.words)
				requireEqual(t, "the active upgrade", v.named("prod").UpgradeID, "")
			})
		}
	}
}

func TestARefusalAtTheStepsTurnNeedsAttentionAndLosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		cause, mend func(pullFixture)
		words       string
	}{
		"a wrong token": {func(v pullFixture) { v.forge.RevokeTokens() }, func(v pullFixture) { v.forge.RestoreToken() }, "token"},
		"a protected branch": {
			func(v pullFixture) { v.forge.Protect("slipway/*", forgesim.Protection{}) },
			func(v pullFixture) { v.forge.Configure(func(s *forgesim.Settings) { s.Protected = nil }) }, "protect",
		},
		"a repository that no longer selects the cluster": {
			func(v pullFixture) { v.changeRepository(func(r *fleet.Repository) { r.Selector = "env=other" }) },
			func(v pullFixture) { v.changeRepository(func(r *fleet.Repository) { r.Selector = "" }) }, "The config no longer gives this cluster",
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := newFixture(t, polls).onGitHub().submit(fleet.Request{})
			c.cause(v)
			v.decide(fleet.Approve)
			requireWords(t, v.awaitState(fleet.NeedsAttention).Status, c.words)
			v.requirePulls()
			c.mend(v)
			v.decide(fleet.Retry)
			v.awaitPull(1, fleet.StageOpen)
			v.requirePulls("open")
		})
	}
}

func opensPull(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pulls")
}

func TestAnOutageOfTheForgeIsWaitedOutAndStallsIfItLasts(t *testing.T) {
	v := newFixture(t, polls).onGitHub().submit(fleet.Request{})
	v.forge.Intercept(func(w http.ResponseWriter, _ *http.Request, _ func(http.ResponseWriter)) {
		w.WriteHeader(http.StatusBadGateway)
	})
	v.decide(fleet.Approve)
	v.awaitSaying(fleet.Running, "Waiting to open a pull request")
	v.advanceClock(time.Hour)
	requireEqual(t, "a stall", new(v.awaitSaying(fleet.NeedsAttention, "Waiting to open a pull request")).Stalled(), true)
	v.forge.Intercept(nil)
	v.awaitSaying(fleet.Running, "Waiting for you to merge pull request #1")
}

func TestALostAnswerOpensNoSecondPullRequestEvenIfTheFirstWasClosedMeanwhile(t *testing.T) {
	v := newFixture(t, polls).onGitHub().submit(fleet.Request{})
	var lost atomic.Bool
	v.forge.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		if !opensPull(r) || lost.Swap(true) {
			serve(w)
			return
		}
		serve(httptest.NewRecorder())
		v.forge.Close(1)
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	v.decide(fleet.Approve)
	v.awaitSaying(fleet.NeedsAttention, "closed without a merge")
	v.requirePulls("closed")
}

// After a crash, the opening may be repeated before the next poll.
func TestARepeatedOpeningFindsTheFirstEvenIfItIsClosed(t *testing.T) {
	v := newFixture(t, polls).onGitHub().opened()
	v.forge.Close(1)
	status := testkit.Must(new(gitops.Repositories).Open(t.Context(), v.forge.Repository(), new(v.upgrade()), 0))
	requireEqual(t, "its state", status.State, fleet.PullClosed)
	v.requirePulls("closed")
}

func TestACancelWhileAPullRequestIsBeingOpenedClosesItThoughTheAnswerIsLost(t *testing.T) {
	v := newFixture(t, polls).onGitHub().submit(fleet.Request{})
	var once sync.Once
	v.forge.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		if !opensPull(r) {
			serve(w)
			return
		}
		once.Do(func() { v.decide(fleet.Cancel) })
		serve(httptest.NewRecorder())
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	v.decide(fleet.Approve)
	v.awaitPull(1, fleet.StageClosed)
	v.requirePulls("closed")
}

func TestAValueThatChangesBetweenThePushAndTheOpeningStopsToo(t *testing.T) {
	v := newFixture(t, polls).onGitHub().submit(fleet.Request{})
	v.flux.Suspend(true)
	var once sync.Once
	v.forge.Intercept(func(w http.ResponseWriter, _ *http.Request, serve func(http.ResponseWriter)) {
		if serve(w); len(v.forge.Branches()) > 1 {
			once.Do(func() { v.replace(controlPlaneFile, "version: "+oldVersion, "version: v1.33.9") })
		}
	})
	v.decide(fleet.Approve)
	v.awaitSaying(fleet.NeedsAttention, "v1.33.9")
	v.requirePulls()
	v.decide(fleet.Cancel)
	v.awaitPull(0, fleet.StageClosed)
	requireEqual(t, "the branches", v.forge.Branches(), []string{"main"})
}

func TestAFreezeThatBeginsDuringThePushHoldsTheOpening(t *testing.T) {
	v := newFixture(t, polls).onGitHub().submit(fleet.Request{})
	var once sync.Once
	v.forge.Intercept(func(w http.ResponseWriter, _ *http.Request, serve func(http.ResponseWriter)) {
		once.Do(func() { freeze(v) })
		serve(w)
	})
	v.decide(fleet.Approve)
	v.awaitSaying(fleet.Scheduled, "sale")
	v.requirePulls()
	thaw(v)
	v.awaitPull(1, fleet.StageOpen)
}
