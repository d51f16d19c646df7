// Package forge reads a repository and handles its pull requests on GitHub, GitLab and Gitea.
package forge

import (
	"context"

	"slipway/internal/fleet"
)

// Client works on one branch of one repository, and is safe for concurrent use. It repeats no write by itself, and only Check sets its own deadline.
//
// Each error is a fault whose message names the cause and the remedy. Unavailable means an outage, a lost answer or a rate limit,
// Conflict that the repository changed in between, TooLarge that a limit is passed, and Refused that a person must act.
type Client interface {
	// Check only reads. It fails unless the credentials work, the branch exists, and they may push.
	Check(ctx context.Context) error
	// Read returns the regular files below the folder whose paths are wanted, at the tip of the branch. Callers must not change them.
	Read(ctx context.Context, folder string, wanted func(path string) bool) (Snapshot, error)
	// Push makes a branch hold one commit on top of the repository's branch, and returns the commit's ID. It replaces whatever the branch
	// held, so it is only for a branch without a pull request. No change that was made to the files since the snapshot is overwritten.
	Push(ctx context.Context, c Commit) (id string, err error)
	// Open opens a pull request from a branch. If the branch has an open one, it returns that.
	Open(ctx context.Context, branch, title, body string) (fleet.PullStatus, error)
	// Find returns the pull request from a branch of this repository, in any state. It fails with fault.NotFound only if there surely is none.
	Find(ctx context.Context, branch string) (fleet.PullStatus, error)
	// Get returns a pull request. It fails with fault.NotFound only if the repository can be read, and the pull request was deleted.
	Get(ctx context.Context, number int64) (fleet.PullStatus, error)
	// Merge merges a pull request if its last commit is still head, by a method that the repository allows. It bypasses no protection.
	// It succeeds if that is merged already, and is Unavailable while the forge is still checking.
	Merge(ctx context.Context, number int64, head string) error
	// Close closes a pull request if it is open, and then leaves the comment if it can.
	Close(ctx context.Context, number int64, comment string) error
	// DeleteBranch succeeds if the branch is gone already.
	DeleteBranch(ctx context.Context, branch string) error
}

// Snapshot is part of a repository at one commit.
type Snapshot struct {
	Commit string
	Files  map[string][]byte // by path from the repository's root, byte for byte as Git stores them

	tree map[string]entry // all that is below the folder, wanted or not
}

// Commit is a change to push.
type Commit struct {
	Parent  Snapshot // as Read returned it
	Branch  string
	Message string
	Files   map[string][]byte // the new content; a path that Parent lacks is created
}
