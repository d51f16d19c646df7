package forge

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"

	"slipway/internal/fleet"
)

// giteaPage is the largest page that Gitea gives by default.
const giteaPage = 50

func (*giteaAPI) pullPath() string { return "/pulls/" }

func giteaPull(pr *gitea.PullRequest) pull {
	if pr.Base == nil || pr.Head == nil {
		return pull{}
	}
	p := pull{Number: pr.Index, URL: pr.HTMLURL, State: fleet.PullOpen, Base: pr.Base.Name, Head: pr.Head.Sha}
	switch {
	case pr.HasMerged:
		p.State = fleet.PullMerged
		if pr.MergedCommitID != nil {
			p.MergeCommit = *pr.MergedCommitID
		}
		if pr.MergedBy != nil {
			p.MergedBy = pr.MergedBy.UserName
		}
	case pr.State == gitea.StateClosed:
		p.State = fleet.PullClosed
	}
	return p
}

func (g *giteaAPI) open(ctx context.Context, branch, title, body string) (pull, error) {
	pr, _, err := g.sdk(ctx).CreatePullRequest(g.owner, g.name, gitea.CreatePullRequestOption{Head: branch, Base: g.base, Title: title, Body: body})
	if err != nil {
		return pull{}, err
	}
	return giteaPull(pr), nil
}

// find asks twice. Gitea's lookup needs the base and gives only one, and its list has no filter for a branch.
// The list also proves that the lookup's 404 does not mean "no access".
func (g *giteaAPI) find(ctx context.Context, branch string) ([]pull, error) {
	found, _, lookupErr := g.sdk(ctx).GetPullRequestByBaseHead(g.owner, g.name, g.base, branch)
	if lookupErr != nil && !rejected(lookupErr, http.StatusNotFound) {
		return nil, lookupErr
	}
	listed, _, err := g.sdk(ctx).ListRepoPullRequests(g.owner, g.name,
		gitea.ListPullRequestsOptions{State: gitea.StateAll, Sort: "recentupdate", ListOptions: gitea.ListOptions{Page: 1, PageSize: giteaPage}})
	if lookupErr == nil {
		listed = append(listed, found)
	}
	var all []pull
	for _, pr := range listed {
		// The label keeps the branch's name after the branch is deleted.
		if pr != nil && pr.Head != nil && pr.Base != nil && pr.Head.Name == branch && pr.Head.RepoID == pr.Base.RepoID {
			all = append(all, giteaPull(pr))
		}
	}
	return all, err
}

func (g *giteaAPI) get(ctx context.Context, number int64) (pull, error) {
	pr, _, err := g.sdk(ctx).GetPullRequest(g.owner, g.name, number)
	if err != nil {
		return pull{}, err
	}
	p := giteaPull(pr)
	if p.State != fleet.PullOpen {
		return p, nil
	}
	statuses, err := g.statuses(ctx, p.Head)
	tooMany := errors.Is(err, errTooManyPages)
	if err != nil && !tooMany {
		return p, err
	}
	for name, state := range statuses {
		p.addCheck(name, state)
	}
	switch {
	case pr.Draft:
		p.Blocked = isDraft
	case !pr.Mergeable:
		p.Blocked = stillChecking
		if p.Conflict, err = g.conflicts(ctx, pr); p.Conflict {
			p.Blocked = hasConflict
		}
	default:
		p.Blocked, err = g.unmetProtection(ctx, p, statuses)
	}
	if tooMany {
		p.missChecks(tooManyChecks)
	}
	return p, err
}

// statuses returns the latest state of each check. The SDK cannot page through the combined status.
func (g *giteaAPI) statuses(ctx context.Context, commit string) (map[string]fleet.ChecksState, error) {
	var all []*gitea.Status
	err := eachPage(func(page int) (bool, error) {
		listed, response, err := g.sdk(ctx).ListStatuses(g.owner, g.name, commit, gitea.ListStatusesOption{ListOptions: gitea.ListOptions{Page: page, PageSize: giteaPage}})
		all = append(all, listed...)
		return err == nil && response.NextPage != 0, err
	})
	slices.SortFunc(all, func(a, b *gitea.Status) int { return cmp.Compare(a.ID, b.ID) })
	latest := map[string]fleet.ChecksState{}
	for _, status := range all {
		latest[status.Context] = commitStatus(string(status.State))
	}
	return latest, err
}

// unmetProtection works out what Gitea does not report. Only an administrator may read a branch's other rules,
// but Gitea holds every token to them unless a merge is forced.
func (g *giteaAPI) unmetProtection(ctx context.Context, p pull, statuses map[string]fleet.ChecksState) (string, error) {
	base, _, err := g.sdk(ctx).GetRepoBranch(g.owner, g.name, p.Base)
	if err != nil || !base.Protected {
		return "", err
	}
	if base.EnableStatusCheck && (len(statuses) == 0 || slices.ContainsFunc(base.StatusCheckContexts, func(pattern string) bool { return !passed(pattern, statuses) })) {
		return needsChecks, nil
	}
	var approvals int64
	var objection bool
	err = eachPage(func(page int) (bool, error) {
		reviews, _, err := g.sdk(ctx).ListPullReviews(g.owner, g.name, p.Number, gitea.ListPullReviewsOptions{ListOptions: gitea.ListOptions{Page: page, PageSize: giteaPage}})
		for _, review := range reviews {
			if review.Official && !review.Dismissed { // only a reviewer's latest verdict is official
				objection = objection || review.State == gitea.ReviewStateRequestChanges
				if review.State == gitea.ReviewStateApproved {
					approvals++
				}
			}
		}
		return len(reviews) > 0, err // this list has no link to its next page
	})
	switch {
	case objection:
		return needsChanges, err
	case approvals < base.RequiredApprovals:
		return needsReview, err
	}
	return "", err
}

// passed reports whether a required check has reported, and all that match it have passed. A glob with more than * is left to Gitea.
func passed(pattern string, statuses map[string]fleet.ChecksState) bool {
	if strings.ContainsAny(pattern, `?[{\`) {
		return true
	}
	glob := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
	var reported bool
	for name, state := range statuses {
		if glob.MatchString(name) {
			if state != fleet.ChecksPassed {
				return false
			}
			reported = true
		}
	}
	return reported
}

func (g *giteaAPI) merge(ctx context.Context, number int64, head string) error {
	repo, _, err := g.sdk(ctx).GetRepo(g.owner, g.name)
	if err != nil {
		return err
	}
	allowed := map[gitea.MergeStyle]bool{
		gitea.MergeStyleSquash:      repo.AllowSquash,
		gitea.MergeStyleMerge:       repo.AllowMerge,
		gitea.MergeStyleRebase:      repo.AllowRebase,
		gitea.MergeStyleRebaseMerge: repo.AllowRebaseMerge,
	}
	style := gitea.MergeStyle("fast-forward-only")
	preferred := []gitea.MergeStyle{repo.DefaultMergeStyle, gitea.MergeStyleSquash, gitea.MergeStyleMerge, gitea.MergeStyleRebase, gitea.MergeStyleRebaseMerge}
	if i := slices.IndexFunc(preferred, func(s gitea.MergeStyle) bool { return allowed[s] }); i >= 0 {
		style = preferred[i]
	}
	_, _, err = g.sdk(ctx).MergePullRequest(g.owner, g.name, number, gitea.MergePullRequestOption{Style: style, HeadCommitId: head})
	return err
}

func (g *giteaAPI) close(ctx context.Context, number int64) error {
	_, _, err := g.sdk(ctx).EditPullRequest(g.owner, g.name, number, gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
	return err
}

func (g *giteaAPI) comment(ctx context.Context, number int64, text string) error {
	_, _, err := g.sdk(ctx).CreateIssueComment(g.owner, g.name, number, gitea.CreateIssueCommentOption{Body: text})
	return err
}
