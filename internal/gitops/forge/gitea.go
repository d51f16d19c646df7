package forge

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

type giteaAPI struct {
	root              string
	client            *http.Client
	token             fleet.BearerToken
	owner, name, base string
}

func newGitea(s *server, r fleet.Repository, project string) *giteaAPI {
	g := &giteaAPI{root: strings.TrimSuffix(s.api.String(), "/api/v1"), client: s.client(staticToken(r.Token)), token: r.Token, base: r.Branch}
	g.owner, g.name, _ = strings.Cut(project, "/")
	return g
}

// sdk returns a client for one call, since the SDK keeps the context in it. With no version to check, making one does no I/O and cannot fail.
func (g *giteaAPI) sdk(ctx context.Context) *gitea.Client {
	sdk, _ := gitea.NewClient(g.root, gitea.SetHTTPClient(g.client), gitea.SetContext(ctx), gitea.SetGiteaVersion(""))
	return sdk
}

func (*giteaAPI) rights() string {
	return "the scope write:repository, and a user with write access"
}

func (g *giteaAPI) defaultBranch(ctx context.Context) (string, error) {
	repo, _, err := g.sdk(ctx).GetRepo(g.owner, g.name)
	if err != nil || repo.Empty {
		return "", err
	}
	return repo.DefaultBranch, nil
}

func (g *giteaAPI) mayPush(ctx context.Context) (bool, error) {
	repo, _, err := g.sdk(ctx).GetRepo(g.owner, g.name)
	if err != nil || repo.Archived || repo.Mirror || repo.Permissions == nil || !repo.Permissions.Push {
		return false, err
	}
	// Those are the user's permissions. The token's scope shows only in the GET with which Git starts a push, unless Git over HTTP is off.
	return !g.forbids(ctx, "git-receive-pack") || g.forbids(ctx, "git-upload-pack"), nil
}

func (g *giteaAPI) forbids(ctx context.Context, service string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/%s/%s.git/info/refs?service=%s", g.root, g.owner, g.name, service), nil)
	if err != nil {
		return false
	}
	request.SetBasicAuth("slipway", string(g.token)) // as Git sends it; any name will do
	response, err := g.client.Do(request)
	if err == nil {
		_ = response.Body.Close()
	}
	return rejected(err, http.StatusForbidden)
}

func (g *giteaAPI) tip(ctx context.Context, branch string) (string, error) {
	found, _, err := g.sdk(ctx).GetRepoBranch(g.owner, g.name, branch)
	if err != nil || found == nil || found.Commit == nil {
		return "", err
	}
	return found.Commit.ID, nil
}

func (g *giteaAPI) list(ctx context.Context, commit, folder string, visit func(entry) error) error {
	return listFolder(ctx, g.listTree, commit, folder, visit)
}

// listTree goes by the total, since a server may have smaller pages, and some versions call the last page truncated too.
func (g *giteaAPI) listTree(ctx context.Context, id string, recursive bool, visit func(entry) error) error {
	for page, listed := 1, 0; ; page++ {
		tree, _, err := g.sdk(ctx).GetTrees(g.owner, g.name, gitea.ListTreeOptions{Ref: id, Recursive: recursive, ListOptions: gitea.ListOptions{Page: page}})
		if err != nil {
			return err
		}
		if err := checkEntries(tree.TotalCount); err != nil {
			return err
		}
		for _, e := range tree.Entries {
			if err := visit(entry{path: e.Path, id: e.SHA, mode: e.Mode, size: e.Size}); err != nil {
				return err
			}
		}
		if listed += len(tree.Entries); listed >= tree.TotalCount {
			return nil
		}
		if len(tree.Entries) == 0 {
			return io.ErrUnexpectedEOF
		}
	}
}

func (g *giteaAPI) blob(ctx context.Context, id string) ([]byte, error) {
	blob, _, err := g.sdk(ctx).GetBlob(g.owner, g.name, id)
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(blob.Content)
}

func (g *giteaAPI) archive(ctx context.Context, commit, _ string, w io.Writer) error {
	archive, _, err := g.sdk(ctx).GetArchiveReader(g.owner, g.name, commit, gitea.TarGZArchive)
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = io.Copy(w, archive)
	return err
}

// push commits on the tip of the base, and not on the snapshot, so it names the blob that each file must still have.
func (g *giteaAPI) push(ctx context.Context, c Commit) (string, error) {
	options := gitea.ChangeFilesOptions{Branch: g.base, NewBranch: c.Branch, Message: c.Message}
	for _, path := range c.paths() {
		file := &gitea.ChangeFileOperation{Operation: "create", Path: path, Content: base64.StdEncoding.EncodeToString(c.Files[path])}
		if !c.creates(path) {
			file.Operation, file.SHA = "update", blobID(c.Parent.Files[path], len(c.Parent.Commit))
		}
		options.Files = append(options.Files, file)
	}
	changed, _, err := g.sdk(ctx).ChangeFiles(g.owner, g.name, options)
	if rejectionOf(err).mentions("branch already exists") {
		// Gitea cannot force a branch. Deleting one closes its pull requests from a queue, which could catch the next, so avoid that if possible.
		if id, err := g.pushedBefore(ctx, c); id != "" || err != nil {
			return id, err
		}
		if err := g.deleteBranch(ctx, c.Branch); err != nil {
			return "", err
		}
		changed, _, err = g.sdk(ctx).ChangeFiles(g.owner, g.name, options)
	}
	if r := rejectionOf(err); r.mentions("sha does not match", "file already exists", "file does not exist", "object does not exist") {
		return "", fault.Errorf(fault.Conflict, "a file changed on the branch %s after Slipway read it%s; a retry edits it afresh", g.base, r.quote())
	}
	if errors.Is(err, errInternal) {
		// That is all that Gitea says when a protection refuses a new branch. A Gitea that is down would not answer this either.
		if _, err := g.tip(ctx, c.Branch); rejected(err, http.StatusNotFound) {
			return "", &rejection{status: http.StatusForbidden, message: "status 500, as for a protected branch or a hook; Gitea's log has the cause"}
		}
	}
	if err != nil || changed.Commit == nil {
		return "", err
	}
	return changed.Commit.SHA, nil
}

// pushedBefore returns the ID of the branch's last commit if that makes just this change to the same parent.
func (g *giteaAPI) pushedBefore(ctx context.Context, c Commit) (string, error) {
	id, err := g.tip(ctx, c.Branch)
	if err != nil {
		return "", err
	}
	commit, _, err := g.sdk(ctx).GetSingleCommit(g.owner, g.name, id)
	if err != nil || len(commit.Parents) != 1 || commit.Parents[0].SHA != c.Parent.Commit || len(commit.Files) != len(c.Files) {
		return "", err
	}
	for _, file := range commit.Files {
		wanted, found := c.Files[file.Filename]
		content, _, err := g.sdk(ctx).GetFile(g.owner, g.name, id, file.Filename)
		if !found || err != nil || !bytes.Equal(content, wanted) {
			return "", nil //nolint:nilerr // the commit may have removed the file; replacing the branch is always right
		}
	}
	return id, nil
}

func (g *giteaAPI) deleteBranch(ctx context.Context, branch string) error {
	_, _, err := g.sdk(ctx).DeleteRepoBranch(g.owner, g.name, branch)
	return err
}
