package forge

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

const checkTimeout = time.Minute

// api is what differs between the forges. Its methods pass a [rejection] on, and client says what it means.
type api interface {
	defaultBranch(ctx context.Context) (string, error)
	mayPush(ctx context.Context) (bool, error)
	tip(ctx context.Context, branch string) (commit string, err error)
	// list visits all that is below a folder, and nothing if there is no such folder.
	list(ctx context.Context, commit, folder string, visit func(entry) error) error
	blob(ctx context.Context, id string) ([]byte, error)
	// archive writes a tar.gz that has at least the folder.
	archive(ctx context.Context, commit, folder string, w io.Writer) error
	push(ctx context.Context, c Commit) (id string, err error)
	deleteBranch(ctx context.Context, branch string) error

	open(ctx context.Context, branch, title, body string) (pull, error)
	// find returns the pull requests from a branch of this repository. Only their numbers and states are certain to be set.
	find(ctx context.Context, branch string) ([]pull, error)
	get(ctx context.Context, number int64) (pull, error)
	merge(ctx context.Context, number int64, head string) error
	close(ctx context.Context, number int64) error
	comment(ctx context.Context, number int64, text string) error
	// pullPath is what follows the repository's URL in a pull request's, up to the number.
	pullPath() string
	// rights names what a token needs.
	rights() string
}

// client implements [Client] for every forge.
type client struct {
	repo   fleet.Repository
	web    *url.URL
	server *server
	api    api
	files  *fileCache
}

func (c *client) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if _, err := c.tip(ctx); err != nil {
		return err
	}
	allowed, err := c.api.mayPush(ctx)
	if err != nil {
		return c.explain(err, "read the settings")
	}
	if !allowed {
		return fault.Errorf(fault.Refused, "the token may not push to %s; the repository must not be archived or a mirror, and the token needs %s", c.repo.URL, c.api.rights())
	}
	return c.checkList(ctx)
}

// tip returns the last commit of the repository's branch.
func (c *client) tip(ctx context.Context) (string, error) {
	commit, err := c.api.tip(ctx, c.repo.Branch)
	if err == nil && commit == "" {
		return "", c.unreadable()
	}
	if !rejected(err, http.StatusNotFound, http.StatusConflict) { // GitHub answers 409 for an empty repository
		return commit, c.explain(err, "read the branch")
	}
	switch usual, err := c.api.defaultBranch(ctx); {
	case err != nil:
		return "", c.explain(err, "read the branch")
	case usual == "" || usual == c.repo.Branch:
		return "", fault.Errorf(fault.Refused, "%s is empty, or the token may not read its files; push the branch %s, and give the token %s", c.repo.URL, c.repo.Branch, c.api.rights())
	default:
		return "", fault.Errorf(fault.Refused, "%s has no branch %s; its default branch is %s, so correct branch in the repository's entry", c.repo.URL, c.repo.Branch, display.Sanitize(usual))
	}
}

func (c *client) Read(ctx context.Context, folder string, wanted func(path string) bool) (Snapshot, error) {
	commit, err := c.tip(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot, err := c.files.read(ctx, commit, folder, wanted)
	if err != nil {
		return Snapshot{}, c.explain(err, "read the files")
	}
	if len(snapshot.tree) == 0 && folder != "" {
		return Snapshot{}, fault.Errorf(fault.Refused, "branch %s of %s has no folder %s; correct path in the repository's entry, and mind its letter case", c.repo.Branch, c.repo.URL, display.Sanitize(folder))
	}
	return snapshot, nil
}

func (c *client) Push(ctx context.Context, commit Commit) (string, error) {
	if err := c.checkOwn(commit.Branch); err != nil {
		return "", err
	}
	for _, path := range commit.paths() {
		if _, exists := commit.Parent.tree[path]; exists && commit.creates(path) {
			return "", fault.Errorf(fault.Refused, "%s already has %s, which Slipway did not read and so does not replace; rename or remove it", c.repo.URL, display.Sanitize(path))
		}
	}
	id, err := c.api.push(ctx, commit)
	switch r := rejectionOf(err); {
	case r.mentions("protected", "rule violation", "ruleset", "not allowed to push", "not allowed to force push", "hook", "cannot commit"):
		return "", fault.Errorf(fault.Refused, "%s refused the push to the branch %s%s; the token needs %s, and no branch protection or rule may keep it from creating and replacing that branch",
			c.repo.URL, commit.Branch, r.quote(), c.api.rights())
	case err == nil && id == "":
		return "", c.unreadable()
	}
	return id, c.explain(err, "push")
}

func (c *client) DeleteBranch(ctx context.Context, branch string) error {
	if err := c.checkOwn(branch); err != nil {
		return err
	}
	err := c.api.deleteBranch(ctx, branch)
	if rejectionOf(err).status != 0 {
		// The same statuses mean "gone" and "no access".
		if _, err := c.api.tip(ctx, branch); rejected(err, http.StatusNotFound) {
			_, err := c.tip(ctx)
			return err
		}
	}
	return c.explain(err, "delete the branch "+branch)
}

// checkOwn keeps a caller's mistake from replacing or deleting the branch that clusters follow.
func (c *client) checkOwn(branch string) error {
	if branch == "" || branch == c.repo.Branch {
		return fault.Errorf(fault.Refused, "Slipway changes the branch %s of %s only through a pull request", c.repo.Branch, c.repo.URL)
	}
	return nil
}

func (c Commit) paths() []string { return slices.Sorted(maps.Keys(c.Files)) }

func (c Commit) creates(path string) bool {
	_, found := c.Parent.Files[path]
	return !found
}
