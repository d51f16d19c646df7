package api

import (
	"time"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/views"
)

// Repository is where pull requests go.
type Repository struct {
	Name   string `json:"name"`
	Type   string `json:"type" doc:"github, gitlab or gitea."`
	URL    string `json:"url" doc:"Its web address."`
	Branch string `json:"branch" doc:"The branch that they merge into."`
	Path   string `json:"path,omitempty" doc:"The folder that is searched. Absent for the whole repository."`
	Merge  bool   `json:"merge" doc:"Slipway merges them itself."`
}

// PlannedPullRequest is the pull request that Slipway opens at a step's turn.
type PlannedPullRequest struct {
	Files  []FileChange   `json:"files" nullable:"false" doc:"Empty if the repository had the change at the request."`
	Copies []TemplateCopy `json:"copies" nullable:"false" doc:"The machine templates that it adds. They have no step of their own."`
}

// FileChange is what a pull request does to one file.
type FileChange struct {
	Path   string   `json:"path"`
	Values []Change `json:"values" nullable:"false" doc:"As the file spells them. The plan's hash covers these and the path."`
	Diff   string   `json:"diff" doc:"A unified diff without context, as of the request. A copy is compared with its original."`
}

// TemplateCopy is a new machine template, made from another.
type TemplateCopy struct {
	Object  Object   `json:"object"`
	CopyOf  Object   `json:"copyOf"`
	Changes []Change `json:"changes" nullable:"false"`
}

// PullRequest is one pull request of a step, as it was last read.
type PullRequest struct {
	Stage  string `json:"stage" doc:"opening, open, checks-failing, conflict, waiting-for-tool, merged, closing, closed or unneeded."`
	Label  string `json:"label" doc:"The stage in the words of the page and the report, such as Waiting for Flux."`
	Number int64  `json:"number,omitempty"`
	URL    string `json:"url,omitempty"`
	Branch string `json:"branch" doc:"The branch that it merges from."`

	Checks        string   `json:"checks,omitempty" doc:"pending, passed or failing, while it is open. Absent if none has reported."`
	FailingChecks []string `json:"failingChecks" nullable:"false"`
	Blocked       string   `json:"blocked,omitempty" doc:"Why the forge's protections allow no merge now."`
	DoNotMerge    bool     `json:"doNotMerge" doc:"It is open, and a merge now would start a roll that Slipway holds back. The upgrade's waitingFor says why."`
	MergedBy      string   `json:"mergedBy,omitempty"`
	MergeCommit   string   `json:"mergeCommit,omitempty"`
	CloseBecause  string   `json:"closeBecause,omitempty" doc:"Why Slipway closes it, or closed it."`

	OpenedAt time.Time `json:"openedAt,omitzero"`
	ReadAt   time.Time `json:"readAt,omitzero" doc:"When the forge last said so."`
	Problem  string    `json:"problem,omitempty" doc:"Why the last call to the forge failed, with the remedy."`
}

func repositoryOf(r fleet.RepositoryRef) Repository {
	return Repository{Name: r.Name, Type: string(r.Forge), URL: r.URL, Branch: r.Branch, Path: r.Path, Merge: r.Merge}
}

func plannedPullRequestOf(s fleet.Step) *PlannedPullRequest {
	if s.PullRequest == nil {
		return nil
	}
	return &PlannedPullRequest{
		Files: each(s.PullRequest.Files, func(f fleet.FileChange) FileChange { return FileChange{f.Path, each(f.Values, changeOf), f.Diff} }),
		Copies: each(s.CarriedCopies(), func(made fleet.Step) TemplateCopy {
			return TemplateCopy{Object(made.Object), Object(made.CopyOf), each(made.Changes, changeOf)}
		}),
	}
}

func pullRequestOf(pr views.PullRequest) PullRequest {
	return PullRequest{
		Stage: string(pr.Stage), Label: pr.Label, Number: pr.Number, URL: display.Link(pr.URL), Branch: pr.Branch,
		Checks: string(pr.Checks), FailingChecks: orEmpty(pr.Failing), Blocked: pr.Blocked, DoNotMerge: pr.DoNotMerge,
		MergedBy: pr.MergedBy, MergeCommit: pr.MergeCommit, CloseBecause: pr.CloseBecause, OpenedAt: pr.OpenedAt, ReadAt: pr.ReadAt, Problem: pr.Problem,
	}
}
