package forge

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/google/go-github/v93/github"

	"slipway/internal/fleet"
)

func (*githubAPI) pullPath() string { return "/pull/" }

func githubPull(pr *github.PullRequest) pull {
	p := pull{Number: int64(pr.GetNumber()), URL: pr.GetHTMLURL(), State: fleet.PullOpen, Base: pr.GetBase().GetRef(), Head: pr.GetHead().GetSHA()}
	switch {
	case pr.GetMerged():
		p.State, p.MergeCommit, p.MergedBy = fleet.PullMerged, pr.GetMergeCommitSHA(), pr.GetMergedBy().GetLogin()
	case pr.GetState() == "closed":
		p.State = fleet.PullClosed
	}
	return p
}

func (g *githubAPI) open(ctx context.Context, branch, title, body string) (pull, error) {
	pr, _, err := g.sdk.PullRequests.Create(ctx, g.owner, g.name, github.CreatePullRequest{Title: &title, Body: &body, Head: branch, Base: g.base})
	return githubPull(pr), err
}

func (g *githubAPI) find(ctx context.Context, branch string) ([]pull, error) {
	// The filter needs the owner's present name, which a rename or a transfer changes while the old URL still works.
	repo, _, err := g.sdk.Repositories.Get(ctx, g.owner, g.name)
	if err != nil {
		return nil, err
	}
	listed, _, err := g.sdk.PullRequests.List(ctx, g.owner, g.name,
		&github.PullRequestListOptions{State: "all", Head: cmp.Or(repo.GetOwner().GetLogin(), g.owner) + ":" + branch, ListOptions: github.ListOptions{PerPage: 100}})
	var all []pull
	for _, pr := range listed {
		if pr.GetHead().GetRef() == branch && pr.GetHead().GetRepo().GetID() == pr.GetBase().GetRepo().GetID() {
			all = append(all, githubPull(pr))
		}
	}
	return all, err
}

func (g *githubAPI) get(ctx context.Context, number int64) (pull, error) {
	pr, _, err := g.sdk.PullRequests.Get(ctx, g.owner, g.name, int(number))
	p := githubPull(pr)
	if err != nil || pr == nil || p.State != fleet.PullOpen {
		return p, err
	}
	switch state := pr.GetMergeableState(); {
	case pr.GetDraft():
		p.Blocked = isDraft
	case pr.Mergeable == nil, state == "unknown", state == "":
		p.Blocked = stillChecking
	case state == "dirty":
		p.Blocked, p.Conflict = hasConflict, true
	case state == "behind":
		p.Blocked = isBehind
	case state == "unstable":
		p.Blocked = "a check has not passed"
	case state != "clean" && state != "has_hooks":
		p.Blocked = "the branch's protections or rules are not met, such as a required review or check"
	}

	var missed string
	for _, add := range []func(context.Context, *pull) error{g.addCheckRuns, g.addStatuses} {
		switch err := add(ctx, &p); {
		case rejected(err, http.StatusForbidden, http.StatusNotFound):
			missed = "the token needs read access to Checks and Commit statuses"
		case errors.Is(err, errTooManyPages):
			missed = tooManyChecks
		case err != nil:
			return p, err
		}
	}
	if missed != "" {
		p.missChecks(missed)
	}
	return p, nil
}

func (g *githubAPI) addCheckRuns(ctx context.Context, p *pull) error {
	return eachPage(func(page int) (bool, error) {
		runs, response, err := g.sdk.Checks.ListCheckRunsForRef(ctx, g.owner, g.name, p.Head, &github.ListCheckRunsOptions{ListOptions: github.ListOptions{Page: page, PerPage: 100}})
		if err != nil {
			return false, err
		}
		for _, run := range runs.GetCheckRuns() {
			switch conclusion := run.GetConclusion(); {
			case run.GetStatus() != "completed":
				p.addCheck(run.GetName(), fleet.ChecksPending)
			case conclusion == "success", conclusion == "neutral", conclusion == "skipped":
				p.addCheck(run.GetName(), fleet.ChecksPassed)
			default:
				p.addCheck(run.GetName(), fleet.ChecksFailing)
			}
		}
		return response.NextPage != 0, nil
	})
}

// addStatuses ignores the combined state, which is "pending" when there is no status at all.
func (g *githubAPI) addStatuses(ctx context.Context, p *pull) error {
	return eachPage(func(page int) (bool, error) {
		combined, response, err := g.sdk.Repositories.GetCombinedStatus(ctx, g.owner, g.name, p.Head, &github.ListOptions{Page: page, PerPage: 100})
		if err != nil {
			return false, err
		}
		for _, status := range combined.GetStatuses() {
			p.addCheck(status.GetContext(), commitStatus(status.GetState()))
		}
		return response.NextPage != 0, nil
	})
}

// merge tries each method in turn, since a ruleset can forbid one that the repository's settings allow.
func (g *githubAPI) merge(ctx context.Context, number int64, head string) error {
	if err := g.checkNoQueue(ctx); err != nil {
		return err
	}
	repo, _, err := g.sdk.Repositories.Get(ctx, g.owner, g.name)
	if err != nil {
		return err
	}
	methods := []struct {
		name    string
		allowed *bool // nil if the token may not see it
	}{{"squash", repo.AllowSquashMerge}, {"merge", repo.AllowMergeCommit}, {"rebase", repo.AllowRebaseMerge}}
	err = &rejection{status: http.StatusMethodNotAllowed, message: "no merge method is allowed"}
	for _, method := range methods {
		if method.allowed != nil && !*method.allowed {
			continue
		}
		_, _, err = g.sdk.PullRequests.Merge(ctx, g.owner, g.name, int(number), "", &github.PullRequestOptions{SHA: head, MergeMethod: method.name})
		if r := rejectionOf(err); r.status != http.StatusMethodNotAllowed || !r.mentions("merges are not allowed", "commits are not allowed", "merge method") {
			break
		}
	}
	return err
}

// checkNoQueue refuses a branch with a merge queue. A pull request is "clean" there too, and a token that may bypass the queue would merge past it.
func (g *githubAPI) checkNoQueue(ctx context.Context) error {
	for rule, err := range g.sdk.Repositories.ListRulesForBranchIter(ctx, g.owner, g.name, g.base, nil) {
		if rejectionOf(err).mentions("upgrade to github") { // the repository's plan has no rulesets
			break
		} else if err != nil {
			return err
		}
		if _, isQueue := rule.(*github.MergeQueueBranchRule); isQueue {
			return &rejection{status: http.StatusMethodNotAllowed, message: "the branch has a merge queue, which Slipway neither joins nor skips"}
		}
	}
	return nil
}

func (g *githubAPI) close(ctx context.Context, number int64) error {
	_, _, err := g.sdk.PullRequests.Edit(ctx, g.owner, g.name, int(number), &github.PullRequest{State: new("closed")})
	return err
}

func (g *githubAPI) comment(ctx context.Context, number int64, text string) error {
	_, _, err := g.sdk.Issues.CreateComment(ctx, g.owner, g.name, int(number), github.IssueCommentRequest{Body: text})
	return err
}
