package config

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/util/keyutil"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

const repositoriesConfig = `repositories:
  - name: prod
    type: github
    url: https://github.example.com/platform/fleet
    tokenFromEnv: FORGE_SECRET
    branch: release/prod
    path: clusters/prod
    selector: env=prod
    merge: true
    apiUrl: https://api.example.com/v3
  - {name: rest, type: gitea, url: "http://127.0.0.1:3000/platform/lab", tokenFromEnv: LAB_SECRET}
`

func TestRepositoriesAsPeopleTypeThemReadTheSame(t *testing.T) {
	want := fleet.Repositories{
		{
			RepositoryRef: fleet.RepositoryRef{
				Name: "prod", Forge: fleet.GitHub, URL: "https://github.example.com/platform/fleet", Branch: "release/prod", Path: "clusters/prod", Merge: true,
			},
			Selector: "env=prod", APIURL: "https://api.example.com/v3", Token: hookSecret,
		},
		{RepositoryRef: fleet.RepositoryRef{Name: "rest", Forge: fleet.Gitea, URL: "http://127.0.0.1:3000/platform/lab", Branch: "main"}, Token: hookSecret},
	}
	for _, changes := range [][]string{
		{},
		{"repositories:", "\ufeffrepositories:", "\n", " \r\n"},
		{"type: github", `type: " GitHub"`, "/fleet", "/fleet.git", "https://api", "HTTPS://API", "/v3", "/v3/", "release/prod", "refs/heads/release/prod"},
		{"clusters/prod", "./clusters/prod/", "name: rest", "name: rest, path: ./, branch: ' '"},
		{"clusters/prod", "/clusters//prod", "name: rest", "name: rest, path: /"},
		{"clusters/prod", `.\clusters\prod\`},
	} {
		got, err := configured(t, strings.NewReplacer(changes...).Replace(repositoriesConfig))
		testkit.Check(err)
		testkit.WantEqual(t, got.Rules.Repositories, want)
		if printed := fmt.Sprintf("%v %+v", got.Summary(), got.Rules); strings.Contains(printed, "hush") {
			t.Errorf("the token is in %s", printed)
		}
	}
}

func TestABadRepositoryIsNamed(t *testing.T) {
	const token = "tokenFromEnv: FORGE_SECRET"
	for _, c := range [][3]string{
		{"name: rest", "name: Prod", "repositories[1].name: Prod is also the name of repositories[0]"},
		{"name: prod", "name: https://hush@example.com", "repositories[0].name"},
		{"type: github", "type: bitbucket", `repositories[0].type: "bitbucket" is not a type of repository`},
		{"https://github", "https://ada:hush@github", "repositories[0].url"},
		{"https://api", "https://hush@api", "repositories[0].apiUrl"},
		{"/v3", "/v3?token=hush", "repositories[0].apiUrl"},
		{"https://api", "http://api", "on loopback only"},
		{"clusters/prod", `clusters\..\..`, "repositories[0].path: it must be a folder from the repository's root"},
		{"clusters/prod", "clusters/*", "not a pattern"},
		{"clusters/prod", "https://example.com/tree/main", "such as clusters/prod"},
		{"clusters/prod", strings.Repeat("a", maxGitName+1), "at most 255 bytes"},
		{"merge: true", "merge: squash", "expected true or false"},
		{"selector: env=prod", "", "repositories[1]: it is never reached, since repositories[0]"},
		{token, "", "repositories[0].tokenFromEnv: name the environment variable"},
		{token, "token: hush", `unknown key "token"`},
		{token, "tokenFromEnv: FORGE", "the environment variable FORGE is not set"},
		{token, "tokenFromEnv: ghp_hush", "that it names is not set"},
		{"merge: true", "appId: 12", "either a token or an app"},
		{"tokenFromEnv: LAB_SECRET", "appId: 12", "repositories[1].appId: only the type github"},
		{token, "appId: 12", "exactly one of privateKeyFile and privateKeyFromEnv"},
		{token, "appId: 12\n    privateKeyFile: a\n    privateKeyFromEnv: B", "exactly one of"},
		{token, "appId: hush\n    privateKeyFile: a", "repositories[0].appId: it must be the App ID"},
		{token, "privateKeyFile: a", "repositories[0].appId: it must be the App ID"},
		{token, "appId: 12\n    privateKeyFromEnv: KEY_SECRET", "repositories[0].privateKeyFromEnv: the private key is not"},
		{token, "appId: 12\n    privateKeyFile: hush", "the file cannot be read: no such file"},
		{token, "appId: 12\n    privateKeyFile: '-----BEGIN hush'", "not a key"},
		{token, "appId: 12\n    privateKeyFile: " + configFile(t, "hush"), "repositories[0].privateKeyFile: the private key is not"},
		{"repositories:\n", "repositories:\n" + strings.Repeat("  - {}\n", maxRules), "the limit is 200"},
	} {
		wantRefused(t, strings.Replace(repositoriesConfig, c[0], c[1], 1), c[2])
	}
}

func TestABranchHasANameThatGitAllows(t *testing.T) {
	for _, name := range []string{"main", "Release/1.34", "a@b", "a.locked", "büro"} {
		testkit.WantEqual(t, testkit.Must(parseBranch(name)), name)
	}
	for _, name := range []string{
		"a b", "a..b", "a~1", "a^", "a:b", "a?", "a*", "a[", `a\b`, "a@{1}", "@", "HEAD", "-a", "/a", "a/", "a//b", ".a", "a/.b", "a.", "a.lock", "a.lock/b",
		"a\x7f", "a\nb", "a\u200b", "refs/heads/", strings.Repeat("a", maxGitName+1),
	} {
		if _, err := parseBranch(name); err == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}

func privateKey() string {
	return string(testkit.Must(keyutil.MarshalPrivateKeyToPEM(testkit.Must(rsa.GenerateKey(rand.Reader, 1024))))) // it signs nothing, and a short key is quick to make
}

func TestANewKeyOrCertificateInItsFileChangesTheRepositories(t *testing.T) {
	keyFile, caFile, renewed := configFile(t, privateKey()), configFile(t, certificate()), privateKey()
	text := fmt.Sprintf("repositories: [{name: a, type: github, url: 'https://example.com/a/b', appId: 12, privateKeyFile: '%s', caFile: '%s'}]", keyFile, caFile)
	changed := fleet.ConfigChange{Changed: []string{"repositories"}}
	l := live(t, text)

	testkit.Check(os.WriteFile(keyFile, []byte("\ufeff"+strings.ReplaceAll(renewed, "\n", "\r\n")), 0o600))
	reload(t, l, text, changed)
	testkit.WantEqual(t, l.Current().Rules.Repositories[0].App, fleet.GitHubApp{ID: "12", PrivateKey: fleet.BearerToken(renewed)})
	reload(t, l, text, fleet.ConfigChange{})

	testkit.Check(os.WriteFile(caFile, []byte(certificate()), 0o600))
	reload(t, l, text, changed)
}
