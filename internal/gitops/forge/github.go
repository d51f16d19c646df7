package forge

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-github/v93/github"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

type githubAPI struct {
	sdk               *github.Client
	owner, name, base string
	isApp             bool
}

func newGitHub(s *server, r fleet.Repository, project string) (*githubAPI, error) {
	g := &githubAPI{base: r.Branch, isApp: r.App != fleet.GitHubApp{}}
	g.owner, g.name, _ = strings.Cut(project, "/")
	client := s.client(staticToken(r.Token))
	if g.isApp {
		app, err := newGitHubApp(s, r.App, g.owner, g.name)
		if err != nil {
			return nil, err
		}
		client = s.client(app.token)
		client.Transport = app.forgetRevoked(client.Transport)
	}
	client.Transport = &etagCache{next: client.Transport}
	var err error
	g.sdk, err = githubSDK(s, client)
	return g, err
}

func githubSDK(s *server, client *http.Client) (*github.Client, error) {
	return github.NewClient(github.WithHTTPClient(client), github.WithURLs(new(s.api.String()+"/"), nil), github.WithDisableRateLimitCheck())
}

func (*githubAPI) rights() string {
	return "write access to this repository's Contents and Pull requests"
}

func (g *githubAPI) defaultBranch(ctx context.Context) (string, error) {
	repo, _, err := g.sdk.Repositories.Get(ctx, g.owner, g.name)
	return repo.GetDefaultBranch(), err
}

// mayPush cannot see the permissions of a fine-grained token, only those of its user. An app's were checked when it got its token.
func (g *githubAPI) mayPush(ctx context.Context) (bool, error) {
	repo, response, err := g.sdk.Repositories.Get(ctx, g.owner, g.name)
	if err != nil {
		return false, err
	}
	scopes := strings.Split(strings.ReplaceAll(response.Header.Get("X-OAuth-Scopes"), " ", ""), ",")
	inScope := scopes[0] == "" || slices.Contains(scopes, "repo") || slices.Contains(scopes, "public_repo")
	return !repo.GetArchived() && (g.isApp || repo.GetPermissions().GetPush() && inScope), nil
}

func (g *githubAPI) tip(ctx context.Context, branch string) (string, error) {
	ref, _, err := g.sdk.Git.GetRef(ctx, g.owner, g.name, "heads/"+branch)
	return ref.GetObject().GetSHA(), err
}

func (g *githubAPI) list(ctx context.Context, commit, folder string, visit func(entry) error) error {
	return listFolder(ctx, g.listTree, commit, folder, visit)
}

// listTree takes a tree that GitHub truncates one level at a time, since there are no pages.
func (g *githubAPI) listTree(ctx context.Context, id string, recursive bool, visit func(entry) error) error {
	tree, _, err := g.sdk.Git.GetTree(ctx, g.owner, g.name, id, recursive)
	switch {
	case err != nil:
		return err
	case tree.GetTruncated() && (!recursive || len(tree.Entries) >= maxEntries):
		return fault.Errorf(fault.TooLarge, "a folder of the repository has more files than GitHub lists; %s", narrowPath)
	case tree.GetTruncated():
		return g.listTree(ctx, id, false, func(e entry) error {
			if err := visit(e); err != nil || !e.isFolder() {
				return err
			}
			return g.listTree(ctx, e.id, true, below(e.path, visit))
		})
	}
	for _, e := range tree.Entries {
		if err := visit(entry{path: e.GetPath(), id: e.GetSHA(), mode: e.GetMode(), size: int64(e.GetSize())}); err != nil {
			return err
		}
	}
	return nil
}

func (g *githubAPI) blob(ctx context.Context, id string) ([]byte, error) {
	content, _, err := g.sdk.Git.GetBlobRaw(ctx, g.owner, g.name, id)
	return content, err
}

func (g *githubAPI) archive(ctx context.Context, commit, _ string, w io.Writer) error {
	request, err := g.sdk.NewRequest(ctx, http.MethodGet, fmt.Sprintf("repos/%s/%s/tarball/%s", g.owner, g.name, commit), nil)
	if err == nil {
		_, err = g.sdk.Do(request, w)
	}
	return err
}

func (g *githubAPI) push(ctx context.Context, c Commit) (string, error) {
	parent, _, err := g.sdk.Git.GetCommit(ctx, g.owner, g.name, c.Parent.Commit)
	if err != nil {
		return "", err
	}
	var entries []*github.TreeEntry
	for _, path := range c.paths() {
		// Content inside a tree would have to be UTF-8.
		blob, _, err := g.sdk.Git.CreateBlob(ctx, g.owner, g.name, github.Blob{Content: base64.StdEncoding.EncodeToString(c.Files[path]), Encoding: new("base64")})
		if err != nil {
			return "", err
		}
		mode := modeFile
		if c.Parent.tree[path].mode == modeExecutable {
			mode = modeExecutable
		}
		entries = append(entries, &github.TreeEntry{Path: &path, Mode: &mode, Type: new("blob"), SHA: new(blob.GetSHA())})
	}
	tree, _, err := g.sdk.Git.CreateTree(ctx, g.owner, g.name, parent.GetTree().GetSHA(), entries)
	if err != nil {
		return "", err
	}
	commit, _, err := g.sdk.Git.CreateCommit(ctx, g.owner, g.name,
		github.Commit{Message: &c.Message, Tree: &github.Tree{SHA: tree.SHA}, Parents: []*github.Commit{{SHA: &c.Parent.Commit}}}, nil)
	if err != nil {
		return "", err
	}
	_, _, err = g.sdk.Git.CreateRef(ctx, g.owner, g.name, github.CreateRef{Ref: "refs/heads/" + c.Branch, SHA: commit.GetSHA()})
	if rejectionOf(err).mentions("already exists") {
		_, _, err = g.sdk.Git.UpdateRef(ctx, g.owner, g.name, "heads/"+c.Branch, github.UpdateRef{SHA: commit.GetSHA(), Force: new(true)})
	}
	return commit.GetSHA(), err
}

func (g *githubAPI) deleteBranch(ctx context.Context, branch string) error {
	_, err := g.sdk.Git.DeleteRef(ctx, g.owner, g.name, "heads/"+branch)
	return err
}
