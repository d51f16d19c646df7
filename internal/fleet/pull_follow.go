package fleet

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// closePatience is how long Slipway tries to close a pull request whose step has ended.
const closePatience = day

// slowestPoll is how many times slower a pull request is read once nothing has happened to it for long.
const slowestPoll = 12

// PullID addresses one of an upgrade's pull requests.
type PullID struct{ Step, Attempt int }

// Pull returns one of the upgrade's pull requests.
func (u *Upgrade) Pull(id PullID) *PullRequest { return &u.Progress[id.Step].PullRequests[id.Attempt] }

// FollowedPulls returns the pull requests that may yet change, in whatever state the upgrade is. A person can merge one at any time.
func (u *Upgrade) FollowedPulls() (followed []PullID) {
	for i, p := range u.Progress {
		for j, pr := range p.PullRequests {
			if pr.unsettled() || pr.State == PullClosed && p.State == StepRunning && !pr.Replaced { // it may be reopened
				followed = append(followed, PullID{i, j})
			}
		}
	}
	return followed
}

// ReadDue reports whether it is time to ask the forge. The interval grows from every, so that a long review spares the rate limit.
func (pr PullRequest) ReadDue(every time.Duration, now time.Time) bool {
	if pr.Commit == "" && pr.CloseBecause == "" { // it is opened only once its commit is stored
		return false
	}
	return now.Sub(pr.CalledAt).Abs() >= min(max(now.Sub(pr.ChangedAt)/10, every), slowestPoll*every)
}

// RecordPull records what the forge said of a pull request, or why it could not be asked.
func (u *Upgrade) RecordPull(id PullID, status PullStatus, err error, now time.Time) {
	pr := u.Pull(id)
	if pr.CalledAt = now; err != nil {
		u.recordPullFailure(id, err, now)
		return
	}
	before := *pr
	if pr.ReadAt, pr.Refused, pr.Retried = now, false, false; status.State == PullOpening {
		if before.Retried { // its branch may be what was refused
			pr.Commit, pr.Problem = "", ""
		}
		return // the forge does not have it, and any problem with opening it still stands
	}
	pr.PullStatus, pr.Problem = status, ""
	if before.Retried && (pr.State == PullClosed || pr.Conflict) {
		pr.Replaced = true
		pr.close("a fresh edit replaces it", now)
	}
	if reflect.DeepEqual(before.PullStatus, status) {
		return
	}
	pr.ChangedAt, pr.MergeProblem = now, ""
	if p := &u.Progress[id.Step]; before.State == PullOpening && (pr.Number > 0 || pr.State == PullUnneeded) {
		p.Write, p.AskedAt, pr.OpenedAt = WriteAsked, now, now
	}
	u.logPull(before, *pr, now)
	switch {
	case u.State.Final() || id.Step != u.Current() || pr.State == before.State:
	case pr.State == PullMerged && !u.NeedsReconcile() && u.State != Paused: // the roll starts regardless, so it must be followed
		u.Scheduling.OpensAt = time.Time{}
		u.run(now)
	case u.NeedsReconcile() && pr.State != PullClosed:
		u.markProgress(now)
	}
}

func (u *Upgrade) recordPullFailure(id PullID, err error, now time.Time) {
	pr := u.Pull(id)
	told := pr.Refused
	pr.Problem, pr.Refused = fault.MessageOf(err), fault.CodeOf(err) == fault.Refused
	if pr.CloseBecause == "" {
		return
	}
	// A step that still runs waits for the closing, so that it never has two open.
	pr.Abandoned = u.Progress[id.Step].State != StepRunning && now.Sub(pr.ChangedAt) >= closePatience
	if pr.Commit != "" && (pr.Abandoned || pr.Refused && !told) { // without a commit, none was opened
		u.logAbout(*pr, now, "upgrade.needs-attention", fmt.Sprintf("Slipway cannot close %s, so close it yourself: %s", pr, pr.Problem))
	}
}

// logPull records what has happened to a pull request between two reads.
func (u *Upgrade) logPull(before, pr PullRequest, now time.Time) {
	name, repository, tool := pr.String(), u.Plan.Repository, u.Plan.Steps[u.Current()].Tool
	if before.State == PullOpening && pr.Number > 0 && pr.CloseBecause == "" {
		next := "Review and merge it"
		if u.mergesItself() {
			next = "Slipway merges it once its checks and protections allow"
		}
		u.logAbout(pr, now, "upgrade.pull-open", fmt.Sprintf("Opened %s in %s, for the step “%s”. %s", name, repository.Name, u.Plan.Steps[u.Current()].Title, next))
	}
	merged := "Someone merged " + name
	if pr.MergedBy != "" {
		merged = pr.MergedBy + " merged " + name
	}
	switch {
	case pr.State == PullOpen && pr.Checks == ChecksFailing && before.Checks != ChecksFailing && pr.CloseBecause == "":
		u.logAbout(pr, now, "upgrade.pull-failing", "The checks of "+name+" fail"+pr.failingNames())
	case pr.State == before.State:
	case pr.State == PullUnneeded:
		u.log(now, System, "", fmt.Sprintf("The branch %s of %s has the change already, so it needs no pull request", repository.Branch, repository.Name))
	case pr.State == PullMerged && u.State.Final() && u.State != Succeeded:
		u.logAbout(pr, now, "upgrade.needs-attention", merged+" before Slipway could close it. The change takes effect, and no upgrade follows it: request one to finish")
	case pr.State == PullMerged && (pr.Verdict == Done || pr.CloseBecause != ""):
		u.logAbout(pr, now, "upgrade.pull-merged", merged)
	case pr.State == PullMerged && tool.GitOps():
		u.logAbout(pr, now, "upgrade.pull-merged", fmt.Sprintf("%s. Waiting for %s to apply it", merged, tool))
	case pr.State == PullMerged:
		u.logAbout(pr, now, "upgrade.pull-merged", fmt.Sprintf("%s. Waiting for it to be applied with %s", merged, tool))
	case pr.State == PullClosed && pr.Number > 0:
		u.logAbout(pr, now, "upgrade.pull-closed", fmt.Sprintf("%s is closed: %s", display.Capitalize(name), cmp.Or(pr.CloseBecause, "someone closed it without a merge")))
	case before.State == PullClosed:
		u.log(now, System, "", "Someone reopened "+name)
	}
}

func (u *Upgrade) logAbout(pr PullRequest, now time.Time, action, message string) {
	u.log(now, System, action, message)
	u.Events[len(u.Events)-1].PullRequest = pr.URL
}

// closePulls has Slipway close the step's pull requests that may be open.
func (p *Progress) closePulls(because string, now time.Time) {
	p.AwaitsTool = false
	for i := range p.PullRequests {
		p.PullRequests[i].close(because, now)
	}
}

func (pr *PullRequest) close(because string, now time.Time) {
	if pr.unsettled() && pr.CloseBecause == "" {
		pr.CloseBecause, pr.ChangedAt, pr.CalledAt, pr.Refused = because, now, time.Time{}, false
	}
}
