package jobs_test

import (
	"fmt"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	fluxsim "slipway/internal/sandbox/flux"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/testkit"
)

const (
	controlPlaneFile = "clusters/mgmt-prod/prod/control-plane.yaml"
	workersFile      = "clusters/mgmt-prod/prod/workers.yaml"
)

// polls gives pull requests the timers that they run on.
func polls(w *fixture) {
	w.options.Upgrades.Resync, w.options.Upgrades.PollEvery = 50*time.Millisecond, 10*time.Millisecond
}

// pullFixture is an upgradeFixture whose cluster lives in a repository.
type pullFixture struct {
	upgradeFixture
	forge *forgesim.Forge
	flux  *fluxsim.Flux
}

// addRepository gives every cluster a repository on a new forge.
func (w *fixture) addRepository(kind fleet.Forge) *forgesim.Forge {
	forge := w.sandbox.AddForge(kind)
	w.reload(func(r *fleet.Rules) { r.Repositories = fleet.Repositories{forge.Repository()} })
	return forge
}

func (w *fixture) changeRepository(change func(*fleet.Repository)) {
	w.reload(func(r *fleet.Rules) {
		repository := r.Repositories[0]
		change(&repository)
		r.Repositories = fleet.Repositories{repository}
	})
}

func (w *fixture) letMerge() { w.changeRepository(func(r *fleet.Repository) { r.Merge = true }) }

// underFlux commits a cluster to a repository, from which Flux applies it.
func (w *fixture) underFlux(kind fleet.Forge, apiVersion string, traits ...func(*capisim.ClusterSpec)) pullFixture {
	w.t.Helper()
	v := pullFixture{upgradeFixture: w.discover(apiVersion, prod(append(traits, inGit)...)), forge: w.addRepository(kind)}
	v.flux = w.sandbox.AddFlux(v.forge, v.cluster)
	return v
}

func (w *fixture) onGitHub() pullFixture { return w.underFlux(fleet.GitHub, "v1beta2") }

func (v pullFixture) submit(request fleet.Request) pullFixture {
	v.t.Helper()
	v.upgradeFixture = v.upgradeFixture.submit(request)
	return v
}

func (v pullFixture) merging() pullFixture { v.letMerge(); return v }

// opened requests and approves an upgrade, and waits for its first pull request.
func (v pullFixture) opened() pullFixture {
	v.t.Helper()
	v = v.submit(fleet.Request{})
	v.decide(fleet.Approve)
	v.awaitPull(1, fleet.StageOpen)
	return v
}

// awaitPull waits until Slipway shows the pull request of that number at a stage.
func (v upgradeFixture) awaitPull(number int64, stage fleet.PullStage) (found fleet.PullRequest) {
	v.t.Helper()
	v.awaitThat(fmt.Sprintf("pull request %d to be %s", number, stage), func(u fleet.Upgrade) bool {
		for _, p := range u.Progress {
			for i, pr := range p.PullRequests {
				if found = pr; pr.Number == number && p.PullStage(i) == stage {
					return true
				}
			}
		}
		return false
	})
	return found
}

// awaitSaying waits for a state and a status together, through any other state.
func (v upgradeFixture) awaitSaying(state fleet.UpgradeState, words string) fleet.Upgrade {
	v.t.Helper()
	return v.awaitThat(fmt.Sprintf("the upgrade to be %s and say %q", state, words), func(u fleet.Upgrade) bool { return u.State == state && strings.Contains(u.Status, words) })
}

func (v upgradeFixture) awaitThat(what string, holds func(fleet.Upgrade) bool) (u fleet.Upgrade) {
	v.t.Helper()
	defer func() {
		if v.t.Failed() {
			v.t.Logf("the upgrade is %s: %s", u.State, u.Status)
		}
	}()
	v.await(what, func() bool { u = v.upgrade(); return holds(u) })
	return u
}

func (w *fixture) advanceClock(by time.Duration) { w.skew.Add(int64(by)) }

// awaitRounds waits until the runner has judged the step several times more, which is enough for any write that was due.
func (v upgradeFixture) awaitRounds() (u fleet.Upgrade) {
	v.t.Helper()
	for range 4 {
		since := v.Now()
		u = v.awaitThat("another observation", func(u fleet.Upgrade) bool { return u.ObservedAt.After(since) })
	}
	return u
}

// mergeEach plays a person who merges each pull request that Slipway asks for, until the upgrade has succeeded.
func (v pullFixture) mergeEach() {
	v.t.Helper()
	merged := map[int64]bool{}
	v.awaitUpgrade("the upgrade to succeed", func(u fleet.Upgrade) bool {
		if pr := u.Progress[u.Current()].PullRequest(); u.AwaitsCommit() && pr != nil && pr.State == fleet.PullOpen && !merged[pr.Number] {
			merged[pr.Number] = true
			testkit.Check(v.forge.Merge(pr.Number))
		}
		return u.State == fleet.Succeeded
	})
}

// skipForgeLag spares each open pull request the wait for checks that may yet report.
func (w *fixture) skipForgeLag(u fleet.Upgrade) {
	if pr := u.Progress[u.Current()].PullRequest(); pr != nil && pr.State == fleet.PullOpen && w.Now().Sub(pr.OpenedAt) < 30*time.Second {
		w.advanceClock(30 * time.Second)
	}
}

func (v pullFixture) replace(file, old, text string) {
	v.t.Helper()
	requireWords(v.t, v.forge.File(file), old)
	v.forge.Commit("Edit by hand", forgesim.Files{file: strings.Replace(v.forge.File(file), old, text, 1)})
}

func (v pullFixture) requirePulls(want ...string) {
	v.t.Helper()
	requireEqual(v.t, "the pull requests", strings.Join(pullStates(v.forge), " "), strings.Join(want, " "))
}

func pullStates(forge *forgesim.Forge) []string {
	return display.Strings(forge.Pulls(), func(p forgesim.Pull) string { return string(p.State) })
}

func (v upgradeFixture) stepsWithPulls() (titles []string) {
	for _, step := range v.upgrade().Plan.Steps {
		if step.PullRequest != nil {
			titles = append(titles, step.Title)
		}
	}
	return titles
}
