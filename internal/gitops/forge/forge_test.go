package forge_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/gitops/forge/forgetest"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/sandbox/sim"
	"slipway/internal/testkit"
)

func TestTheStandInsBehaveAsEveryForgeMust(t *testing.T) {
	for _, kind := range []fleet.Forge{fleet.GitHub, fleet.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			forgetest.Run(t, func(t *testing.T) forgetest.Repository { return start(t, kind).Repository })
		})
	}
}

// bench is a stand-in, a client of it, and a record of the calls between them.
type bench struct {
	forgetest.Subject
	sim *forgesim.Forge

	mu    sync.Mutex
	calls []string
}

func start(t *testing.T, kind fleet.Forge) *bench {
	b := &bench{}
	host := testkit.Must(sim.Start(time.Millisecond, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			name, _, _ := forgesim.DescribeRequest(r)
			b.mu.Lock()
			b.calls = append(b.calls, name)
			b.mu.Unlock()
			next.ServeHTTP(w, r)
		})
	}))
	t.Cleanup(host.Close)
	b.sim = forgesim.Start(host, kind)
	b.Subject = forgetest.Subject{T: t, Repository: standIn{b.sim}, Client: forgetest.Connect(b.sim.Repository())}
	return b
}

func onBoth(t *testing.T, test func(*testing.T, *bench)) {
	for _, kind := range []fleet.Forge{fleet.GitHub, fleet.GitLab} {
		t.Run(string(kind), func(t *testing.T) { test(t, start(t, kind)) })
	}
}

// takeCalls returns the calls since it was last called.
func (b *bench) takeCalls() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	calls := b.calls
	b.calls = nil
	return calls
}

// standIn is a forgetest.Repository.
type standIn struct{ *forgesim.Forge }

func (s standIn) Entry(role forgetest.Role) fleet.Repository {
	roles := map[forgetest.Role]forgesim.Role{
		forgetest.Stranger: forgesim.Stranger, forgetest.Reader: forgesim.Reader, forgetest.Writer: forgesim.Writer, forgetest.Admin: forgesim.Admin,
	}
	s.Configure(func(settings *forgesim.Settings) { settings.Role = roles[role] })
	return s.Repository()
}

func (s standIn) Commit(branch string, files forgetest.Files) string {
	return s.Push(branch, "Change files", files)
}

func (s standIn) File(branch, path string) string {
	_, files := s.Read(branch)
	return files[path]
}

func (s standIn) Protect(pattern string) {
	s.Forge.Protect(pattern, forgesim.Protection{Approval: true, Checks: []string{"ci"}})
}

func (s standIn) SetCheck(p fleet.PullStatus, name string, state fleet.ChecksState) {
	s.Forge.SetCheck(p.Number, name, state)
}

func (s standIn) OpenFromFork(branch string)     { s.Forge.OpenFromFork(branch) }
func (s standIn) CountPulls() int                { return len(s.Pulls()) }
func (s standIn) Comments(number int64) []string { return s.Pulls()[number-1].Comments }
func (s standIn) Merge(number int64)             { testkit.Check(s.Forge.Merge(number)) }
