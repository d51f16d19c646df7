package forge_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/forge"
	"slipway/internal/gitops/forge/forgetest"
	forgesim "slipway/internal/sandbox/forge"
	"slipway/internal/testkit"
)

// replace answers in place of the stand-in where the path has the text.
func (b *bench) replace(text string, handle http.HandlerFunc) {
	b.sim.Intercept(func(w http.ResponseWriter, r *http.Request, serve func(http.ResponseWriter)) {
		if strings.Contains(r.URL.Path, text) {
			handle(w, r)
		} else {
			serve(w)
		}
	})
}

func (b *bench) archivePath() string {
	return map[fleet.Forge]string{fleet.GitHub: "/tarball/", fleet.GitLab: "/archive"}[b.sim.Repository().Forge]
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func TestReadsAtOnceShareOneDownloadAndLaterOnesFetchOnlyWhatChanged(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		b.sim.Configure(func(s *forgesim.Settings) { s.PageSize = 100 })
		b.Commit("main", forgetest.Numbered("clusters", 500))
		var readers sync.WaitGroup
		for range 10 {
			readers.Go(func() {
				if s, err := b.Client.Read(t.Context(), "clusters", forgetest.IsYAML); err != nil || len(s.Files) != 500 {
					t.Errorf("got %d files, and %v", len(s.Files), err)
				}
			})
		}
		readers.Wait()
		if calls := b.takeCalls(); len(calls) > 10+7 {
			t.Fatalf("made the calls %q", calls)
		}
		b.Read("clusters")
		testkit.WantEqual(t, len(b.takeCalls()), 1)

		b.Commit("main", forgetest.Files{forgetest.File: forgetest.Before})
		b.Read("clusters")
		calls := b.takeCalls()
		testkit.WantEqual(t, []int{count(calls, "blobs"), count(calls, "tarball") + count(calls, "archive")}, []int{1, 0})
	})
}

func TestATreeThatGitHubTruncatesIsReadWhole(t *testing.T) {
	b := start(t, fleet.GitHub)
	files := forgetest.Numbered("clusters/eu", 40)
	b.Commit("main", files)
	b.sim.Configure(func(s *forgesim.Settings) { s.TreeLimit = 10 })
	testkit.WantEqual(t, forgetest.Text(b.Read("clusters")), files)
}

func TestAFolderThatGitHubCannotListWholeIsRefused(t *testing.T) {
	b := start(t, fleet.GitHub)
	b.replace("/git/trees/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"truncated": true}`) })
	_, err := b.Client.Read(t.Context(), "", forgetest.IsYAML)
	testkit.WantError(t, err, fault.TooLarge, "more files than GitHub lists")
}

// GitLab's list has no sizes.
func TestAFileAboveTheLimitIsNotTakenFromAnArchive(t *testing.T) {
	b := start(t, fleet.GitLab)
	files := forgetest.Numbered("clusters", 30)
	files["huge.yaml"] = strings.Repeat("#", 4<<20+1)
	b.Commit("main", files)
	testkit.WantEqual(t, len(b.Read("").Files), 30)
}

func TestAPushWithoutACommitsIDDoesNotReadAsUnneeded(t *testing.T) {
	b := start(t, fleet.GitLab)
	b.amend("/commits", fields{"id": nil})
	_, err := b.Client.Push(t.Context(), b.Change(forgetest.Files{forgetest.File: forgetest.After}))
	testkit.WantError(t, err, fault.Unavailable, "is not from the API")
}

func TestSymlinksAreSkippedAndModesAreKept(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		b.Commit("main", forgetest.Files{"run.yaml": "old", "link.yaml": "run.yaml"})
		b.sim.Chmod("run.yaml", forgesim.Executable)
		b.sim.Chmod("link.yaml", forgesim.Symlink)
		testkit.WantEqual(t, forgetest.Text(b.Read("")), forgetest.Files{"run.yaml": "old"})

		b.Push(b.Change(forgetest.Files{"run.yaml": "new", "plain.yaml": "new"}))
		b.Merge(b.Open().Number)
		testkit.WantEqual(t, []string{b.Read("").Mode("run.yaml"), b.Read("").Mode("plain.yaml")}, []string{"100755", "100644"})
	})
}

func TestAFileThatWasChangedOnTheWayIsNotBelieved(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		b.Commit("main", forgetest.Files{forgetest.File: forgetest.Before})
		b.replace("/blobs/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, forgetest.After) })
		_, err := b.Client.Read(t.Context(), "", forgetest.IsYAML)
		testkit.WantError(t, err, fault.Unavailable, "does not match its ID")
		b.sim.Intercept(nil)
		testkit.WantEqual(t, forgetest.Text(b.Read("")), forgetest.Files{forgetest.File: forgetest.Before})
	})
}

func TestWithoutAnArchiveFilesAreFetchedSinglyUpToALimit(t *testing.T) {
	onBoth(t, func(t *testing.T, b *bench) {
		b.sim.Configure(func(s *forgesim.Settings) { s.PageSize = 100 })
		b.replace(b.archivePath(), status(http.StatusNotFound))
		b.Commit("main", forgetest.Numbered("clusters", 30))
		testkit.WantEqual(t, len(b.Read("").Files), 30)

		b.Commit("main", forgetest.Numbered("clusters", 1031))
		_, err := b.Client.Read(t.Context(), "", forgetest.IsYAML)
		testkit.WantError(t, err, fault.TooLarge, "at most 1000 one by one; narrow path")
		b.replace(b.archivePath(), status(http.StatusBadGateway))
		_, err = b.Client.Read(t.Context(), "", forgetest.IsYAML)
		testkit.WantError(t, err, fault.Unavailable, "answered 502")
	})
}

func TestTooMuchIsRefusedBeforeAnyFileIsFetched(t *testing.T) {
	for cause, c := range map[string]struct {
		n, size int
		name    string
	}{
		"more than 20000 files to search":    {20_001, 1, "%d.yaml"},
		"more than 128 MiB":                  {33, 4 << 20, "%d.yaml"},
		"more than 100000 files and folders": {100_001, 1, "%d.go"},
	} {
		b := start(t, fleet.GitHub)
		b.replace("/git/trees/", func(w http.ResponseWriter, _ *http.Request) {
			entries := make([]string, c.n)
			for i := range entries {
				entries[i] = fmt.Sprintf(`{"path": "`+c.name+`", "mode": "100644", "size": %d}`, i, c.size)
			}
			fmt.Fprintf(w, `{"tree": [%s]}`, strings.Join(entries, ","))
		})
		_, err := b.Client.Read(t.Context(), "", forgetest.IsYAML)
		testkit.WantError(t, err, fault.TooLarge, cause)
		testkit.WantError(t, err, fault.TooLarge, "narrow path")
		testkit.WantEqual(t, len(b.takeCalls()), 2)
	}
}

func TestABlobsIDIsGitsUnderEitherHash(t *testing.T) {
	testkit.WantEqual(t, forge.BlobID(nil, 40), "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391")
	testkit.WantEqual(t, forge.BlobID(nil, 64), "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813")
}
