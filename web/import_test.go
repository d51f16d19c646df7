package web

import (
	"net/http"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	"slipway/internal/testkit"
)

// merged joins two kubeconfigs into one with two contexts. The first stays the current one.
func merged(first, second string) string {
	for _, section := range []string{"\nusers:\n", "\nclusters:\n", "\ncontexts:\n"} {
		rest, entries, _ := strings.Cut(second, section)
		first, second = strings.Replace(first, section, section+strings.TrimSuffix(entries, "\n")+"\n", 1), rest
	}
	return first
}

func (s *site) wantClusters(n int) {
	s.t.Helper()
	if got := testkit.Must(s.DB.Clusters(s.t.Context(), fleet.Query{})).Total; got != n {
		s.t.Errorf("there are %d clusters, want %d", got, n)
	}
}

func TestAClusterIsImportedByPasteAndByUpload(t *testing.T) {
	t.Parallel()
	s := start(t)
	form := s.browser(account.Admin).get("/clusters/import").want(http.StatusOK).wantInert()
	for _, field := range []string{"kubeconfig", "file"} {
		kubeconfig := s.kubeconfig(s.sandbox.AddStandalone("lab", "v1.33.5", 2))
		form.submit("/clusters", fields{"name": "by " + field, field: kubeconfig, "labels": "env=prod, region=eu,"}).
			follow().want(http.StatusOK, "by "+field, "v1.33.5", "env=prod", "region=eu", "Slipway cannot upgrade this cluster")
	}
	s.wantClusters(2)
}

func TestAKubeconfigWithTwoContextsAsksWhichIsMeant(t *testing.T) {
	t.Parallel()
	s := start(t)
	both := merged(s.kubeconfig(s.sandbox.AddStandalone("old", "v1.31.0", 1)), s.kubeconfig(s.sandbox.AddStandalone("new", "v1.34.1", 1)))
	question := s.browser(account.Admin).get("/clusters/import").submit("/clusters", fields{"name": "lab", "file": both})
	question.want(http.StatusOK).wantInert().wantKept("/clusters", fields{"name": "lab", "context": "old"})
	s.wantClusters(0)

	question.submit("/clusters", fields{"context": "new", "name": "?"}).want(http.StatusUnprocessableEntity).wantKept("/clusters", fields{"context": "new"})
	// The same page is sent again, as after the Back button.
	question.submit("/clusters", fields{"context": "new"}).follow().want(http.StatusOK, "lab", "v1.34.1")
	question.submit("/clusters", fields{"name": "again"}).want(http.StatusUnprocessableEntity, "no longer holds the kubeconfig")
}

func TestAFailedImportKeepsWhatWasTypedWithoutShowingTheCredential(t *testing.T) {
	t.Parallel()
	s := start(t)
	lab := s.sandbox.AddStandalone("lab", "v1.33.5", 1)
	admin := s.browser(account.Admin)
	audit := admin.watch("/audit")
	typed := fields{"name": "lab", "labels": "env=prod"}

	lab.SetFault(apiserver.Down)
	failed := admin.get("/clusters/import").submit("/clusters", fields{"name": "lab", "labels": "env=prod", "kubeconfig": s.kubeconfig(lab)})
	failed.want(http.StatusUnprocessableEntity, "cannot be used").wantInert().wantKept("/clusters", typed)
	s.wantClusters(0)

	lab.SetFault(apiserver.Healthy)
	failed.submit("/clusters", nil).follow().want(http.StatusOK, "lab", "env=prod")
	audit.until("cluster.import")
}

func TestAnImportThatCannotWorkNamesTheCauseAndStoresNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	good := s.kubeconfig(s.sandbox.AddStandalone("lab", "v1.33.5", 1))
	form := s.browser(account.Admin).get("/clusters/import")
	for cause, typed := range map[string]fields{
		"the kubeconfig is empty":     {},
		"YAML":                        {"kubeconfig": good + "  : [\n"},
		"exec":                        {"kubeconfig": good + "    exec: {command: never-run}\n"},
		"both a file and pasted text": {"kubeconfig": good, "file": good},
		"must be written key=value":   {"kubeconfig": good, "labels": "prod"},
		"each key given once":         {"kubeconfig": good, "labels": "env=a,env=b"},
	} {
		typed["name"] = "lab"
		form.submit("/clusters", typed).want(http.StatusUnprocessableEntity, cause).wantKept("/clusters", fields{"name": "lab", "labels": typed["labels"]})
	}
	form.submit("/clusters", fields{"name": "lab", "file": good + strings.Repeat("#", fleet.MaxKubeconfig)}).
		want(http.StatusRequestEntityTooLarge, "4 MiB").wantKept("/clusters", fields{"name": "lab"})
	s.wantClusters(0)
}

func TestAHeldKubeconfigIsItsOwnersAloneAndGoesWhenTheySignOut(t *testing.T) {
	t.Parallel()
	s := start(t)
	owner := s.browser(account.Admin)
	failed := owner.post("/clusters", fields{"kubeconfig": s.kubeconfig(s.sandbox.AddStandalone("lab", "v1.33.5", 1))})
	form, _ := failed.want(http.StatusUnprocessableEntity, "a name is required").mustForm("/clusters")
	again := fields{"name": "lab", "draft": valuesOf(form)["draft"]}

	colleague := s.withSession(testkit.Must(s.Accounts.SignIn(t.Context(), s.user("colleague", account.Admin), "127.0.0.1")))
	colleague.post("/clusters", again).want(http.StatusUnprocessableEntity, "no longer holds")
	owner.post("/logout", nil).want(http.StatusSeeOther)
	s.browser(account.Admin).post("/clusters", again).want(http.StatusUnprocessableEntity, "no longer holds")
}
