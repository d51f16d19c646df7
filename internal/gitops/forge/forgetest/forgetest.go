// Package forgetest holds the behaviour that a client must have on every forge, real or simulated.
package forgetest

import (
	"maps"
	"path"
	"slices"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/gitops/forge"
	"slipway/internal/testkit"
)

// Files holds the text of files by their paths.
type Files = map[string]string

// Role is what a token's user may do in a repository.
type Role int

// The roles.
const (
	Stranger Role = iota
	Reader
	Writer
	Admin
)

// Repository is a new private repository whose default branch is main. Its methods act as a person would.
type Repository interface {
	// Entry returns the config's entry, with a token of that role. Earlier tokens may change their role too.
	Entry(Role) fleet.Repository
	Commit(branch string, files Files) (id string)
	File(branch, path string) string
	Branches() []string
	// Protect forbids pushes to the branches that match. A merge into one needs an approval and the check "ci".
	Protect(pattern string)

	OpenFromFork(branch string)
	CountPulls() int
	Comments(number int64) []string
	SetCheck(p fleet.PullStatus, name string, state fleet.ChecksState)
	Approve(number int64)
	Merge(number int64)
	Close(number int64)
}

// Run runs each case on a repository of its own.
func Run(t *testing.T, create func(*testing.T) Repository) {
	cases := maps.Clone(fileCases)
	maps.Copy(cases, accessCases)
	maps.Copy(cases, pullCases)
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) {
			repo := create(t)
			cases[name](t, Subject{T: t, Repository: repo, Client: Connect(repo.Entry(Writer))})
		})
	}
}

// Connect returns a client with nothing in its caches.
func Connect(r fleet.Repository) forge.Client { return testkit.Must(new(forge.Clients).For(r)) }

// Subject is a repository, and a client that may write to it.
type Subject struct {
	T *testing.T
	Repository
	Client forge.Client
}

// The file and the branch of Propose.
const (
	File   = "clusters/prod.yaml"
	Branch = "slipway/prod-1"

	Before = "name: prod\n\nversion: v1.33.0\n\nreplicas: 3\n"
	After  = "name: prod\n\nversion: v1.34.0\n\nreplicas: 3\n"
)

// IsYAML is what a read wants.
func IsYAML(name string) bool { return path.Ext(name) == ".yaml" }

// Read returns the YAML files below a folder.
func (s Subject) Read(folder string) forge.Snapshot {
	s.T.Helper()
	snapshot, err := s.Client.Read(s.T.Context(), folder, IsYAML)
	s.OK(err)
	return snapshot
}

// Change returns a commit of these files on the present tip.
func (s Subject) Change(files Files) forge.Commit {
	s.T.Helper()
	c := forge.Commit{Parent: s.Read(""), Branch: Branch, Message: "Upgrade prod", Files: map[string][]byte{}}
	for name, text := range files {
		c.Files[name] = []byte(text)
	}
	return c
}

// Push pushes a commit, and returns its ID.
func (s Subject) Push(c forge.Commit) string {
	s.T.Helper()
	id, err := s.Client.Push(s.T.Context(), c)
	s.OK(err)
	return id
}

// Open opens the pull request of Branch.
func (s Subject) Open() fleet.PullStatus {
	s.T.Helper()
	p, err := s.Client.Open(s.T.Context(), Branch, "Upgrade prod", "The plan.")
	s.OK(err)
	return p
}

// Propose commits File, and opens a pull request that changes it from Before to After.
func (s Subject) Propose() fleet.PullStatus {
	s.T.Helper()
	s.Commit("main", Files{File: Before})
	s.Push(s.Change(Files{File: After}))
	return s.Open()
}

// Await polls a pull request until it meets a condition, since forges work in the background.
func (s Subject) Await(number int64, met func(fleet.PullStatus) bool) (p fleet.PullStatus) {
	s.T.Helper()
	if !testkit.Eventually(time.Minute, func() bool {
		var err error
		p, err = s.Client.Get(s.T.Context(), number)
		s.OK(err)
		return met(p)
	}) {
		s.T.Fatalf("the pull request stayed at %+v", p)
	}
	return p
}

// Unblocked is a condition for Await.
func Unblocked(p fleet.PullStatus) bool { return p.Blocked == "" }

// OK ends the test on an error.
func (s Subject) OK(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// Text returns the files of a snapshot.
func Text(s forge.Snapshot) Files {
	files := Files{}
	for name, content := range s.Files {
		files[name] = string(content)
	}
	return files
}
