package forge_test

import (
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/gitops/forge"
	"slipway/internal/testkit"
)

func TestAnAddressIsCleanedAndLeadsToItsAPI(t *testing.T) {
	for _, c := range []struct {
		forge                      fleet.Forge
		typed, clean, api, project string
	}{
		{fleet.GitHub, " HTTPS://WWW.GitHub.com:443/Team/Fleet.git/\r\n", "https://github.com/Team/Fleet", "https://api.github.com", "Team/Fleet"},
		{fleet.GitHub, "https://example.ghe.com/team/tree", "https://example.ghe.com/team/tree", "https://api.example.ghe.com", "team/tree"},
		{fleet.GitHub, "https://git.example.com:8443//team/fleet", "https://git.example.com:8443/team/fleet", "https://git.example.com:8443/api/v3", "team/fleet"},
		{fleet.GitLab, "https://gitlab.com/a/b/src/fleet.git", "https://gitlab.com/a/b/src/fleet", "https://gitlab.com/api/v4", "a/b/src/fleet"},
		{fleet.Gitea, "https://example.com/git/team/fleet/", "https://example.com/git/team/fleet", "https://example.com/git/api/v1", "team/fleet"},
		{fleet.Gitea, "http://LOCALHOST:3000/team/fleet", "http://localhost:3000/team/fleet", "http://localhost:3000/api/v1", "team/fleet"},
	} {
		clean := testkit.Must(forge.ParseURL(c.forge, c.typed))
		api, project := forge.Locate(c.forge, clean)
		testkit.WantEqual(t, []string{clean, api, project}, []string{c.clean, c.api, c.project})
	}
}

func TestAnAddressThatCannotWorkIsRefusedWithoutBeingRepeated(t *testing.T) {
	for typed, cause := range map[string]string{
		"git@example.com:secret/fleet.git":               "for SSH",
		"ssh://git@example.com/secret/fleet":             "for SSH",
		"example.com/secret/fleet":                       "must start with https://",
		"http://example.com/secret/fleet":                "would expose the token",
		"https://me:secret@example.com/team/fleet":       "a credential",
		"https://example.com/team/fleet?token=secret":    "a query",
		"https://example.com/secret/fleet/tree/main":     "a page inside",
		"https://example.com/secret/fleet/-/blob/main/a": "a page inside",
		"https://example.com/secret":                     "names no repository",
		"https://example.com/secret/..":                  "a character",
		"https://example.com/secret/my fleet":            "a character",
		"https:///secret/fleet":                          "not valid",
	} {
		for _, f := range fleet.Forges {
			_, err := forge.ParseURL(f, typed)
			testkit.WantError(t, err, fault.Invalid, cause)
			if strings.Contains(err.Error(), "secret") {
				t.Errorf("the error repeats the address: %v", err)
			}
		}
	}
}

func TestAClientIsKeptUntilItsEntryChanges(t *testing.T) {
	var clients forge.Clients
	entry := fleet.Repository{RepositoryRef: fleet.RepositoryRef{Name: "fleet", Forge: fleet.Gitea, URL: "https://example.com/team/fleet", Branch: "main"}}
	for field, change := range map[string]func(){
		"type":   func() { entry.Forge = fleet.GitHub },
		"url":    func() { entry.URL += "2" },
		"branch": func() { entry.Branch = "prod" },
		"apiUrl": func() { entry.APIURL = "https://api.example.com" },
		"token":  func() { entry.Token = "new" },
		"app":    func() { entry.App.ID = "1" },
		"ca":     func() { entry.CA = "new" },
	} {
		before := testkit.Must(clients.For(entry))
		testkit.WantEqual(t, testkit.Must(clients.For(entry)) == before, true)
		if change(); testkit.Must(clients.For(entry)) == before {
			t.Errorf("the client outlived a change of %s", field)
		}
	}
	entry.APIURL = "http://api.example.com"
	_, err := clients.For(entry)
	testkit.WantError(t, err, fault.Invalid, "must start with https://")
}
