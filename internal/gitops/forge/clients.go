package forge

import (
	"cmp"
	"net/url"
	"strings"
	"sync"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Clients keeps one client for each repository, and replaces it when its entry changes. The zero value is ready.
type Clients struct {
	mu     sync.Mutex
	byName map[string]*client
}

// For returns the client of a repository. It does no I/O.
func (c *Clients) For(r fleet.Repository) (Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept, found := c.byName[r.Name]; found && sameAccess(kept.repo, r) {
		return kept, nil
	}
	made, err := newClient(r, time.Now)
	if err != nil {
		return nil, err
	}
	if c.byName == nil {
		c.byName = map[string]*client{}
	}
	c.byName[r.Name] = made
	return made, nil
}

// sameAccess compares all that a client uses.
func sameAccess(a, b fleet.Repository) bool {
	return a.Forge == b.Forge && a.URL == b.URL && a.Branch == b.Branch && a.APIURL == b.APIURL && a.Token == b.Token && a.App == b.App && a.CA == b.CA
}

func newClient(r fleet.Repository, now func() time.Time) (*client, error) {
	var err error
	if r.URL, err = ParseURL(r.Forge, r.URL); err != nil {
		return nil, err
	}
	web, err := url.Parse(r.URL)
	if err != nil {
		return nil, err
	}
	root, project := locate(r.Forge, web)
	address, err := url.Parse(strings.TrimRight(cmp.Or(r.APIURL, root), "/"))
	if err != nil || !isPrivate(address) {
		return nil, fault.Errorf(fault.Invalid, "the API's URL of repository %s must start with https://", r.Name)
	}

	s := newServer(address, r.CA, now)
	c := &client{repo: r, web: web, server: s}
	switch r.Forge {
	case fleet.GitHub:
		c.api, err = newGitHub(s, r, project)
	case fleet.GitLab:
		c.api, err = newGitLab(s, r, project)
	case fleet.Gitea:
		c.api = newGitea(s, r, project)
	default:
		err = fault.Errorf(fault.Invalid, "the type of repository %s must be github, gitlab or gitea", r.Name)
	}
	c.files = newFileCache(c.api)
	return c, err
}

// locate splits a web address into the usual address of the API, and the repository's full name.
func locate(f fleet.Forge, web *url.URL) (api, project string) {
	origin, project := web.Scheme+"://"+web.Host, strings.TrimPrefix(web.Path, "/")
	switch {
	case f == fleet.GitLab:
		return origin + "/api/v4", project
	case f == fleet.Gitea:
		segments := strings.Split(web.Path, "/")
		subPath := len(segments) - 2
		return origin + strings.Join(segments[:subPath], "/") + "/api/v1", strings.Join(segments[subPath:], "/")
	case web.Host == "github.com" || strings.HasSuffix(web.Host, ".ghe.com"):
		return "https://api." + web.Host, project
	default:
		return origin + "/api/v3", project
	}
}
