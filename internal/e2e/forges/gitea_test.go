//go:build e2e

package forges

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"

	"slipway/internal/e2e/rig"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/forge/forgetest"
	"slipway/internal/testkit"
)

func TestGiteaBehavesAsEveryForgeMust(t *testing.T) {
	forgetest.Run(t, func(t *testing.T) forgetest.Repository {
		s, _ := start(t)
		return s.Repository
	})
}

// through gives the subject a client that reaches Gitea under a sub-path, and calls before on each request.
func through(s *forgetest.Subject, before func(*http.Request)) *httputil.ReverseProxy {
	forward := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(server.URL)))
	gateway := http.StripPrefix("/git", forward)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before(r)
		gateway.ServeHTTP(w, r)
	}))
	s.T.Cleanup(proxy.Close)
	entry := s.Entry(forgetest.Writer)
	entry.URL = strings.Replace(entry.URL, server.URL, proxy.URL+"/git", 1)
	s.Client = forgetest.Connect(entry)
	return forward
}

// misreport gives the subject a client that sees one text in place of another in each answer.
func misreport(s *forgetest.Subject, text, seen string) {
	through(s, func(*http.Request) {}).ModifyResponse = func(r *http.Response) error {
		defer r.Body.Close()
		body, err := io.ReadAll(r.Body)
		r.Header.Del("Content-Length")
		r.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), text, seen)))
		return err
	}
}

func TestACheckThatStaysQueuedIsNoConflict(t *testing.T) {
	s, _ := start(t)
	p := s.Propose()
	s.Commit("main", forgetest.Files{forgetest.File: strings.Replace(forgetest.Before, "replicas: 3", "replicas: 5", 1)})
	// An idle Gitea ends its check too soon to be seen at it.
	misreport(&s, `"mergeable":true`, `"mergeable":false`)
	testkit.WantError(t, s.Client.Merge(t.Context(), p.Number, p.Head), fault.Unavailable, "still checking")
}

func TestManyFilesTakeFewCallsAndAnUnchangedTipTakesOne(t *testing.T) {
	s, _ := start(t)
	files := forgetest.Numbered("clusters", 120)
	s.Commit("main", files)
	s.Commit("main", forgetest.Files{".gitattributes": "*.yaml text eol=crlf\n"})
	var calls atomic.Int64
	through(&s, func(*http.Request) { calls.Add(1) })

	testkit.WantEqual(t, forgetest.Text(s.Read("clusters")), files)
	testkit.WantEqual(t, calls.Swap(0), 5) // the tip, the root, two pages and the archive
	s.Read("clusters")
	testkit.WantEqual(t, calls.Load(), 1)
}

func TestACommitThatArrivesJustBeforeTheMergeIsNotMerged(t *testing.T) {
	s, _ := start(t)
	p := s.Propose()
	misreport(&s, s.Commit(forgetest.Branch, forgetest.Files{"extra.yaml": "x"}), p.Head)
	// Until Gitea has checked the commit, it refuses any merge.
	var err error
	testkit.Eventually(time.Minute, func() bool {
		err = s.Client.Merge(t.Context(), p.Number, p.Head)
		return err == nil || strings.Contains(err.Error(), "head out of date")
	})
	testkit.WantError(t, err, fault.Unavailable, "head out of date")
	testkit.WantEqual(t, s.File("main", forgetest.File), forgetest.Before)
}

func TestTheSamePushAgainDeletesNoBranch(t *testing.T) {
	s, _ := start(t)
	through(&s, func(r *http.Request) {
		if r.Method == http.MethodDelete {
			t.Errorf("%s was deleted", r.URL.Path)
		}
	})
	change := s.Change(forgetest.Files{forgetest.File: forgetest.After, "zürich #1.yaml": "a\r\n"})
	testkit.WantEqual(t, s.Push(change), s.Push(change))
}

func TestAPushKeepsNoEarlierCommitThatLacksAFileOrHasAnotherParent(t *testing.T) {
	s, _ := start(t)
	s.Push(s.Change(forgetest.Files{"a.yaml": "a"}))
	s.Push(s.Change(forgetest.Files{"a.yaml": "a", "b.yaml": "b"}))
	testkit.WantEqual(t, s.File(forgetest.Branch, "b.yaml"), "b")

	theirs := s.Commit(forgetest.Branch, forgetest.Files{"c.yaml": "c"})
	if s.Push(s.Change(forgetest.Files{"c.yaml": "c"})) == theirs {
		t.Error("a commit that brings other changes with it was taken for Slipway's own")
	}
}

func TestTheCheckSeesAnArchivedRepository(t *testing.T) {
	s, r := start(t)
	result(server.Person.EditRepo(rig.GiteaPerson, r.Name, gitea.EditRepoOption{Archived: new(true)}))
	testkit.WantError(t, s.Client.Check(t.Context()), fault.Refused, "must not be archived")
}

func TestAFileThatAppearedSinceTheReadIsNotReplaced(t *testing.T) {
	s, _ := start(t)
	change := s.Change(forgetest.Files{forgetest.File: forgetest.After})
	s.Commit("main", forgetest.Files{forgetest.File: forgetest.Before})
	_, err := s.Client.Push(t.Context(), change)
	testkit.WantError(t, err, fault.Conflict, "after Slipway read it")
}

func TestSymlinksAndSubmodulesAreSkippedAndModesAreKept(t *testing.T) {
	s, r := start(t)
	dir := t.TempDir()
	git := func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "git", append([]string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v\n%s", args[0], err, out)
		}
		return string(out)
	}
	git("clone", strings.Replace(r.CloneURL, "://", "://"+rig.GiteaPerson+":"+rig.GiteaPassword+"@", 1), ".")
	testkit.Check(os.WriteFile(filepath.Join(dir, "run.yaml"), []byte("old"), 0o755))
	testkit.Check(os.Symlink("run.yaml", filepath.Join(dir, "link.yaml")))
	git("add", ".")
	git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",module.yaml")
	git("commit", "-m", "Add files")
	git("push")

	testkit.WantEqual(t, forgetest.Text(s.Read("")), forgetest.Files{"run.yaml": "old"})
	id := s.Push(s.Change(forgetest.Files{"run.yaml": "new"}))
	git("fetch")
	testkit.WantEqual(t, strings.Fields(git("ls-tree", id, "run.yaml"))[0], "100755")
}

func TestTheCheckSeesATokenWhoseScopeOnlyReads(t *testing.T) {
	_, r := start(t)
	entry := r.Entry()
	entry.Token = fleet.BearerToken(server.Token(t, rig.GiteaBot, "read:repository"))
	testkit.WantError(t, forgetest.Connect(entry).Check(t.Context()), fault.Refused, "the scope write:repository")
}

func TestATokenThatMayNotCommentStillCloses(t *testing.T) {
	s, r := start(t)
	entry := r.Entry()
	entry.Token = fleet.BearerToken(server.Token(t, rig.GiteaBot, "write:repository"))
	s.Client = forgetest.Connect(entry)
	p := s.Propose()
	s.OK(s.Client.Close(t.Context(), p.Number, "Cancelled."))
	testkit.WantEqual(t, r.Pulls(t)[0].State, gitea.StateClosed)
	testkit.WantEqual(t, r.Pulls(t)[0].Body, "The plan.")
}

func TestAnOldPullRequestIntoABranchWithASlashIsFound(t *testing.T) {
	s, r := start(t)
	result(server.Person.CreateBranch(rig.GiteaPerson, r.Name, gitea.CreateBranchOption{BranchName: "env/prod"}))
	entry := r.Entry()
	entry.Branch = "env/prod"
	s.Client = forgetest.Connect(entry)
	s.Push(s.Change(forgetest.Files{forgetest.File: forgetest.After}))
	p := s.Open()
	s.Close(p.Number)
	s.OK(s.Client.DeleteBranch(t.Context(), forgetest.Branch))
	for i := range 11 { // more than a page
		branch := fmt.Sprint("other-", i)
		result(server.Person.CreateBranch(rig.GiteaPerson, r.Name, gitea.CreateBranchOption{BranchName: branch}))
		result(server.Person.CreatePullRequest(rig.GiteaPerson, r.Name, gitea.CreatePullRequestOption{Head: branch, Base: "main", Title: branch}))
	}
	found, err := s.Client.Find(t.Context(), forgetest.Branch)
	s.OK(err)
	testkit.WantEqual(t, found.Number, p.Number)
}

func TestAPullRequestWithAnotherBaseIsFoundAndNotMerged(t *testing.T) {
	s, r := start(t)
	p := s.Propose()
	result(server.Person.CreateBranch(rig.GiteaPerson, r.Name, gitea.CreateBranchOption{BranchName: "staging"}))
	result(server.Person.EditPullRequest(rig.GiteaPerson, r.Name, p.Number, gitea.EditPullRequestOption{Base: "staging"}))
	testkit.WantEqual(t, s.Open().Number, p.Number)
	testkit.WantError(t, s.Client.Merge(t.Context(), p.Number, p.Head), fault.Conflict, "now merges into staging")
}

func TestADraftAndAnObjectionBlock(t *testing.T) {
	s, r := start(t)
	p := s.Propose()
	r.Protect(t, gitea.CreateBranchProtectionOption{RuleName: "main", BlockOnRejectedReviews: true})
	r.Review(t, p.Number, gitea.ReviewStateRequestChanges)
	s.Await(p.Number, func(p fleet.PullStatus) bool { return p.Blocked == "a reviewer has asked for changes" })
	r.Review(t, p.Number, gitea.ReviewStateApproved)
	s.Await(p.Number, forgetest.Unblocked)

	result(server.Person.EditPullRequest(rig.GiteaPerson, r.Name, p.Number, gitea.EditPullRequestOption{Title: "WIP: Upgrade prod"}))
	p = testkit.Must(s.Client.Get(t.Context(), p.Number))
	testkit.WantEqual(t, []any{p.Blocked, p.Conflict}, []any{"it is a draft", false})
}

func TestRulesThatGiteaDoesNotShowStillHoldAnAdministrator(t *testing.T) {
	for cause, rule := range map[string]gitea.CreateBranchProtectionOption{
		"not allowed to merge": {EnableMergeWhitelist: true, MergeWhitelistUsernames: []string{rig.GiteaPerson}},
		"behind":               {BlockOnOutdatedBranch: true},
	} {
		t.Run(cause, func(t *testing.T) {
			s, r := start(t)
			p := s.Propose()
			s.Commit("main", forgetest.Files{"other.yaml": "x"})
			rule.RuleName = "main"
			r.Protect(t, rule)
			s.Client = forgetest.Connect(s.Entry(forgetest.Admin))
			s.Await(p.Number, forgetest.Unblocked)
			testkit.WantError(t, s.Client.Merge(t.Context(), p.Number, p.Head), fault.Refused, cause)
			testkit.WantEqual(t, s.File("main", forgetest.File), forgetest.Before)
		})
	}
}

func TestAMergeUsesAMethodThatTheRepositoryAllows(t *testing.T) {
	s, r := start(t)
	result(server.Person.EditRepo(rig.GiteaPerson, r.Name, gitea.EditRepoOption{
		HasPullRequests: new(true), AllowMerge: new(false), AllowSquash: new(false), AllowRebaseMerge: new(false), AllowRebase: new(true),
	}))
	p := s.Await(s.Propose().Number, forgetest.Unblocked)
	s.OK(s.Client.Merge(t.Context(), p.Number, p.Head))
	testkit.WantEqual(t, s.File("main", forgetest.File), forgetest.After)
}

func TestPullRequestsThatAreTurnedOffDoNotReadAsDeleted(t *testing.T) {
	s, r := start(t)
	p := s.Propose()
	result(server.Person.EditRepo(rig.GiteaPerson, r.Name, gitea.EditRepoOption{HasPullRequests: new(false)}))
	_, err := s.Client.Get(t.Context(), p.Number)
	testkit.WantError(t, err, fault.Refused, "list the pull requests")
	testkit.WantError(t, s.Client.Check(t.Context()), fault.Refused, "list the pull requests")
}

func TestAnEmptyRepositoryIsNamed(t *testing.T) {
	created := result(server.Person.CreateRepo(gitea.CreateRepoOption{Name: "empty"}))
	c := forgetest.Connect(fleet.Repository{
		RepositoryRef: fleet.RepositoryRef{Forge: fleet.Gitea, URL: created.HTMLURL, Branch: "main"},
		Token:         fleet.BearerToken(server.Token(t, rig.GiteaPerson, "write:repository")),
	})
	testkit.WantError(t, c.Check(t.Context()), fault.Refused, "is empty")
}
