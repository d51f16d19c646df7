// Package gitops makes an upgrade's changes through pull requests. The package manifest edits the files, and forge talks to the server.
package gitops

import (
	"context"
	"maps"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/forge"
	"slipway/internal/gitops/manifest"
)

// Repositories plans, opens and follows pull requests. Each call is safe to repeat after a crash.
type Repositories struct {
	SlipwayURL string // for the link back
	clients    forge.Clients
}

// Plan gives the plan's rolls their pull requests. Each is planned on the files as the ones before it leave them.
func (all *Repositories) Plan(ctx context.Context, r fleet.Repository, cluster string, plan fleet.Plan) (fleet.Plan, error) {
	client, err := all.clients.For(r)
	if err != nil {
		return plan, err
	}
	snapshot, err := client.Read(ctx, r.Path, manifest.Searched)
	if err != nil {
		return plan, err
	}
	files := maps.Clone(snapshot.Files)
	return plan.WithPullRequests(r.RepositoryRef, func(edits []fleet.Edit) ([]fleet.FileChange, error) {
		result, err := manifest.Apply(files, cluster, edits)
		maps.Copy(files, result.Content)
		return result.Files, err
	}), nil
}

// Push edits the step's files afresh, and pushes them to its pull request's branch. The commit is empty if the repository has the change already.
func (all *Repositories) Push(ctx context.Context, r fleet.Repository, u *fleet.Upgrade, step int) (string, error) {
	client, err := all.clients.For(r)
	if err != nil {
		return "", err
	}
	commit, err := edit(ctx, client, u, step)
	if err != nil || len(commit.Files) == 0 {
		return "", err
	}
	return client.Push(ctx, commit)
}

// Open opens the pull request for the commit that was pushed, unless there is one already.
// A window may have held it for days since the push, so the repository is compared with the plan again.
func (all *Repositories) Open(ctx context.Context, r fleet.Repository, u *fleet.Upgrade, step int) (fleet.PullStatus, error) {
	client, err := all.clients.For(r)
	if err != nil {
		return fleet.PullStatus{}, err
	}
	branch := u.Progress[step].PullRequest().Branch
	if status, err := client.Find(ctx, branch); fault.CodeOf(err) != fault.NotFound {
		return status, err
	}
	switch commit, err := edit(ctx, client, u, step); {
	case err != nil:
		return fleet.PullStatus{}, err
	case len(commit.Files) == 0:
		return fleet.PullStatus{State: fleet.PullUnneeded}, client.DeleteBranch(ctx, branch)
	}
	return client.Open(ctx, branch, title(u, step), description(u, step, all.link(u)))
}

// edit makes the step's edits at the tip of the branch, and refuses any that the approved plan does not cover.
func edit(ctx context.Context, client forge.Client, u *fleet.Upgrade, step int) (forge.Commit, error) {
	snapshot, err := client.Read(ctx, u.Plan.Repository.Path, manifest.Searched)
	if fault.CodeOf(err) == fault.TooLarge {
		return forge.Commit{}, fault.Errorf(fault.Refused, "%s", fault.MessageOf(err))
	} else if err != nil {
		return forge.Commit{}, err
	}
	planned := u.Plan.Steps[step].PullRequest
	result, err := manifest.Apply(snapshot.Files, u.ClusterName, planned.Edits)
	if err == nil {
		err = planned.CheckCovers(result.Files)
	}
	if err != nil {
		return forge.Commit{}, fault.Errorf(fault.Refused, "the repository has changed since the plan was made: %s. Undo that and retry, or cancel and request the upgrade again", fault.MessageOf(err))
	}
	return forge.Commit{Parent: snapshot, Branch: u.Progress[step].PullRequest().Branch, Message: commitMessage(u, step), Files: result.Content}, nil
}

// Follow reads a pull request, and closes it if that is due. One that the forge does not have yet is still opening.
func (all *Repositories) Follow(ctx context.Context, r fleet.Repository, pr fleet.PullRequest) (fleet.PullStatus, error) {
	client, err := all.clients.For(r)
	if err != nil {
		return fleet.PullStatus{}, err
	}
	status, err := read(ctx, client, pr)
	if err != nil {
		return status, err
	}
	closes := pr.CloseBecause != ""
	if closes && status.State == fleet.PullOpen {
		if err := client.Close(ctx, status.Number, "Slipway has closed this, since "+pr.CloseBecause+"."); err != nil {
			return status, err
		}
		if status, err = client.Get(ctx, status.Number); err != nil { // someone may have merged it first
			return status, err
		}
	}
	switch {
	case closes && status.State == fleet.PullOpening: // without its branch, a request that is still under way opens nothing
		return fleet.PullStatus{State: fleet.PullClosed}, client.DeleteBranch(ctx, pr.Branch)
	case status.Head == pr.Commit && (closes && status.State == fleet.PullClosed || pr.Merging && status.State == fleet.PullMerged):
		_ = client.DeleteBranch(ctx, pr.Branch) // a branch that stays does no harm, and a protection may keep it
	}
	return status, nil
}

func read(ctx context.Context, client forge.Client, pr fleet.PullRequest) (status fleet.PullStatus, err error) {
	absent := fleet.PullStatus{Number: pr.Number, URL: pr.URL, State: fleet.PullClosed} // someone has deleted it
	if pr.Number > 0 {
		status, err = client.Get(ctx, pr.Number)
	} else {
		absent = pr.PullStatus
		status, err = client.Find(ctx, pr.Branch)
	}
	if fault.CodeOf(err) == fault.NotFound {
		return absent, nil
	}
	return status, err
}

// Merge merges a pull request, if it still has just the commit that Slipway pushed.
func (all *Repositories) Merge(ctx context.Context, r fleet.Repository, pr fleet.PullRequest) error {
	client, err := all.clients.For(r)
	if err != nil {
		return err
	}
	return client.Merge(ctx, pr.Number, pr.Commit)
}

func (all *Repositories) link(u *fleet.Upgrade) string { return all.SlipwayURL + "/upgrades/" + u.ID }
