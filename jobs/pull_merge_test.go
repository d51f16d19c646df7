package jobs_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/fleet"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/testkit"
)

func TestWithMergeSlipwayTakesAClusterUpAloneAndLeavesNoBranch(t *testing.T) {
	for _, kind := range []fleet.Forge{fleet.GitHub, fleet.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			v := newFixture(t, polls).underFlux(kind, "v1beta2", pinsImage).merging().submit(withImage("ami-" + newVersion))
			v.decide(fleet.Approve)
			v.awaitUpgrade("success", func(u fleet.Upgrade) bool { v.skipForgeLag(u); return u.State == fleet.Succeeded })
			v.requirePulls("merged", "merged", "merged")
			v.requireRolls("control-plane", "a", "b")
			requireEqual(t, "the branches", v.forge.Branches(), []string{"main"})
		})
	}
}

func TestSlipwayMergesOnlyIfThePlanAndTheConfigBothSaySo(t *testing.T) {
	for name, planned := range map[string]bool{"only the plan": true, "only the config": false} {
		t.Run(name, func(t *testing.T) {
			v := newFixture(t, polls).onGitHub()
			v.changeRepository(func(r *fleet.Repository) { r.Merge = planned })
			v = v.opened()
			v.changeRepository(func(r *fleet.Repository) { r.Merge = !planned })
			v.advanceClock(time.Minute)
			requireWords(t, v.awaitRounds().Status, "Waiting for you to merge pull request #1")
			v.requirePulls("open")
		})
	}
}

func TestChecksGetTimeToReportBeforeAMerge(t *testing.T) {
	v := newFixture(t, polls).onGitHub().merging().opened()
	v.awaitThat("the forge to allow a merge", func(u fleet.Upgrade) bool { return u.Progress[0].PullRequest().Blocked == "" })
	v.awaitRounds()
	v.advanceClock(30 * time.Second)
	if pr := v.awaitPull(1, fleet.StageMerged); pr.MergeTriedAt.Sub(pr.OpenedAt) < 30*time.Second {
		t.Errorf("it was opened at %s, and merged at %s", pr.OpenedAt, pr.MergeTriedAt)
	}
}

func freeze(v pullFixture) {
	v.reload(func(r *fleet.Rules) {
		r.Calendar.Freezes = []fleet.Freeze{{Name: "sale", Until: v.Now().Add(time.Hour)}}
	})
}

func thaw(v pullFixture) { v.reload(func(r *fleet.Rules) { r.Calendar.Freezes = nil }) }

// hold is something that must keep Slipway from a write, and what ends it.
type hold struct {
	begin, end func(pullFixture)
	state      fleet.UpgradeState
	words      string
}

// gates hold both the opening of a pull request and its merge.
func gates(m *monitor) map[string]hold {
	return map[string]hold{
		"a freeze": {freeze, thaw, fleet.Scheduled, "sale"},
		"a pause":  {func(v pullFixture) { v.decide(fleet.Pause) }, func(v pullFixture) { v.decide(fleet.Resume) }, fleet.Paused, "Paused"},
		"the global pause": {
			func(v pullFixture) { testkit.Must(v.upgrades.PauseAll(v.ctx(), operator, "an incident")) },
			func(v pullFixture) { testkit.Check(v.upgrades.ResumeAll(v.ctx(), admin)) }, fleet.Scheduled, "an incident",
		},
		"an approval that has expired": {func(v pullFixture) { v.advanceClock(25 * time.Hour) }, func(v pullFixture) { v.decide(fleet.Approve) }, fleet.AwaitingApproval, "no longer valid"},
		"a team's check":               {func(pullFixture) { m.fire("prod", "Down") }, func(pullFixture) { m.fire("prod") }, fleet.NeedsAttention, "the check alerts fails"},
	}
}

func TestEachGateHoldsAMerge(t *testing.T) {
	for name := range gates(nil) {
		t.Run(name, func(t *testing.T) {
			m := newMonitor()
			gate := gates(m)[name]
			v := newFixture(t, polls, m.watches).onGitHub().merging()
			v.forge.Protect("main", forgesim.Protection{Approval: true})
			v = v.opened()
			gate.begin(v)
			v.forge.Approve(1)
			v.advanceClock(time.Minute)
			requireEqual(t, "a warning not to merge", new(v.awaitSaying(gate.state, gate.words)).HoldsMerge(), true)
			v.awaitThat("the approval", func(u fleet.Upgrade) bool { return u.Progress[0].PullRequest().Blocked == "" })
			v.requirePulls("open")
			gate.end(v)
			v.awaitPull(1, fleet.StageMerged)
		})
	}
}

// The second group's pull request is in a phase that has begun, which a direct write could finish outside its window.
func TestEachGateHoldsTheNextPullRequest(t *testing.T) {
	for name := range gates(nil) {
		t.Run(name, func(t *testing.T) {
			m := newMonitor()
			gate := gates(m)[name]
			v := newFixture(t, polls, m.watches).onGitHub().opened()
			testkit.Check(v.forge.Merge(1))
			v.awaitPull(2, fleet.StageOpen)
			gate.begin(v)
			testkit.Check(v.forge.Merge(2))
			v.awaitThat("the last group's turn", func(u fleet.Upgrade) bool {
				return u.Current() == 3 && u.State == gate.state && strings.Contains(u.Status, gate.words)
			})
			v.requirePulls("merged", "merged")
			gate.end(v)
			v.awaitPull(3, fleet.StageOpen)
		})
	}
}

func TestWhatTheForgeOrFluxHasAgainstAMergeHoldsIt(t *testing.T) {
	check := func(state fleet.ChecksState) func(pullFixture) {
		return func(v pullFixture) { v.forge.SetCheck(1, "lint", state) }
	}
	for _, kind := range []fleet.Forge{fleet.GitHub, fleet.GitLab} {
		for name, c := range map[string]hold{
			"a pending check": {begin: check(fleet.ChecksPending), end: check(fleet.ChecksPassed), words: "Waiting for the checks"},
			"a failing check": {begin: check(fleet.ChecksFailing), end: check(fleet.ChecksPassed), words: "whose checks fail"},
			"a protection that the token could bypass": {
				begin: func(v pullFixture) {
					v.forge.Configure(func(s *forgesim.Settings) { s.Role = forgesim.Admin })
					v.forge.Protect("main", forgesim.Protection{Approval: true})
				},
				end: func(v pullFixture) { v.forge.Approve(1) }, words: "Waiting to merge pull request #1",
			},
			"a suspended Flux": {begin: func(v pullFixture) { v.flux.Suspend(true) }, end: func(v pullFixture) { v.flux.Suspend(false) }, words: "suspended"},
			"someone else's commit": {
				begin: func(v pullFixture) {
					v.forge.Push(v.forge.Pulls()[0].Branch, "More", forgesim.Files{"more.txt": "more"})
				},
				end: func(v pullFixture) { testkit.Check(v.forge.Merge(1)) }, words: "merges only what was approved",
			},
			"another base": {
				begin: func(v pullFixture) {
					v.forge.Push("other", "Branch", forgesim.Files{"a": "a"})
					v.forge.Retarget(1, "other")
				},
				end: func(v pullFixture) { v.forge.Retarget(1, "main") }, words: "merges only what was approved",
			},
		} {
			t.Run(string(kind)+" "+name, func(t *testing.T) {
				v := newFixture(t, polls).underFlux(kind, "v1beta2").merging().opened()
				v.decide(fleet.Pause)
				c.begin(v)
				v.advanceClock(time.Minute)
				v.decide(fleet.Resume)
				v.awaitRounds()
				v.awaitSaying(fleet.Running, c.words)
				v.requirePulls("open")
				c.end(v)
				v.awaitPull(1, fleet.StageMerged)
			})
		}
	}
}

func TestACheckThatFailsBetweenTwoPollsHoldsTheMerge(t *testing.T) {
	v := newFixture(t, polls, func(w *fixture) { w.options.Upgrades.PollEvery = time.Hour }).onGitHub().merging()
	var asked atomic.Bool
	v.forge.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		asked.CompareAndSwap(false, r.Method == http.MethodPut)
		serve(w)
	})
	v = v.opened()
	v.decide(fleet.Pause)
	v.awaitMergeable()
	v.forge.SetCheck(1, "lint", fleet.ChecksFailing)
	v.decide(fleet.Resume)
	v.awaitPull(1, fleet.StageChecksFailing)
	requireEqual(t, "a call to merge", asked.Load(), false)
}

func TestPreflightRunsAgainBeforeTheFirstMerge(t *testing.T) {
	v := newFixture(t, polls).onGitHub().merging().opened()
	v.decide(fleet.Pause)
	v.cluster.AddBudget("shop", "web", 1, 1)
	v.advanceClock(time.Minute)
	v.decide(fleet.Resume)
	v.awaitSaying(fleet.NeedsAttention, "Preflight blocks this upgrade")
	v.requirePulls("open")
}

func TestAMergeThatIsRefusedIsExplainedAndTriedAgainLater(t *testing.T) {
	v := newFixture(t, polls).onGitHub().merging()
	var tries atomic.Int32
	v.forge.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		if r.Method == http.MethodPut && tries.Add(1) == 1 {
			http.Error(w, `{"message": "Repository rule violations found"}`, http.StatusMethodNotAllowed)
			return
		}
		serve(w)
	})
	v = v.opened()
	v.advanceClock(time.Minute)
	requireEqual(t, "a person is wanted", new(v.awaitSaying(fleet.Running, "rule violations")).AwaitsCommit(), true)
	v.awaitRounds()
	requireEqual(t, "the tries", tries.Load(), 1)
	v.advanceClock(11 * time.Minute)
	v.awaitPull(1, fleet.StageMerged)
}

func TestAGateThatClosesAgainHoldsTheMerge(t *testing.T) {
	v := newFixture(t, polls).onGitHub().merging()
	v.forge.Protect("main", forgesim.Protection{Approval: true})
	v = v.opened()
	v.forge.Approve(1)
	v.advanceClock(time.Minute)
	v.awaitPull(2, fleet.StageOpen)
	v.forge.SetCheck(2, "ci", fleet.ChecksPending)

	v.cluster.Freeze(true)
	v.set("KubeadmControlPlane", "prod-cp", "spec.machineTemplate.metadata.labels.team", "shop")
	requireEqual(t, "the warning not to merge", new(v.awaitSaying(fleet.Running, "Waiting for the control plane to settle")).HoldsMerge(), true)
	v.forge.Approve(2)
	v.forge.SetCheck(2, "ci", fleet.ChecksPassed)
	v.advanceClock(time.Minute)
	v.awaitThat("the approval and the check", func(u fleet.Upgrade) bool {
		pr := u.Progress[u.Current()].PullRequest()
		return pr.Blocked == "" && pr.Checks == fleet.ChecksPassed
	})
	v.awaitRounds()
	v.requirePulls("merged", "open")

	v.cluster.Freeze(false)
	v.awaitPull(2, fleet.StageMerged)
}

// With polls far apart, the only read that the forge gets is the one just before the merge.
func TestAPauseOrAFreezeDuringTheLastReadHoldsTheMerge(t *testing.T) {
	for _, name := range []string{"a pause", "a freeze"} {
		t.Run(name, func(t *testing.T) {
			gate := gates(nil)[name]
			v := newFixture(t, polls, func(w *fixture) { w.options.Upgrades.PollEvery = time.Hour }).onGitHub().merging().opened()
			v.decide(fleet.Pause)
			v.awaitMergeable()
			var once sync.Once
			v.forge.Intercept(func(w http.ResponseWriter, _ *http.Request, serve func(http.ResponseWriter)) {
				once.Do(func() { gate.begin(v) })
				serve(w)
			})
			since := v.Now()
			v.decide(fleet.Resume)
			v.awaitThat("the read", func(u fleet.Upgrade) bool { return u.Progress[0].PullRequest().ReadAt.After(since) })
			requireEqual(t, "the intent to merge", v.upgrade().Progress[0].PullRequest().Merging, false)
			v.awaitSaying(gate.state, gate.words)
			gate.end(v)
			v.awaitPull(1, fleet.StageMerged)
		})
	}
}

// awaitMergeable moves the clock on by an hour, until a poll finds that the forge allows the first merge.
func (v pullFixture) awaitMergeable() {
	v.t.Helper()
	for mergeable := false; !mergeable; {
		v.advanceClock(time.Hour)
		since := v.Now().Add(-time.Minute)
		u := v.awaitThat("a poll", func(u fleet.Upgrade) bool { return u.Progress[0].PullRequest().ReadAt.After(since) })
		mergeable = u.Progress[0].PullRequest().Blocked == ""
	}
}
