//go:build e2e

package rig

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"k8s.io/apimachinery/pkg/util/wait"

	"slipway/internal/fleet"
)

// GiteaBranch is the default branch of each repository.
const GiteaBranch = "main"

// GiteaRepository is a private repository of GiteaPerson, to which GiteaBot may write. Its methods act as that person.
type GiteaRepository struct {
	Name     string
	URL      string // its web address
	CloneURL string // for Flux, with either user and GiteaPassword
	Token    string // GiteaBot's, with the scopes that the manual asks for

	api *gitea.Client
}

// CreateRepository makes a repository with a README and these files.
func (g *Gitea) CreateRepository(t testing.TB, files map[string]string) *GiteaRepository {
	t.Helper()
	created, _, err := g.Person.CreateRepo(gitea.CreateRepoOption{Name: fmt.Sprint("fleet-", g.serial.Add(1)), Private: true, AutoInit: true, Readme: "Default", DefaultBranch: GiteaBranch})
	must(t, err)
	r := &GiteaRepository{Name: created.Name, URL: created.HTMLURL, CloneURL: created.CloneURL, api: g.Person}
	r.Token = g.Token(t, GiteaBot, "write:repository", "write:issue")
	_, err = g.Person.AddCollaborator(GiteaPerson, r.Name, GiteaBot, gitea.AddCollaboratorOption{Permission: new(gitea.AccessModeWrite)})
	must(t, err)
	if len(files) > 0 {
		r.Commit(t, "Add the files", files)
	}
	return r
}

// Entry returns the config's entry. It selects every cluster.
func (r *GiteaRepository) Entry() fleet.Repository {
	return fleet.Repository{RepositoryRef: fleet.RepositoryRef{Name: r.Name, Forge: fleet.Gitea, URL: r.URL, Branch: GiteaBranch}, Token: fleet.BearerToken(r.Token)}
}

// Commit adds or replaces files on the default branch, and returns the commit's ID.
func (r *GiteaRepository) Commit(t testing.TB, message string, files map[string]string) string {
	t.Helper()
	return r.CommitTo(t, GiteaBranch, message, files)
}

// CommitTo is Commit for any branch that exists.
func (r *GiteaRepository) CommitTo(t testing.TB, branch, message string, files map[string]string) string {
	t.Helper()
	options := gitea.ChangeFilesOptions{Branch: branch, Message: message}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		options.Files = append(options.Files, &gitea.ChangeFileOperation{Operation: "upload", Path: path, Content: base64.StdEncoding.EncodeToString([]byte(files[path]))})
	}
	changed, _, err := r.api.ChangeFiles(GiteaPerson, r.Name, options)
	must(t, err)
	return changed.Commit.SHA
}

// File returns the text of a file on a branch or at a commit.
func (r *GiteaRepository) File(t testing.TB, ref, path string) string {
	t.Helper()
	content, _, err := r.api.GetFile(GiteaPerson, r.Name, ref, path)
	must(t, err)
	return string(content)
}

// Branches lists the names of the branches, in order.
func (r *GiteaRepository) Branches(t testing.TB) []string {
	t.Helper()
	var names []string
	for _, branch := range allPages(t, func(page gitea.ListOptions) ([]*gitea.Branch, *gitea.Response, error) {
		return r.api.ListRepoBranches(GiteaPerson, r.Name, gitea.ListRepoBranchesOptions{ListOptions: page})
	}) {
		names = append(names, branch.Name)
	}
	return slices.Sorted(slices.Values(names))
}

// Pulls lists the pull requests in any state, oldest first.
func (r *GiteaRepository) Pulls(t testing.TB) []*gitea.PullRequest {
	t.Helper()
	all := allPages(t, func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		return r.api.ListRepoPullRequests(GiteaPerson, r.Name, gitea.ListPullRequestsOptions{ListOptions: page, State: gitea.StateAll, Sort: "oldest"})
	})
	slices.SortFunc(all, func(a, b *gitea.PullRequest) int { return int(a.Index - b.Index) })
	return all
}

// Comments returns the text of a pull request's comments.
func (r *GiteaRepository) Comments(t testing.TB, number int64) []string {
	t.Helper()
	comments, _, err := r.api.ListIssueComments(GiteaPerson, r.Name, number, gitea.ListIssueCommentOptions{})
	must(t, err)
	var all []string
	for _, comment := range comments {
		all = append(all, comment.Body)
	}
	return all
}

// Merge merges a pull request, once Gitea has finished checking it.
func (r *GiteaRepository) Merge(t testing.TB, number int64) {
	t.Helper()
	var status int
	err := wait.PollUntilContextTimeout(t.Context(), pollInterval, time.Minute, true, func(context.Context) (bool, error) {
		merged, response, err := r.api.MergePullRequest(GiteaPerson, r.Name, number, gitea.MergePullRequestOption{Style: gitea.MergeStyleMerge})
		if err != nil {
			return false, err
		}
		status = response.StatusCode
		return merged || status != http.StatusMethodNotAllowed, nil
	})
	if err != nil || status != http.StatusOK {
		t.Fatalf("rig: merge pull request %d: status %d, error %v", number, status, err)
	}
}

// Close closes a pull request.
func (r *GiteaRepository) Close(t testing.TB, number int64) {
	t.Helper()
	_, _, err := r.api.EditPullRequest(GiteaPerson, r.Name, number, gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
	must(t, err)
}

// Review gives a verdict on a pull request, such as gitea.ReviewStateApproved.
func (r *GiteaRepository) Review(t testing.TB, number int64, verdict gitea.ReviewStateType) {
	t.Helper()
	_, _, err := r.api.CreatePullReview(GiteaPerson, r.Name, number, gitea.CreatePullReviewOptions{State: verdict, Body: "Reviewed"})
	must(t, err)
}

// SetStatus reports a check of a commit.
func (r *GiteaRepository) SetStatus(t testing.TB, commit, name string, state gitea.StatusState) {
	t.Helper()
	_, _, err := r.api.CreateStatus(GiteaPerson, r.Name, commit, gitea.CreateStatusOption{Context: name, State: state})
	must(t, err)
}

// Protect protects the branches that match the rule's name.
func (r *GiteaRepository) Protect(t testing.TB, rule gitea.CreateBranchProtectionOption) {
	t.Helper()
	_, _, err := r.api.CreateBranchProtection(GiteaPerson, r.Name, rule)
	must(t, err)
}

func allPages[T any](t testing.TB, list func(gitea.ListOptions) ([]T, *gitea.Response, error)) []T {
	t.Helper()
	var all []T
	for page := 1; ; page++ {
		items, _, err := list(gitea.ListOptions{Page: page})
		must(t, err)
		if len(items) == 0 {
			return all
		}
		all = append(all, items...)
	}
}
