package fleet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// forgeLag is how long a forge may take to start its checks, or to find out whether a pull request conflicts.
const forgeLag = 30 * time.Second

// maxMergePause is the longest wait before a merge that failed is tried again.
const maxMergePause = 10 * time.Minute

// rereadPull reports whether the step's open pull request must be read before an observation is judged.
// A new verdict usually means that someone has merged it.
func (u *Upgrade) rereadPull(seen Observation) bool {
	pr := u.Progress[u.Current()].PullRequest()
	if pr == nil || pr.Verdict == seen.Verdict {
		return false
	}
	if pr.Verdict = seen.Verdict; pr.State != PullOpen {
		return false
	}
	pr.CalledAt = time.Time{}
	return true
}

// judgePull combines what the cluster shows with the step's pull request. The verdict NotStarted then means that Slipway
// is to write to the forge or, if ask is set, that a person is to do what it says.
func (u *Upgrade) judgePull(seen Observation, now time.Time) (_ Observation, ask string) {
	step, p := u.Plan.Steps[u.Current()], &u.Progress[u.Current()]
	if seen.Sync.Problem != "" {
		seen.Diagnoses = slices.Insert(seen.Diagnoses, 0, Diagnosis{Cause: CauseSync, Summary: seen.Sync.Problem, Command: seen.Sync.Command, OnManagement: true, Alarm: true})
	}
	pr := p.PullRequest()
	p.AwaitsTool = pr != nil && pr.inRepository() && !pr.Replaced && seen.Verdict == NotStarted
	switch {
	case pr == nil:
		return seen, ""
	case seen.Verdict == Done && (pr.State == PullOpen || !step.Tool.GitOps() && !pr.inRepository() && p.PullRequests[0].Number > 0):
		// Terraform is often applied before the merge. The next pull request would then start from a branch that undoes this one.
		seen.Verdict = NotStarted
	case seen.Verdict != NotStarted:
		return seen, ""
	}

	var wait pullWait
	switch {
	case p.AwaitsTool:
		wait = u.awaitTool(step, *pr, seen)
	case pr.Problem != "" && (pr.State != PullOpening || pr.Retried):
		wait = pullWait{why: fmt.Sprintf("Waiting until %s can be read again: %s", pr, pr.Problem), failing: pr.Refused}
	case pr.Retried, pr.Replaced && pr.unsettled():
		wait = pullWait{why: "Waiting to replace " + pr.String()}
	case pr.Replaced, pr.State == PullOpening:
	case pr.State == PullClosed:
		wait = pullWait{why: display.Capitalize(pr.String()) + " was closed without a merge: reopen it, retry to open another, or cancel", failing: true}
	default:
		wait = u.awaitMerge(*pr, seen.Sync, now)
	}
	if wait.why == "" || wait.person {
		return seen, wait.why
	}
	seen.Verdict, seen.Summary, seen.Failing = Waiting, wait.why, wait.failing
	return seen, ""
}

// pullWait is what a pull request waits for. The zero value means that Slipway's next write is due.
type pullWait struct {
	why     string // a sentence
	person  bool   // it can take days, so it brings reminders and is no stall
	failing bool   // it needs attention at once
}

// awaitTool says what a change that is in the repository waits for.
func (u *Upgrade) awaitTool(step Step, pr PullRequest, seen Observation) pullWait {
	state := pr.String() + " is merged"
	if pr.State == PullUnneeded {
		state = "the branch " + u.Plan.Repository.Branch + " has it already"
	} else if pr.Base != u.Plan.Repository.Branch {
		return pullWait{why: fmt.Sprintf("%s was merged into %s instead of %s: retry to open another", display.Capitalize(pr.String()), pr.Base, u.Plan.Repository.Branch), failing: true}
	}
	if seen.MissingField != "" {
		state += ", and the cluster still lacks " + seen.MissingField
	}
	if !step.Tool.GitOps() {
		return pullWait{why: fmt.Sprintf("Waiting for you to apply the change to %s with %s: %s", step.Object, step.Tool, state), person: true}
	}
	wait := pullWait{why: fmt.Sprintf("Waiting for %s to apply the change to %s: %s", step.Tool, step.Object, state)}
	if sync := seen.Sync; sync.Problem != "" { // a failure with another revision may be one that this merge mends
		wait.why, wait.failing = wait.why+". "+sync.Problem, sync.Suspended || pr.MergeCommit != "" && strings.Contains(sync.Revision, pr.MergeCommit)
	}
	return wait
}

// awaitMerge says why Slipway does not merge an open pull request now.
func (u *Upgrade) awaitMerge(pr PullRequest, sync Sync, now time.Time) pullWait {
	ask := func(format string, args ...any) pullWait {
		if pr.Verdict == Done {
			format += ". The cluster has the change already, so close it if the repository has too"
		}
		return pullWait{why: fmt.Sprintf(format, args...), person: true}
	}
	switch {
	case pr.Conflict && now.Sub(pr.ChangedAt).Abs() < forgeLag:
		return pullWait{why: fmt.Sprintf("Waiting to see whether %s conflicts with %s", pr, pr.Base)}
	case pr.Conflict:
		return pullWait{why: fmt.Sprintf("%s conflicts with %s: retry to have it replaced by a fresh edit, or resolve the conflict there", display.Capitalize(pr.String()), pr.Base), failing: true}
	case pr.Checks == ChecksFailing:
		return ask("Waiting for you to mend %s, whose checks fail%s", pr, pr.failingNames())
	case !u.mergesItself():
		return ask("Waiting for you to merge %s", pr)
	case pr.Head != pr.Commit || pr.Base != u.Plan.Repository.Branch:
		return ask("Waiting for you to merge %s: someone has changed it, and Slipway merges only what was approved", pr)
	case pr.Checks == ChecksPending, now.Sub(pr.OpenedAt).Abs() < forgeLag:
		return pullWait{why: fmt.Sprintf("Waiting for the checks of %s, before merging it", pr)}
	case pr.Blocked != "":
		return ask("Waiting to merge %s: %s", pr, pr.Blocked)
	case sync.Suspended: // the roll would start whenever someone resumes it, past every gate
		return ask("Waiting to merge %s: %s", pr, sync.Problem)
	case pr.MergeProblem != "" && now.Sub(pr.MergeTriedAt).Abs() < min(pr.MergeTriedAt.Sub(pr.ChangedAt).Abs(), maxMergePause)+forgeLag:
		return ask("Waiting to merge %s: %s", pr, pr.MergeProblem)
	}
	return pullWait{}
}

// mergesItself reports whether both the approved plan and the present config have Slipway merge.
func (u *Upgrade) mergesItself() bool {
	return u.Plan.Repository.Merge && u.Constraints.Repository.Merge && u.Constraints.Repository.sameBranch(u.Plan.Repository)
}

// HoldsMerge reports whether the current step has an open pull request that a gate, a window, a pause or an approval holds back.
func (u *Upgrade) HoldsMerge() bool {
	pr := u.Progress[u.Current()].PullRequest()
	return pr != nil && pr.State == PullOpen && pr.Verdict != Done && (pr.Verdict != NotStarted || !u.NeedsReconcile() || u.State == Paused || u.HeldByCheck())
}

// askOfPull asks a person to act on the step's pull request, or on its merged change.
func (u *Upgrade) askOfPull(ask string) {
	u.Status, u.Progress[u.Current()].AwaitsCommit = ask, true
}

// intendPull stores the intent to open the step's pull request, unless it is open and to be merged.
func (u *Upgrade) intendPull(now time.Time) Next {
	u.startStep(now)
	i, repository := u.Current(), u.Plan.Repository
	p := &u.Progress[i]
	switch pr := p.PullRequest(); {
	case !u.Constraints.Repository.sameBranch(repository):
		u.needAttention(fmt.Sprintf("The config no longer gives this cluster the branch %s of %s: put that back and retry, or cancel and request the upgrade again", repository.Branch, repository.URL), now)
		return Wait
	case pr == nil || pr.Replaced:
		branch := u.branchName(i, len(p.PullRequests))
		p.Write, p.PullRequests = WriteIntended, append(p.PullRequests, PullRequest{PullStatus: PullStatus{State: PullOpening}, Branch: branch, Verdict: NotStarted, ChangedAt: now})
		u.log(now, System, "upgrade.pull-request", fmt.Sprintf("Opening a pull request in %s from the branch %s, for %s", repository.Name, branch, u.Plan.Steps[i].describeWrite()))
	case pr.State == PullOpen:
		u.Status = "Merging " + pr.String()
		return Write
	}
	u.Status = u.openingStatus(*p.PullRequest())
	return Write
}

func (u *Upgrade) openingStatus(pr PullRequest) string {
	if pr.Problem != "" {
		return fmt.Sprintf("Waiting to open a pull request in %s: %s", u.Plan.Repository.Name, pr.Problem)
	}
	return "Opening a pull request in " + u.Plan.Repository.Name
}

var notInBranch = regexp.MustCompile(`[^a-z0-9]+`)

// branchName is the same after a crash, so that the pull request can be found again. No other upgrade, step or attempt has it.
func (u *Upgrade) branchName(step, attempt int) string {
	name := fmt.Sprintf("%.60s-%.20s-%.10s-%d", u.ClusterName, u.Plan.To, u.ID, step+1)
	if attempt > 0 {
		name += fmt.Sprint("-", attempt+1)
	}
	return "slipway/" + strings.Trim(notInBranch.ReplaceAllString(strings.ToLower(name), "-"), "-")
}

// RecordPush records the commit that the pull request is to have. An empty one means that the repository has the change already.
func (u *Upgrade) RecordPush(step int, commit string, err error, now time.Time) {
	if err != nil || commit == "" {
		u.RecordOpening(step, PullStatus{State: PullUnneeded}, err, now)
		return
	}
	pr := u.Progress[step].PullRequest()
	pr.Commit, pr.Problem = commit, ""
}

// RecordOpening records the answer to opening the step's pull request.
func (u *Upgrade) RecordOpening(step int, status PullStatus, err error, now time.Time) {
	p := &u.Progress[step]
	pr := p.PullRequest()
	if err == nil {
		u.RecordPull(PullID{step, len(p.PullRequests) - 1}, status, nil, now)
		return
	}
	pr.Problem, pr.CalledAt = fault.MessageOf(err), time.Time{}
	switch {
	case !u.NeedsReconcile():
	case fault.CodeOf(err) == fault.Refused:
		u.needAttention("Slipway cannot open the pull request: "+pr.Problem, now)
	case u.State != Paused:
		u.Status = u.openingStatus(*pr)
	}
}

// IntendMerge reports whether the step's pull request, just read, may still be merged. If so, it records the intent.
func (u *Upgrade) IntendMerge(step int, now time.Time) bool {
	pr := u.Progress[step].PullRequest()
	if u.State != Running || pr.State != PullOpen || pr.Problem != "" || u.Delay(now).Why != "" || u.awaitMerge(*pr, Sync{}, now) != (pullWait{}) {
		return false
	}
	if !pr.Merging {
		pr.Merging = true
		u.log(now, System, "upgrade.pull-merge", "Merging "+pr.String())
	}
	return true
}

// RecordMerge records the answer to a merge. Only a read of the pull request shows that it is merged, so that is due at once.
func (u *Upgrade) RecordMerge(step int, err error, now time.Time) {
	pr := u.Progress[step].PullRequest()
	pr.MergeTriedAt, pr.CalledAt, pr.MergeProblem = now, time.Time{}, "the forge has accepted the merge, and has yet to make it"
	if err != nil {
		pr.MergeProblem = fault.MessageOf(err)
	}
}

// retryPull has the current step's pull request replaced, if a person's retry can mean that.
func (u *Upgrade) retryPull() {
	p := &u.Progress[u.Current()]
	switch pr := p.PullRequest(); {
	case pr == nil, pr.Replaced:
	case p.AwaitsTool: // the merge may have been reverted; if not, the repository has the change and nothing is opened
		pr.Replaced = true
	case pr.Commit == "":
		pr.Problem = ""
	case !pr.inRepository(): // someone may have reopened or mended it a moment ago, so the next read decides
		pr.Retried, pr.CalledAt = true, time.Time{}
	}
}
