package forgesim

import (
	"net/http"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func (f fixture) click(action string, status int, headers ...string) {
	f.t.Helper()
	f.want("POST "+f.Pulls()[0].URL+" action="+action, status, "", append(headers, "Content-Type: application/x-www-form-urlencoded")...)
}

func TestThePageSaysThatItIsSimulatedAndShowsAllAsText(t *testing.T) {
	t.Parallel()
	f := withPull(t, fleet.GitHub)
	for _, text := range []string{"Simulated repository", "-version: 1\n+version: 2", "&lt;script&gt;", "&lt;b&gt;Up"} {
		if _, page := f.want("GET "+f.Pulls()[0].URL, http.StatusOK, text); strings.Contains(page, "<b>") {
			t.Errorf("the page is %s", page)
		}
	}
	f.want("GET "+f.url(), http.StatusOK, f.Pulls()[0].URL)
	f.want("GET "+f.url()+"/pull/2", http.StatusNotFound, "no such pull request")
}

func TestOnlyTheFirstClickCounts(t *testing.T) {
	t.Parallel()
	for first, want := range map[string]fleet.PullState{"merge": fleet.PullMerged, "close": fleet.PullClosed} {
		f := withPull(t, fleet.GitHub)
		f.click(first, http.StatusSeeOther)
		tip, _ := f.Read(Branch)
		f.click("merge", http.StatusSeeOther)
		f.click("close", http.StatusSeeOther)
		if now, _ := f.Read(Branch); now != tip || f.Pulls()[0].State != want {
			t.Errorf("after %s, more clicks led from %s to %s, and it is %s", first, tip, now, f.Pulls()[0].State)
		}
	}
}

func TestThePageMergesNeitherAConflictNorForAnotherSite(t *testing.T) {
	t.Parallel()
	f := withPull(t, fleet.GitLab)
	f.click("merge", http.StatusForbidden, "Sec-Fetch-Site: cross-site")
	f.Commit("Other", Files{"cluster.yaml": "version: 3\n"})
	f.click("merge", http.StatusSeeOther)
	f.want("GET "+f.Pulls()[0].URL, http.StatusOK, "It has a conflict")
	testkit.WantEqual(t, f.Pulls()[0].State, fleet.PullOpen)
}
