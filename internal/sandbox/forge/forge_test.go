package forgesim

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/loopback"
	"slipway/internal/sandbox/simtest"
	"slipway/internal/testkit"
)

// These tests use plain HTTP. Slipway's clients meet the stand-ins in their own tests.
type fixture struct {
	*Forge
	t *testing.T
}

// withPull starts a forge whose pull request 1 changes a file.
func withPull(t *testing.T, kind fleet.Forge) fixture {
	f := fixture{Start(simtest.NewHost(t), kind), t}
	f.Commit("Add", Files{"cluster.yaml": "version: 1\n"})
	f.Push("up/grade", "Upgrade", Files{"cluster.yaml": "version: 2\n"})
	f.openPull(http.StatusCreated, "")
	return f
}

func (f fixture) openPull(status int, text string) {
	f.t.Helper()
	if f.kind == fleet.GitHub {
		f.want(`POST /pulls {"title":"<b>Up</b>","body":"<script>","head":"up/grade","base":"main"}`, status, text)
	} else {
		f.want(`POST /merge_requests {"title":"Up","source_branch":"up/grade","target_branch":"main"}`, status, text)
	}
}

// want sends "METHOD PATH BODY", and checks the answer's status and a part of its text. The path is a URL, or follows the repository's in the API.
func (f fixture) want(request string, status int, text string, headers ...string) (http.Header, string) {
	f.t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	url, body, _ := strings.Cut(rest, " ")
	if !strings.HasPrefix(url, "http") {
		url = f.origin + map[fleet.Forge]string{fleet.GitHub: "/api/v3/repos/platform/fleet", fleet.GitLab: "/api/v4/projects/platform%2Fclusters%2Ffleet"}[f.kind] + url
	}
	r := testkit.Must(http.NewRequestWithContext(f.t.Context(), method, url, strings.NewReader(body)))
	r.Header.Set("Authorization", "Bearer "+f.token)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	response, err := (&http.Transport{Proxy: loopback.Proxy(nil), DisableKeepAlives: true}).RoundTrip(r)
	testkit.Check(err)
	defer response.Body.Close()
	got := string(testkit.Must(io.ReadAll(response.Body)))
	if response.StatusCode != status || !strings.Contains(got, text) {
		f.t.Errorf("%s: got %d %s, want %d with %q", request, response.StatusCode, got, status, text)
	}
	return response.Header, got
}

func TestASecondOpenPullRequestIsRefused(t *testing.T) {
	t.Parallel()
	for kind, status := range map[fleet.Forge]int{fleet.GitHub: http.StatusUnprocessableEntity, fleet.GitLab: http.StatusConflict} {
		f := withPull(t, kind)
		f.openPull(status, "already exists")
		f.Close(1)
		f.openPull(http.StatusCreated, "")
		if f.Reopen(1) == nil {
			t.Errorf("%s has two open", kind)
		}
	}
}

func TestMergeabilityIsUnknownAtTheFirstReadAfterEachPush(t *testing.T) {
	t.Parallel()
	for kind, c := range map[fleet.Forge]struct{ read, unknown, clean, conflict string }{
		fleet.GitHub: {"GET /pulls/1", `"mergeable":null`, `"clean"`, `"dirty"`},
		fleet.GitLab: {"GET /merge_requests/1", `"checking"`, `"mergeable"`, `"conflict"`},
	} {
		f := withPull(t, kind)
		f.want(c.read, http.StatusOK, c.unknown)
		f.want(c.read, http.StatusOK, c.clean)
		f.Commit("Other", Files{"cluster.yaml": "version: 3\n"})
		f.want(c.read, http.StatusOK, c.unknown)
		f.want(c.read, http.StatusOK, c.conflict)
	}
}

func TestOnlyAnAdminOfGitHubMergesPastAProtection(t *testing.T) {
	t.Parallel()
	for kind, c := range map[fleet.Forge]struct {
		merge   string
		asAdmin int
	}{fleet.GitHub: {"PUT /pulls/1/merge", http.StatusOK}, fleet.GitLab: {"PUT /merge_requests/1/merge", http.StatusMethodNotAllowed}} {
		f := withPull(t, kind)
		f.Protect(Branch, Protection{Approval: true, Checks: []string{"lint"}})
		f.Approve(1)
		f.want(c.merge, http.StatusMethodNotAllowed, "")
		f.SetCheck(1, "lint", fleet.ChecksPassed)
		f.want(c.merge+` {"sha":"other"}`, http.StatusConflict, "")
		f.want(c.merge, http.StatusOK, "")
		testkit.WantEqual(t, f.File("cluster.yaml"), "version: 2\n")

		f = withPull(t, kind)
		f.Protect(Branch, Protection{Approval: true})
		f.want(c.merge, http.StatusMethodNotAllowed, "")
		f.Configure(func(s *Settings) { s.Role = Admin })
		f.want(c.merge, c.asAdmin, "")
	}
}

func TestAPrivateRepositoryIsNotFoundAndARevokedTokenIsUnauthorized(t *testing.T) {
	t.Parallel()
	for _, kind := range []fleet.Forge{fleet.GitHub, fleet.GitLab} {
		f := withPull(t, kind)
		f.want("GET ", http.StatusNotFound, "", "Authorization: ")
		f.Configure(func(s *Settings) { s.ReadOnlyToken = true })
		f.openPull(http.StatusForbidden, "")
		f.RevokeTokens()
		f.want("GET ", http.StatusUnauthorized, "")
	}
}

func TestARateLimitSaysWhenItEnds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind   fleet.Forge
		limit  Limit
		status int
		header string
	}{
		{fleet.GitHub, Primary, http.StatusForbidden, "X-RateLimit-Reset"},
		{fleet.GitHub, Secondary, http.StatusForbidden, "Retry-After"},
		{fleet.GitLab, Primary, http.StatusTooManyRequests, "RateLimit-Reset"},
	} {
		f := withPull(t, c.kind)
		f.RateLimit(c.limit, time.Hour)
		if header, _ := f.want("GET ", c.status, ""); header.Get(c.header) == "" {
			t.Errorf("%+v: the headers are %v", c, header)
		}
		f.RateLimit(c.limit, 0)
		header, _ := f.want("GET ", http.StatusOK, "")
		f.want("GET ", http.StatusNotModified, "", "If-None-Match: "+header.Get("ETag"))
	}
}

func TestLinksLeadThroughShortPages(t *testing.T) {
	t.Parallel()
	next := regexp.MustCompile(`<([^>]+)>; rel="next"`)
	for _, c := range []struct {
		kind        fleet.Forge
		list, field string
	}{
		{fleet.GitHub, "/pulls?per_page=100", `"number"`},
		{fleet.GitLab, "/merge_requests?per_page=100", `"iid"`},
		{fleet.GitLab, "/repository/tree?per_page=100&path=many&pagination=keyset", `"mode"`},
	} {
		f := fixture{Start(simtest.NewHost(t), c.kind), t}
		for i := range 11 {
			f.OpenFromFork("patch")
			f.Commit("Add", Files{fmt.Sprint("many/", i): ""})
		}
		var sizes []int
		for link := []string{"", c.list}; link != nil; {
			header, text := f.want("GET "+link[1], http.StatusOK, "")
			sizes, link = append(sizes, strings.Count(text, c.field)), next.FindStringSubmatch(header.Get("Link"))
		}
		testkit.WantEqual(t, sizes, []int{5, 5, 1})
	}
}

func TestGitLabRunsTheCommandsInANote(t *testing.T) {
	t.Parallel()
	f := withPull(t, fleet.GitLab)
	f.want(`POST /merge_requests/1/notes {"body":"Fine\n/merge"}`, http.StatusCreated, "")
	testkit.WantEqual(t, f.Pulls()[0].State, fleet.PullMerged)
}
