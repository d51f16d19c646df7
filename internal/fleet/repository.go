package fleet

import (
	"slices"

	"slipway/internal/selector"
)

// Forge is the kind of server that hosts a repository.
type Forge string

// The forges.
const (
	GitHub Forge = "github"
	GitLab Forge = "gitlab"
	Gitea  Forge = "gitea"
)

// Forges lists every forge.
var Forges = []Forge{GitHub, GitLab, Gitea}

// Repository is an entry of the config's repositories.
type Repository struct {
	RepositoryRef
	Selector selector.Selector
	APIURL   string      // empty if it follows from the URL
	Token    BearerToken // empty if App is set
	App      GitHubApp
	CA       string // PEM certificates to trust in place of the system's
}

// RepositoryRef is the part of a repository's entry that a plan records. It holds no credential.
type RepositoryRef struct {
	Name   string `json:"name"`
	Forge  Forge  `json:"type"`
	URL    string `json:"url"` // its web address, with no .git and no final slash
	Branch string `json:"branch"`
	Path   string `json:"path,omitempty"`  // the folder to search, with no slash at either end; empty for all
	Merge  bool   `json:"merge,omitempty"` // Slipway merges its own pull requests
}

// GitHubApp signs in to GitHub in place of a token. The zero value is none.
type GitHubApp struct {
	ID         string      // the app's ID, or its client ID
	PrivateKey BearerToken // PEM
}

// Repositories are the config's repositories.
type Repositories []Repository

// For returns the first repository that selects a cluster with these labels.
func (all Repositories) For(labels map[string]string) (Repository, bool) {
	return all.first(func(r Repository) bool { return r.Selector.Matches(labels) })
}

// Holding returns an entry for the repository and branch of a plan. Entries may have been renamed or reordered since.
func (all Repositories) Holding(planned RepositoryRef) (Repository, bool) {
	if r, found := all.first(func(r Repository) bool { return r.Name == planned.Name && r.sameBranch(planned) }); found {
		return r, true
	}
	return all.first(func(r Repository) bool { return r.sameBranch(planned) })
}

func (all Repositories) first(matches func(Repository) bool) (Repository, bool) {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i], true
	}
	return Repository{}, false
}

func (r RepositoryRef) sameBranch(other RepositoryRef) bool {
	return r.Forge == other.Forge && r.URL == other.URL && r.Branch == other.Branch
}
