package fleet

import "time"

// passLifetime is how long a pass can release a write. It leaves time for the slowest check, and for reading the cluster again.
const passLifetime = 90 * time.Second

// maxSharedAge is how old a result that was taken for another cluster may be, so that it is not about to expire.
const maxSharedAge = 15 * time.Second

// HeldByCheck reports whether a team's check holds the upgrade's next write.
func (u *Upgrade) HeldByCheck() bool { return len(u.Checks.Issues) > 0 && !u.State.Final() }

// DueChecks returns the checks that must run before the next write is judged again.
func (u *Upgrade) DueChecks(now time.Time) []CheckCall {
	lifetime := func(TeamCheck) time.Duration { return passLifetime }
	if u.HeldByCheck() {
		lifetime = func(c TeamCheck) time.Duration { return min(c.Interval, passLifetime) }
	}
	calls := u.Checks.due(u.Constraints.Checks, lifetime, u.Checks.Since, now)
	for i := range calls {
		calls[i].NotBefore = latest(calls[i].NotBefore, now.Add(-maxSharedAge))
	}
	return about(calls, u.ClusterName, u.Scheduling.Labels, u.Constraints.Labels)
}

// RecordChecks records the results that DueChecks asked for. The next Advance judges them, so that a hold and its status come together.
func (u *Upgrade) RecordChecks(results []CheckResult) {
	if u.NeedsReconcile() {
		u.Checks.keep(u.Constraints.Checks, results)
	}
}

// atChecks reports whether the team's checks decide the step now. They come after preflight, which can be slow, so that a pass is fresh.
// Once they hold a write, they go on until they pass, whatever else has come to delay it.
func (u *Upgrade) atChecks(seen Observation, now time.Time) bool {
	p := u.Progress[u.Current()]
	asked := p.Write == WriteAsked && p.PullRequest() == nil // the merge of a pull request is a write of its own
	if seen.Verdict != NotStarted || u.State == Paused || p.Write == WriteAccepted || asked || u.InEtcdHandOff() {
		return false
	}
	return u.HeldByCheck() || u.approved(now) && u.Delay(now).Why == "" && u.preflightPassed(now)
}

// holdForChecks turns an observation of a step that is ready into one that waits for the team's checks.
// An upgrade that has written nothing gives up its slot, or a dead Prometheus would hold up the clusters that it does not check.
func (u *Upgrade) holdForChecks(seen Observation) Observation {
	if !u.Written() {
		u.StartedAt = time.Time{}
	}
	seen.Verdict, seen.Issues, seen.Failing = Waiting, u.Checks.Issues, u.Checks.Failure.PastGrace
	seen.Summary = "Waiting to write to " + u.Plan.Steps[u.Current()].Object.String() + ", since " + u.Checks.Failure.Message
	return seen
}
