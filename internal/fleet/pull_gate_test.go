package fleet

import (
	"testing"
	"time"
)

// mergeable returns a running upgrade whose open pull request nothing holds.
func mergeable(now time.Time) (*Upgrade, *PullRequest) {
	status := PullStatus{Number: 1, State: PullOpen, Base: "main", Head: "abc", Checks: ChecksPassed}
	u := &Upgrade{
		State: Running, StartedAt: now, Constraints: Constraints{Repository: fleetRepository},
		Plan:     Plan{Repository: fleetRepository, Steps: []Step{{Tool: Flux, PullRequest: &PullRequestPlan{}}}},
		Progress: []Progress{{State: StepRunning, PullRequests: []PullRequest{{PullStatus: status, Commit: "abc", OpenedAt: now.Add(-time.Hour)}}}},
	}
	return u, u.Progress[0].PullRequest()
}

func TestTheLastReadBeforeAMergeDecidesIt(t *testing.T) {
	now := time.Now()
	if u, _ := mergeable(now); !u.IntendMerge(0, now) {
		t.Fatal("Slipway does not merge one that nothing holds")
	}
	for name, spoil := range map[string]func(*Upgrade, *PullRequest){
		"a check has begun":                     func(_ *Upgrade, pr *PullRequest) { pr.Checks = ChecksPending },
		"the read has failed":                   func(_ *Upgrade, pr *PullRequest) { pr.Problem = "the forge is down" },
		"another entry now selects the cluster": func(u *Upgrade, _ *PullRequest) { u.Constraints.Repository.Branch = "staging" },
	} {
		u, pr := mergeable(now)
		if spoil(u, pr); u.IntendMerge(0, now) || pr.Merging {
			t.Errorf("Slipway merges though %s", name)
		}
	}
}

func TestAReplacementWaitsUntilTheFirstIsClosed(t *testing.T) {
	now := time.Now()
	for state, want := range map[PullState]Verdict{PullOpen: Waiting, PullClosed: NotStarted} {
		u, pr := mergeable(now)
		pr.State, pr.Replaced = state, true
		if seen, _ := u.judgePull(Observation{Verdict: NotStarted}, now); seen.Verdict != want {
			t.Errorf("while the first is %s, the verdict is %v, want %v", state, seen.Verdict, want)
		}
	}
}
