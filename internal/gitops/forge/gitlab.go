package forge

import (
	"context"
	"encoding/base64"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"

	"slipway/internal/fleet"
)

type gitlabAPI struct {
	sdk           *gitlab.Client
	project, base string
}

func newGitLab(s *server, r fleet.Repository, project string) (*gitlabAPI, error) {
	// Only the API's address tells a sub-path from a group.
	if subPath := strings.Trim(strings.TrimSuffix(s.api.Path, "/api/v4"), "/"); subPath != "" && strings.Count(project, "/") > strings.Count(subPath, "/")+1 {
		project = strings.TrimPrefix(project, subPath+"/")
	}
	sdk, err := gitlab.NewAuthSourceClient(gitlab.Unauthenticated{},
		gitlab.WithBaseURL(s.api.String()),
		gitlab.WithHTTPClient(s.client(staticToken(r.Token))),
		gitlab.WithoutRetries(),
		gitlab.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)),
		gitlab.WithURLWarningLogger(slog.New(slog.DiscardHandler)),
	)
	return &gitlabAPI{sdk: sdk, project: project, base: r.Branch}, err
}

func (*gitlabAPI) rights() string { return "the scope api, and the role Developer or higher" }

func (g *gitlabAPI) defaultBranch(ctx context.Context) (string, error) {
	project, _, err := g.sdk.Projects.GetProject(g.project, nil, gitlab.WithContext(ctx))
	if err != nil {
		return "", err
	}
	return project.DefaultBranch, nil
}

func (g *gitlabAPI) mayPush(ctx context.Context) (bool, error) {
	project, _, err := g.sdk.Projects.GetProject(g.project, nil, gitlab.WithContext(ctx))
	if err != nil {
		return false, err
	}
	var roles []gitlab.AccessLevelValue
	if p := project.Permissions; p != nil && p.ProjectAccess != nil {
		roles = append(roles, p.ProjectAccess.AccessLevel)
	}
	if p := project.Permissions; p != nil && p.GroupAccess != nil {
		roles = append(roles, p.GroupAccess.AccessLevel)
	}
	// An administrator, or a member of an invited group, sees a private project without a role of their own.
	mayWrite := project.Visibility == gitlab.PrivateVisibility
	if len(roles) > 0 {
		mayWrite = slices.Max(roles) >= gitlab.DeveloperPermissions
	}
	if project.Archived || !mayWrite {
		return false, nil
	}
	token, _, err := g.sdk.PersonalAccessTokens.GetSinglePersonalAccessToken(gitlab.WithContext(ctx))
	if rejected(err, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound) { // not every kind of token can read itself
		return true, nil
	}
	return err == nil && slices.Contains(token.Scopes, "api"), err
}

func (g *gitlabAPI) tip(ctx context.Context, branch string) (string, error) {
	found, _, err := g.sdk.Branches.GetBranch(g.project, branch, gitlab.WithContext(ctx))
	if err != nil || found == nil || found.Commit == nil {
		return "", err
	}
	return found.Commit.ID, nil
}

func (g *gitlabAPI) list(ctx context.Context, commit, folder string, visit func(entry) error) error {
	options := &gitlab.ListTreeOptions{Ref: &commit, Recursive: new(true), ListOptions: gitlab.ListOptions{Pagination: "keyset", PerPage: 100}}
	if folder != "" {
		options.Path = &folder
	}
	for page := []gitlab.RequestOptionFunc(nil); ; {
		nodes, response, err := g.sdk.Repositories.ListTree(g.project, options, append(page, gitlab.WithContext(ctx))...)
		if rejected(err, http.StatusNotFound) && folder != "" && page == nil { // before 17.7, a missing folder gave an empty list
			return nil
		}
		if err != nil {
			return err
		}
		for _, node := range nodes {
			if err := visit(entry{path: node.Path, id: node.ID, mode: node.Mode}); err != nil {
				return err
			}
		}
		next, more := gitlab.WithNext(response)
		if !more || len(nodes) == 0 {
			return nil
		}
		page = []gitlab.RequestOptionFunc{next}
	}
}

func (g *gitlabAPI) blob(ctx context.Context, id string) ([]byte, error) {
	content, _, err := g.sdk.Repositories.RawBlobContent(g.project, id, gitlab.WithContext(ctx))
	return content, err
}

func (g *gitlabAPI) archive(ctx context.Context, commit, folder string, w io.Writer) error {
	options := &gitlab.ArchiveOptions{Format: new("tar.gz"), SHA: &commit}
	if folder != "" {
		options.Path = &folder
	}
	_, err := g.sdk.Repositories.StreamArchive(g.project, w, options, gitlab.WithContext(ctx))
	return err
}

func (g *gitlabAPI) push(ctx context.Context, c Commit) (string, error) {
	options := &gitlab.CreateCommitOptions{Branch: &c.Branch, CommitMessage: &c.Message, StartSHA: &c.Parent.Commit, Force: new(true)}
	for _, path := range c.paths() {
		action := gitlab.FileUpdate // which keeps the file's mode
		if c.creates(path) {
			action = gitlab.FileCreate
		}
		options.Actions = append(options.Actions,
			&gitlab.CommitActionOptions{Action: &action, FilePath: &path, Content: new(base64.StdEncoding.EncodeToString(c.Files[path])), Encoding: new("base64")})
	}
	commit, _, err := g.sdk.Commits.CreateCommit(g.project, options, gitlab.WithContext(ctx))
	if err != nil {
		return "", err
	}
	return commit.ID, nil
}

func (g *gitlabAPI) deleteBranch(ctx context.Context, branch string) error {
	_, err := g.sdk.Branches.DeleteBranch(g.project, branch, gitlab.WithContext(ctx))
	return err
}
