package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"slipway/internal/fleet"
)

// gitlabBlocks has the clause for each detailed_merge_status that is common. Any other but "mergeable" blocks too.
var gitlabBlocks = map[string]string{
	"unchecked":                stillChecking,
	"checking":                 stillChecking,
	"preparing":                stillChecking,
	"approvals_syncing":        stillChecking,
	"conflict":                 hasConflict,
	"draft_status":             isDraft,
	"need_rebase":              isBehind,
	"not_approved":             needsReview,
	"requested_changes":        needsChanges,
	"status_checks_must_pass":  needsChecks,
	"ci_must_pass":             "its pipeline must succeed",
	"ci_still_running":         "its pipeline is still running",
	"discussions_not_resolved": "it has unresolved threads",
}

// quickAction matches the start of a line that GitLab would run as a command, such as /merge.
var quickAction = regexp.MustCompile(`(?m)^(\r*)/`)

func withoutQuickActions(text string) *string { return new(quickAction.ReplaceAllString(text, `$1\/`)) }

func (*gitlabAPI) pullPath() string { return "/-/merge_requests/" }

func gitlabPull(mr *gitlab.BasicMergeRequest) pull {
	p := pull{Number: mr.IID, URL: mr.WebURL, State: fleet.PullOpen, Base: mr.TargetBranch, Head: mr.SHA}
	switch mr.State {
	case "merged":
		p.State, p.MergeCommit = fleet.PullMerged, cmp.Or(mr.MergeCommitSHA, mr.SquashCommitSHA, mr.SHA) // a fast-forward makes no commit
		if mr.MergeUser != nil {
			p.MergedBy = mr.MergeUser.Username
		}
	case "closed":
		p.State = fleet.PullClosed
	}
	return p
}

func (g *gitlabAPI) open(ctx context.Context, branch, title, body string) (pull, error) {
	mr, _, err := g.sdk.MergeRequests.CreateMergeRequest(g.project,
		&gitlab.CreateMergeRequestOptions{Title: &title, Description: withoutQuickActions(body), SourceBranch: &branch, TargetBranch: &g.base}, gitlab.WithContext(ctx))
	if err != nil {
		return pull{}, err
	}
	return gitlabPull(&mr.BasicMergeRequest), nil
}

func (g *gitlabAPI) find(ctx context.Context, branch string) ([]pull, error) {
	var all []pull
	err := eachPage(func(page int) (bool, error) {
		listed, response, err := g.sdk.MergeRequests.ListProjectMergeRequests(g.project,
			&gitlab.ListProjectMergeRequestsOptions{State: new("all"), SourceBranch: &branch, ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: 100}}, gitlab.WithContext(ctx))
		if err != nil {
			return false, err
		}
		for _, mr := range listed {
			if mr.SourceBranch == branch && mr.SourceProjectID == mr.TargetProjectID {
				all = append(all, gitlabPull(mr))
			}
		}
		return response.NextPage != 0, nil
	})
	return all, err
}

func (g *gitlabAPI) get(ctx context.Context, number int64) (pull, error) {
	mr, _, err := g.sdk.MergeRequests.GetMergeRequest(g.project, number, nil, gitlab.WithContext(ctx))
	if err != nil || mr == nil {
		return pull{}, err
	}
	p := gitlabPull(&mr.BasicMergeRequest)
	if p.State != fleet.PullOpen {
		return p, nil
	}
	switch status := mr.DetailedMergeStatus; {
	case mr.Draft:
		p.Blocked = isDraft
	case mr.State == "locked": // while it is being merged
		p.Blocked = stillChecking
	case status != "mergeable":
		p.Blocked = cmp.Or(gitlabBlocks[status], fmt.Sprintf("GitLab gives its merge status as %q", status))
		// The status names only the first obstacle, and has_conflicts is also true without commits.
		p.Conflict = status == "conflict" || mr.HasConflicts && p.Blocked != stillChecking && status != "commits_status"
	}
	if pipeline := mr.HeadPipeline; pipeline != nil {
		name := fmt.Sprintf("pipeline %d", pipeline.ID)
		switch pipeline.Status {
		case "success", "skipped":
			p.addCheck(name, fleet.ChecksPassed)
		case "failed", "canceled", "canceling":
			p.addCheck(name, fleet.ChecksFailing)
		default:
			p.addCheck(name, fleet.ChecksPending)
		}
	}
	return p, nil
}

func (g *gitlabAPI) merge(ctx context.Context, number int64, head string) error {
	project, _, err := g.sdk.Projects.GetProject(g.project, nil, gitlab.WithContext(ctx))
	if err != nil {
		return err
	}
	if project.MergeTrainsEnabled { // GitLab lets any token merge past the train, which then starts over
		return &rejection{status: http.StatusMethodNotAllowed, message: "the project has merge trains, which Slipway neither joins nor skips"}
	}
	squash := project.SquashOption == gitlab.SquashOptionAlways || project.SquashOption == gitlab.SquashOptionDefaultOn
	_, _, err = g.sdk.MergeRequests.AcceptMergeRequest(g.project, number, &gitlab.AcceptMergeRequestOptions{SHA: &head, Squash: &squash}, gitlab.WithContext(ctx))
	return err
}

func (g *gitlabAPI) close(ctx context.Context, number int64) error {
	_, _, err := g.sdk.MergeRequests.UpdateMergeRequest(g.project, number, &gitlab.UpdateMergeRequestOptions{StateEvent: new("close")}, gitlab.WithContext(ctx))
	return err
}

func (g *gitlabAPI) comment(ctx context.Context, number int64, text string) error {
	_, _, err := g.sdk.Notes.CreateMergeRequestNote(g.project, number, &gitlab.CreateMergeRequestNoteOptions{Body: withoutQuickActions(text)}, gitlab.WithContext(ctx))
	return err
}
