//go:build e2e

// Package forges tests the forge client on a real Gitea.
package forges

import (
	"fmt"
	"os"
	"testing"

	"code.gitea.io/sdk/gitea"

	"slipway/internal/e2e/rig"
	"slipway/internal/fleet"
	"slipway/internal/gitops/forge/forgetest"
	"slipway/internal/testkit"
)

var server *rig.Gitea

func TestMain(m *testing.M) {
	var err error
	if server, err = rig.NewGitea(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer func() { testkit.Check(server.Stop()) }()
	m.Run()
}

// repository is a forgetest.Repository.
type repository struct {
	t    *testing.T
	real *rig.GiteaRepository
}

func start(t *testing.T) (forgetest.Subject, *rig.GiteaRepository) {
	r := server.CreateRepository(t, nil)
	return forgetest.Subject{T: t, Repository: repository{t, r}, Client: forgetest.Connect(r.Entry())}, r
}

func (r repository) Entry(role forgetest.Role) fleet.Repository {
	if role == forgetest.Stranger {
		testkit.Must(server.Person.DeleteCollaborator(rig.GiteaPerson, r.real.Name, rig.GiteaBot))
		return r.real.Entry()
	}
	mode := map[forgetest.Role]gitea.AccessMode{forgetest.Reader: gitea.AccessModeRead, forgetest.Writer: gitea.AccessModeWrite, forgetest.Admin: gitea.AccessModeAdmin}[role]
	testkit.Must(server.Person.AddCollaborator(rig.GiteaPerson, r.real.Name, rig.GiteaBot, gitea.AddCollaboratorOption{Permission: &mode}))
	return r.real.Entry()
}

func (r repository) Commit(branch string, files forgetest.Files) string {
	return r.real.CommitTo(r.t, branch, "Change files", files)
}

func (r repository) Protect(pattern string) {
	r.real.Protect(r.t, gitea.CreateBranchProtectionOption{RuleName: pattern, RequiredApprovals: 1, EnableStatusCheck: true, StatusCheckContexts: []string{"ci"}})
}

func (r repository) OpenFromFork(branch string) {
	bot := server.As(r.t, rig.GiteaBot)
	fork := result(bot.CreateFork(rig.GiteaPerson, r.real.Name, gitea.CreateForkOption{}))
	result(bot.CreateFile(rig.GiteaBot, fork.Name, "fork.txt", gitea.CreateFileOptions{FileOptions: gitea.FileOptions{BranchName: "main", NewBranchName: branch}, Content: "eA=="}))
	result(bot.CreatePullRequest(rig.GiteaPerson, r.real.Name, gitea.CreatePullRequestOption{Head: rig.GiteaBot + ":" + branch, Base: "main", Title: "From a fork"}))
}

func (r repository) SetCheck(p fleet.PullStatus, name string, state fleet.ChecksState) {
	states := map[fleet.ChecksState]gitea.StatusState{fleet.ChecksPending: gitea.StatusPending, fleet.ChecksPassed: gitea.StatusSuccess, fleet.ChecksFailing: gitea.StatusFailure}
	r.real.SetStatus(r.t, p.Head, name, states[state])
}

func (r repository) File(branch, path string) string { return r.real.File(r.t, branch, path) }
func (r repository) Branches() []string              { return r.real.Branches(r.t) }
func (r repository) CountPulls() int                 { return len(r.real.Pulls(r.t)) }
func (r repository) Comments(number int64) []string  { return r.real.Comments(r.t, number) }
func (r repository) Approve(number int64)            { r.real.Review(r.t, number, gitea.ReviewStateApproved) }
func (r repository) Merge(number int64)              { r.real.Merge(r.t, number) }
func (r repository) Close(number int64)              { r.real.Close(r.t, number) }

// result is testkit.Must for a call of Gitea's SDK.
func result[T any](value T, _ *gitea.Response, err error) T { return testkit.Must(value, err) }
