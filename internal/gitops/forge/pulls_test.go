package forge_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/forge"
	"slipway/internal/gitops/forge/forgetest"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/testkit"
)

type fields = map[string]any

// amend replaces some fields of the forge's answers, where the path ends in the suffix.
func (b *bench) amend(suffix string, changed fields) {
	b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		if !strings.HasSuffix(r.URL.Path, suffix) {
			serve(w)
			return
		}
		r.Header.Del("If-None-Match")
		var answer fields
		recorder := httptest.NewRecorder()
		serve(recorder)
		testkit.Check(json.Unmarshal(recorder.Body.Bytes(), &answer))
		maps.Copy(answer, changed)
		testkit.Check(json.NewEncoder(w).Encode(answer))
	})
}

// getWith returns pull request 1, with some fields of the forge's answer replaced.
func (b *bench) getWith(changed fields) fleet.PullStatus {
	b.amend("/1", changed)
	return testkit.Must(b.Client.Get(b.T.Context(), 1))
}

func TestEveryStateButMergeableBlocksAndOnlyAConflictIsOne(t *testing.T) {
	type outcome struct {
		answer   fields
		blocked  string
		conflict bool
	}
	for kind, outcomes := range map[fleet.Forge][]outcome{
		fleet.GitHub: {
			{fields{"mergeable_state": "has_hooks"}, "", false},
			{fields{"mergeable": nil}, "still checking", false},
			{fields{"mergeable": false, "mergeable_state": "unknown"}, "still checking", false},
			{fields{"mergeable": false, "mergeable_state": "dirty"}, "a conflict", true},
			{fields{"mergeable": false, "mergeable_state": "dirty", "draft": true}, "a draft", false},
			{fields{"mergeable_state": "behind"}, "up to date", false},
			{fields{"mergeable_state": "unstable"}, "a check", false},
			{fields{"mergeable_state": "something_new"}, "are not met", false},
		},
		fleet.GitLab: {
			{fields{"detailed_merge_status": "checking", "has_conflicts": true}, "still checking", false},
			{fields{"detailed_merge_status": "not_approved", "has_conflicts": true}, "review", true},
			{fields{"detailed_merge_status": "commits_status", "has_conflicts": true}, "commits_status", false},
			{fields{"detailed_merge_status": "draft_status", "has_conflicts": true, "draft": true}, "a draft", false},
			{fields{"detailed_merge_status": "something_new"}, "something_new", false},
			{fields{"detailed_merge_status": nil}, "merge status", false},
			{fields{"state": "locked"}, "still checking", false},
		},
	} {
		b := start(t, kind)
		b.Await(b.Propose().Number, forgetest.Unblocked)
		for _, want := range outcomes {
			p := b.getWith(want.answer)
			if !strings.Contains(p.Blocked, want.blocked) || (p.Blocked == "") != (want.blocked == "") || p.Conflict != want.conflict {
				t.Errorf("%s said %v, and got %+v", kind, want.answer, p)
			}
		}
	}
}

func TestALinkLeadsOnlyToTheForge(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		link := b.Propose().URL
		for _, given := range []string{"", "javascript:alert(1)", "http://example.com/1", strings.Replace(link, "://", "://me:pass@", 1), link + "?a=1", "s" + link, link + "\u202e"} {
			testkit.WantEqual(t, b.getWith(fields{"html_url": given, "web_url": given}).URL, link)
		}
		testkit.WantEqual(t, b.getWith(fields{"html_url": link + "/moved", "web_url": link + "/moved"}).URL, link+"/moved")
	})
}

func TestWhatAForgeSaysOfAPullRequestIsOneShortLine(t *testing.T) {
	b := start(t, fleet.GitHub)
	p := b.Propose()
	for i := range 11 {
		b.sim.SetCheck(p.Number, fmt.Sprint("lint-", i), fleet.ChecksFailing)
	}
	p = b.getWith(fields{"base": fields{"ref": "main\n\x1b[31m"}})
	testkit.WantEqual(t, []any{p.Base, len(p.Failing)}, []any{"main [31m", 10})
}

func TestOneThatWasJustOpenedIsNotYetMergeable(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) { testkit.WantEqual(t, forgetest.Unblocked(b.Propose()), false) })
}

func TestOneThatWasReopenedIsFoundBeforeALaterOne(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		b.Close(b.Propose().Number)
		b.Close(b.Open().Number)
		b.OK(b.sim.Reopen(1))
		testkit.WantEqual(t, testkit.Must(b.Client.Find(t.Context(), forgetest.Branch)).Number, 1)
	})
}

func TestAListThatIgnoresItsFilterGivesNobodyElsesPullRequest(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		b.Propose()
		b.OpenFromFork("slipway/other")
		b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
			r.URL.RawQuery = ""
			serve(w)
		})
		_, err := b.Client.Find(t.Context(), "slipway/other")
		testkit.WantError(t, err, fault.NotFound, "no pull request from the branch")
	})
}

func TestAPullRequestIsFoundAfterItsOwnerIsRenamedOnGitHub(t *testing.T) {
	b := start(t, fleet.GitHub)
	p, entry := b.Propose(), b.Entry(forgetest.Writer)
	owner := path.Base(path.Dir(entry.URL))
	entry.URL = strings.Replace(entry.URL, "/"+owner+"/", "/former/", 1)
	b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		if strings.Contains(r.URL.Path, "/former/") {
			http.Redirect(w, r, strings.Replace(r.URL.String(), "/former/", "/"+owner+"/", 1), http.StatusMovedPermanently)
		} else {
			serve(w)
		}
	})
	testkit.WantEqual(t, testkit.Must(forgetest.Connect(entry).Find(t.Context(), forgetest.Branch)).Number, p.Number)
}

func TestChecksPastTheLastPageThatIsReadBlockAMerge(t *testing.T) {
	b := start(t, fleet.GitHub)
	b.sim.Configure(func(s *forgesim.Settings) { s.PageSize = 1 })
	p := b.Await(b.Propose().Number, forgetest.Unblocked)
	for i := range 21 {
		b.sim.SetCheck(p.Number, fmt.Sprint("lint-", i), fleet.ChecksPassed)
	}
	testkit.WantError(t, b.Client.Merge(t.Context(), p.Number, p.Head), fault.Refused, "more checks than Slipway reads")
}

func TestNoMergeIsMadeWithoutACommitToHoldItTo(t *testing.T) {
	b := start(t, fleet.GitLab)
	p := b.Await(b.Propose().Number, forgetest.Unblocked)
	b.amend("/1", fields{"sha": nil})
	testkit.WantError(t, b.Client.Merge(t.Context(), p.Number, ""), fault.Conflict, "a commit that Slipway did not push")
}

func TestAPullRequestWhoseChecksAreMissingDoesNotReadAsDeleted(t *testing.T) {
	entry := answering(t, fleet.Gitea, func(w http.ResponseWriter, r *http.Request) {
		switch path.Base(r.URL.Path) {
		case "pulls":
			fmt.Fprint(w, "[]")
		case "1":
			fmt.Fprint(w, `{"number": 1, "state": "open", "base": {}, "head": {"sha": "a"}}`)
		default:
			http.NotFound(w, r)
		}
	})
	_, err := forgetest.Connect(entry).Get(t.Context(), 1)
	testkit.WantError(t, err, fault.Refused, "may not read a pull request")
}

func TestAWriteToGitHubIsNotConditional(t *testing.T) {
	b := start(t, fleet.GitHub)
	p := b.Propose()
	b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		if r.Method != http.MethodGet && r.Header.Get("If-None-Match") != "" {
			t.Errorf("%s %s is conditional", r.Method, r.URL)
		}
		serve(w)
	})
	b.OK(b.Client.Close(t.Context(), p.Number, ""))
}

func TestGitHubsCheckRunsAndStatusesBothCountAndTheirNamesAreText(t *testing.T) {
	b := start(t, fleet.GitHub)
	p := b.Propose()
	for i := range 6 {
		b.sim.SetStatus(p.Number, fmt.Sprint("scan-", i), fleet.ChecksPassed)
	}
	b.sim.SetStatus(p.Number, "scan\n\x1b[31m", fleet.ChecksFailing)
	b.sim.SetCheck(p.Number, "lint", fleet.ChecksFailing)
	testkit.WantEqual(t, testkit.Must(b.Client.Get(t.Context(), p.Number)).Failing, []string{"lint", "scan [31m"})
}

func TestChecksThatCannotBeReadHaveNotPassed(t *testing.T) {
	for _, hidden := range []string{"/check-runs", "/status"} {
		for _, code := range []int{http.StatusForbidden, http.StatusNotFound} {
			b := start(t, fleet.GitHub)
			p := b.Propose()
			b.sim.SetCheck(p.Number, "lint", fleet.ChecksPassed)
			b.sim.SetStatus(p.Number, "scan", fleet.ChecksPassed)
			b.Await(p.Number, forgetest.Unblocked)
			b.replace(hidden, status(code))
			testkit.WantEqual(t, testkit.Must(b.Client.Get(t.Context(), p.Number)).Checks, "")
			testkit.WantError(t, b.Client.Merge(t.Context(), p.Number, p.Head), fault.Refused, "read access to Checks and Commit statuses")
		}
	}
}

func TestAnUnchangedPollOfGitHubSpendsNoneOfTheRateLimit(t *testing.T) {
	b := start(t, fleet.GitHub)
	p := b.Propose()
	for i := range 6 {
		b.sim.SetCheck(p.Number, fmt.Sprint("lint-", i), fleet.ChecksFailing)
	}
	p = b.Await(p.Number, func(p fleet.PullStatus) bool { return p.Blocked == "a check has not passed" })
	b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		recorder := httptest.NewRecorder()
		if serve(recorder); recorder.Code != http.StatusNotModified {
			t.Errorf("%s got %d", r.URL, recorder.Code)
		}
		w.WriteHeader(recorder.Code)
	})
	testkit.WantEqual(t, testkit.Must(b.Client.Get(t.Context(), p.Number)), p)
}

func TestALostAnswerOpensNoSecondPullRequest(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		b.Push(b.Change(forgetest.Files{forgetest.File: forgetest.After}))
		b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
			if r.Method == http.MethodPost {
				serve(httptest.NewRecorder())
				panic(http.ErrAbortHandler)
			}
			serve(w)
		})
		_, err := b.Client.Open(t.Context(), forgetest.Branch, "Upgrade prod", "")
		testkit.WantError(t, err, fault.Unavailable, "the connection")
		testkit.WantEqual(t, b.Open().Number, 1)
		testkit.WantEqual(t, b.CountPulls(), 1)
	})
}

// before runs a function once, just before the first request with the method.
func (b *bench) before(method string, run func()) {
	var done atomic.Bool
	b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		if r.Method == method && done.CompareAndSwap(false, true) {
			run()
		}
		serve(w)
	})
}

func TestAPullRequestThatArrivesLateIsTaken(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		b.Push(b.Change(forgetest.Files{forgetest.File: forgetest.After}))
		b.before(http.MethodPost, func() { b.Open() })
		testkit.WantEqual(t, b.Open().Number, 1)
	})
}

func TestAPullRequestWithAnotherBaseIsNeitherDoubledNorMerged(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		p := b.Propose()
		b.Commit("staging", forgetest.Files{"other.yaml": ""})
		b.sim.Retarget(p.Number, "staging")
		testkit.WantEqual(t, b.Open().Number, p.Number)
		testkit.WantError(t, b.Client.Merge(t.Context(), p.Number, p.Head), fault.Conflict, "now merges into staging")
	})
}

func TestACommitThatArrivesJustBeforeTheMergeIsNotMerged(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		p := b.Await(b.Propose().Number, forgetest.Unblocked)
		b.before(http.MethodPut, func() {
			b.Commit(forgetest.Branch, forgetest.Files{"extra.yaml": ""})
			b.Await(p.Number, forgetest.Unblocked)
		})
		testkit.WantError(t, b.Client.Merge(t.Context(), p.Number, p.Head), fault.Conflict, "a commit that Slipway did not push")
	})
}

func TestAMergeWaitsWhileTheForgeIsCheckingOrTheBaseMoves(t *testing.T) {
	b := start(t, fleet.GitHub)
	p := b.Propose()
	testkit.WantError(t, b.Client.Merge(t.Context(), p.Number, p.Head), fault.Unavailable, "still checking")
	b.Await(p.Number, forgetest.Unblocked)
	b.replace("/merge", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"message": "Base branch was modified. Review and try the merge again."}`, http.StatusMethodNotAllowed)
	})
	testkit.WantError(t, b.Client.Merge(t.Context(), p.Number, p.Head), fault.Unavailable, "a later try should work")
}

func TestATokenThatMayNotMergeIsNotCalledWrong(t *testing.T) {
	b := start(t, fleet.GitLab)
	p := b.Await(b.Propose().Number, forgetest.Unblocked)
	b.replace("/1/merge", status(http.StatusUnauthorized)) // as GitLab answers a role that may not merge
	testkit.WantError(t, b.Client.Merge(t.Context(), p.Number, p.Head), fault.Refused, "allow the token to merge into it")
}

func TestAMergeDoesNotSkipAMergeTrain(t *testing.T) {
	b := start(t, fleet.GitLab)
	p := b.Await(b.Propose().Number, forgetest.Unblocked)
	b.amend("/fleet", fields{"merge_trains_enabled": true})
	testkit.WantError(t, b.Client.Merge(t.Context(), p.Number, p.Head), fault.Refused, "has merge trains")
	testkit.WantEqual(t, b.File("main", forgetest.File), forgetest.Before)
}

func TestAMergeDoesNotSkipAMergeQueue(t *testing.T) {
	b := start(t, fleet.GitHub)
	b.sim.Protect("main", forgesim.Protection{Queue: true})
	b.sim.Configure(func(s *forgesim.Settings) { s.PageSize = 1 })
	p := b.Await(b.Propose().Number, forgetest.Unblocked)
	testkit.WantError(t, b.Client.Merge(t.Context(), p.Number, p.Head), fault.Refused, "has a merge queue")

	answerRules := func(status int, message string) {
		b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
			if strings.Contains(r.URL.Path, "/rules/") {
				http.Error(w, `{"message": "`+message+`"}`, status)
			} else {
				serve(w)
			}
		})
	}
	answerRules(http.StatusForbidden, "Resource not accessible by integration")
	testkit.WantError(t, b.Client.Merge(t.Context(), p.Number, p.Head), fault.Refused, "not accessible")
	testkit.WantEqual(t, b.File("main", forgetest.File), forgetest.Before)

	answerRules(http.StatusForbidden, "Upgrade to GitHub Pro or make this repository public to enable this feature.")
	testkit.Check(b.Client.Merge(t.Context(), p.Number, p.Head))
}

func TestAMergeUsesAMethodThatTheRepositoryAllows(t *testing.T) {
	for _, method := range []string{"merge", "squash", "rebase"} {
		onBoth(t, func(t *testing.T, b *bench) {
			b.sim.Configure(func(s *forgesim.Settings) { s.MergeMethods = []string{method} })
			p := b.Await(b.Propose().Number, forgetest.Unblocked)
			b.OK(b.Client.Merge(t.Context(), p.Number, p.Head))
			testkit.WantEqual(t, testkit.Must(b.Client.Get(t.Context(), p.Number)).MergeCommit, b.Read("").Commit)
			testkit.WantEqual(t, b.File("main", forgetest.File), forgetest.After)
		})
	}
}

func TestNoTextBecomesAQuickActionOnGitLab(t *testing.T) {
	b := start(t, fleet.GitLab)
	b.Push(b.Change(forgetest.Files{forgetest.File: forgetest.After}))
	p := testkit.Must(b.Client.Open(t.Context(), forgetest.Branch, "Upgrade prod", "/merge\r\na/b\n/approve"))
	b.OK(b.Client.Close(t.Context(), p.Number, "/reopen"))
	testkit.WantEqual(t, b.sim.Pulls()[0].Body, "\\/merge\r\na/b\n\\/approve")
	testkit.WantEqual(t, b.Comments(p.Number), []string{`\/reopen`})
}

func TestOnlyChangesThatTouchOverlap(t *testing.T) {
	lines := func(letters string) []byte { return []byte(strings.Join(strings.Split(letters, ""), "\n") + "\n") }
	for theirs, want := range map[string]bool{
		"abcde": false, "Abcde": false, "abcdef": false, "abCde": false, "AbCde": false,
		"abXde": true, "aBcde": true, "abcDe": true, "abde": true, "abcxde": true,
	} {
		if got := forge.Overlap(lines("abcde"), lines("abCde"), lines(theirs)); got != want {
			t.Errorf("abCde against %s: got %v", theirs, got)
		}
	}
	testkit.WantEqual(t, forge.Overlap(nil, lines("a"), lines("b")), true)
	testkit.WantEqual(t, forge.Overlap(nil, lines("a"), nil), false)
	testkit.WantEqual(t, forge.Overlap(lines("a"), lines("b"), nil), true)
}

func TestGiteasRequiredChecksAreGlobs(t *testing.T) {
	statuses := map[string]fleet.ChecksState{"ci / lint (push)": fleet.ChecksPassed, "scan": fleet.ChecksPending}
	for pattern, want := range map[string]bool{"ci / lint (push)": true, "ci*": true, "ci": false, "*": false, "scan": false, "{ci,scan}": true} {
		if got := forge.Passed(pattern, statuses); got != want {
			t.Errorf("%s: got %v", pattern, got)
		}
	}
}
