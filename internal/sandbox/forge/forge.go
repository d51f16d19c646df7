// Package forgesim simulates GitHub and GitLab: their REST APIs over one private Git repository, and a page for each pull request.
// It follows their API documentation, and has never been compared with the real servers.
package forgesim

import (
	"crypto/rand"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/sandbox/sim"
)

// Branch is the repository's default branch.
const Branch = "main"

// The users that appear in answers.
const (
	Bot    = "slipway-bot" // owns the token
	Person = "maintainer"  // does what a test or a page does
)

// Role is what the token's user may do in the repository.
type Role int

// The roles.
const (
	Stranger Role = iota // the repository is private, so it seems not to exist
	Reader
	Writer
	Admin // on GitHub, merges past a branch's protection
)

// Settings are what the administrators of a forge and a repository choose.
type Settings struct {
	Role Role
	// ReadOnlyToken limits the token to reading, whatever its user may do.
	ReadOnlyToken bool
	// Protected holds the protection of each branch that matches a pattern of path.Match. The token cannot push to those, or delete them.
	Protected map[string]Protection
	// MergeMethods are those allowed, of "merge", "squash" and "rebase". GitLab uses the first.
	MergeMethods []string
	// CI is how long a check called "validate" takes to pass on each new pull request. Zero means that there is none.
	CI time.Duration

	PageSize      int           // the most items on a page, whatever the client asks for
	TreeLimit     int           // the most entries in GitHub's answer for a recursive tree
	TokenLifetime time.Duration // of a GitHub App's installation tokens
}

// Protection is what a pull request needs before it can be merged into a branch.
type Protection struct {
	Approval bool
	Queue    bool     // a ruleset gives it GitHub's merge queue, which the token may bypass
	Checks   []string // GitLab has no such list, and needs the whole pipeline to succeed if there is any
}

// Forge is one server with one repository. Its exported methods act as a person would, and panic where a person could not.
type Forge struct {
	kind        fleet.Forge
	origin      string // the server's URL
	downloads   string // the URL of the other server, to which GitHub redirects for an archive
	fullName    string
	token       string
	interceptor atomic.Pointer[Interceptor]

	mu sync.Mutex
	objects
	settings Settings
	branches map[string]*commit
	pulls    []*pull
	checks   map[*commit][]check
	tokens   map[string]time.Time // when each expires; zero for never
	quota    quota
	watchers []func()
}

// Start serves GitHub or GitLab in plain HTTP until the host is closed. The repository has one commit, with a README.
func Start(host *sim.Host, kind fleet.Forge) *Forge {
	f := &Forge{
		kind: kind, objects: newObjects(), branches: map[string]*commit{}, checks: map[*commit][]check{},
		settings: Settings{
			Role: Writer, Protected: map[string]Protection{}, MergeMethods: []string{"merge", "squash", "rebase"},
			PageSize: 5, TreeLimit: 100_000, TokenLifetime: time.Hour,
		},
	}
	api, pages := http.NewServeMux(), http.NewServeMux()
	switch kind {
	case fleet.GitHub:
		f.fullName, f.token = "platform/fleet", "ghp_"+rand.Text()
		github{f}.route(api)
		f.downloads = "http://" + sim.Must(host.Listen(host.Middleware(f.intercepted(f.serve(github{f}.download)))))
	case fleet.GitLab:
		f.fullName, f.token = "platform/clusters/fleet", "glpat-"+rand.Text()
		gitlab{f}.route(api)
	default:
		panic("sandbox: there is no stand-in for " + kind)
	}
	f.tokens = map[string]time.Time{f.token: {}}
	f.branches[Branch] = f.putCommit(f.putTree(listing{"README.md": {Regular, f.putBlob([]byte("# Fleet\n"))}}), "Add a README")
	pages.Handle("/api/", host.Middleware(f.intercepted(api)))
	f.routePages(pages)
	f.origin = "http://" + sim.Must(host.Listen(pages))
	return f
}

// Repository returns the config's entry, with a token. It selects every cluster.
func (f *Forge) Repository() fleet.Repository {
	return fleet.Repository{
		RepositoryRef: fleet.RepositoryRef{Name: "fleet", Forge: f.kind, URL: f.url(), Branch: Branch},
		Token:         fleet.BearerToken(f.token),
	}
}

func (f *Forge) url() string { return f.origin + "/" + f.fullName }

// Configure changes the settings.
func (f *Forge) Configure(change func(*Settings)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.settings)
}

// Protect protects the branches that match a pattern.
func (f *Forge) Protect(pattern string, p Protection) {
	f.Configure(func(s *Settings) { s.Protected[pattern] = p })
}

func (f *Forge) protection(branch string) (_ Protection, protected bool) {
	for pattern, p := range f.settings.Protected {
		if sim.Must(path.Match(pattern, branch)) {
			return p, true
		}
	}
	return Protection{}, false
}

func (f *Forge) protected(branch string) bool {
	_, protected := f.protection(branch)
	return protected
}

// RevokeTokens revokes the repository's token, and each that a GitHub App has got so far.
func (f *Forge) RevokeTokens() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.tokens)
}

// RestoreToken makes the repository's token work again.
func (f *Forge) RestoreToken() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tokens[f.token] = time.Time{}
}

func (f *Forge) readOnly() bool { return f.settings.Role == Reader || f.settings.ReadOnlyToken }

func (f *Forge) accepts(token string) bool {
	expires, known := f.tokens[token]
	return known && (expires.IsZero() || time.Now().Before(expires))
}
