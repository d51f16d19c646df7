package main

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/handlers/api"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/testkit"
)

func addUser(dir, name, role string, flags ...string) command {
	return slipway(append([]string{"user", "add", name, "--role", role, "--password-stdin", "--data-dir", dir}, flags...)...)
}

func createToken(t *testing.T, dir, name string) string {
	t.Helper()
	printed := slipway("token", "create", "--user", name, "--data-dir", dir).succeeds(t)
	if !regexp.MustCompile(`^\w{32,}\n$`).MatchString(printed) {
		t.Fatalf("standard output is not a token alone: %q", printed)
	}
	return strings.TrimSpace(printed)
}

func TestAccountsAreManagedBeforeTheFirstStartAndBesideARunningServer(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	if got := addUser(dir, "ada", "Admin").reading("\ufeffcorrect horse\r\n").succeeds(t); got != "Added ada as admin\n" {
		t.Errorf("it printed %q", got)
	}
	ada := createToken(t, dir, "ada")

	s := serveIn(dir).serves(t)
	s.call(http.StatusSeeOther, "POST /login", "", url.Values{"name": {"ada"}, "password": {"correct horse"}})
	s.call(http.StatusNotFound, "DELETE /api/v1/clusters/x", ada, nil)

	addUser(dir, "bob", "viewer").reading("battery staple").succeeds(t)
	bob := createToken(t, dir, "bob")
	s.call(http.StatusForbidden, "DELETE /api/v1/clusters/x", bob, nil)

	slipway("user", "revoke", "ada", "--data-dir", dir).succeeds(t)
	s.call(http.StatusUnauthorized, "GET /api/v1/clusters", ada, nil)
	s.call(http.StatusOK, "GET /api/v1/clusters", bob, nil)
}

func TestAMistakenAccountCommandNamesTheCause(t *testing.T) {
	t.Parallel()
	dir, _ := withAdmin(t)
	addUser(dir, "ada", "viewer").reading("short").fails(t, "a password must have")
	addUser(dir, "ada", "viewer").reading(strings.Repeat("x", 1<<20)).fails(t, "a password must have")
	addUser(dir, "<ada>", "viewer").reading("correct horse").fails(t, "must start with a letter")
	slipway("token", "create", "--data-dir", dir).fails(t, "--user")
	slipway("token", "create", "--user", "nobody", "--data-dir", dir).fails(t, "nobody")
	slipway("user", "revoke", "nobody", "--data-dir", dir).fails(t, "nobody")
}

func TestAMistakenAccountCommandCreatesNoDataDirectory(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "typo")
	addUser(dir, "ada", "root").fails(t, "not a role")
	addUser(dir, "ada", "admin").reading("one line\nand another").fails(t, "more than one line")
	addUser(dir, "ada", "admin").reading("caf\xe9 au lait").fails(t, "not UTF-8")
	addUser(dir, "ada", "admin", "--selector", "team=shop").reading("correct horse").fails(t, "--selector: an admin manages accounts")
	addUser(dir, "ada", "viewer", "--selector", "team in shop").reading("correct horse").fails(t, "--selector: ")
	addUser(dir, "ada", "viewer", "--selector", " ").reading("correct horse").fails(t, "--selector is empty")
	slipway("user", "add", "ada", "--role", "admin", "--data-dir", dir).fails(t, "--password-stdin")
	slipway("token", "create", "--user", "ada", "--data-dir", dir).fails(t, "no Slipway database")
	slipway("user", "revoke", "ada", "--data-dir", dir).fails(t, "no Slipway database")
	wantAbsent(t, dir)
}

func TestATokenThatCannotBePrintedIsAFailure(t *testing.T) {
	t.Parallel()
	dir, _ := withAdmin(t)
	closed := testkit.Must(os.Create(filepath.Join(t.TempDir(), "token")))
	testkit.Check(closed.Close())
	p := process{stdout: closed, getenv: func(string) string { return "" }}
	if err := run(t.Context(), []string{"token", "create", "--user", "root", "--data-dir", dir}, p); err == nil {
		t.Error("it succeeded")
	}
}

func TestAPasswordLosesOnlyWhatAnEditorOrAShellAdds(t *testing.T) {
	t.Parallel()
	for stdin, want := range map[string]string{
		"pw": "pw", "pw\n": "pw", "pw\r\n": "pw", "\ufeffpw\r\n": "pw", "p w \n": "p w ", "pé\n": "pé",
		"\xff\xfep\x00\xe9\x00\r\x00\n\x00": "pé", // as PowerShell writes it
	} {
		if got, err := readPassword(strings.NewReader(stdin)); got != want || err != nil {
			t.Errorf("%q is read as %q, %v; want %q", stdin, got, err, want)
		}
	}
}

func TestASelectorLimitsAnAddedAccountToItsClusters(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "dev", "prod")
	if got := addUser(m.dir, "cy", "Operator", "--selector", " env = dev ").reading("correct horse").succeeds(t); got != "Added cy as operator for env=dev\n" {
		t.Errorf("it printed %q", got)
	}
	cy := remoteAt(m.server.address, createToken(t, m.dir, "cy"))
	if seen := decoded[api.List[api.Cluster]](t, cy.do("cluster list")).Items; len(seen) != 1 || seen[0].Name != "dev" {
		t.Errorf("the account sees %+v", seen)
	}
	cy.do("upgrade request prod 1.34.1").start(t).exits(4, "prod")
	cy.do("upgrade request dev 1.34.1").succeeds(t)
}

func TestATokenHasTheNameAndTheDaysThatItIsGiven(t *testing.T) {
	t.Parallel()
	dir, unnamed := withAdmin(t)
	create := func(flags ...string) command {
		return slipway(append([]string{"token", "create", "--user", "root", "--data-dir", dir}, flags...)...)
	}
	create("--name", " ").fails(t, "--name: ")
	create("--days", "-1").fails(t, "--days cannot be negative")
	create("--days", "1.5").fails(t, "--days")
	create("--days", "9223372036854775807").fails(t, "must last between 1 and")
	named := strings.TrimSpace(create("--name", " nightly job ", "--days", "7").succeeds(t))

	database := testkit.Must(dataDir(dir).open(t.Context()))
	defer database.Close()
	if got := testkit.Must(database.TokenByHash(t.Context(), account.APIToken, auth.HashToken(named))); got.Label != "nightly job" || got.ExpiresAt.Sub(got.CreatedAt) != 7*24*time.Hour {
		t.Errorf("the token is %+v", got)
	}
	if got := testkit.Must(database.TokenByHash(t.Context(), account.APIToken, auth.HashToken(unnamed))); got.Label != "command line" || !got.ExpiresAt.IsZero() {
		t.Errorf("with no flags, the token is %+v", got)
	}
}

func TestAnExpiredTokenTellsTheClientWhenAndWhatToDo(t *testing.T) {
	t.Parallel()
	const token = "slipway_hushhushhush"
	dir, _ := withAdmin(t)
	database := testkit.Must(dataDir(dir).open(t.Context()))
	root := testkit.Must(database.UserNamed(t.Context(), "root"))
	old := testkit.Must(account.NewAPIToken(root, "old", 1, account.Token{}, time.Date(2020, time.March, 1, 12, 0, 0, 0, time.UTC)))
	testkit.Check(database.Update(t.Context(), func(tx db.Tx) error {
		_, err := tx.AddToken(t.Context(), auth.HashToken(token), old)
		return err
	}))
	testkit.Check(database.Close())

	s := serveIn(dir, "--log-level", "debug").serves(t)
	said := remoteAt(s.address, token).do("cluster list").start(t).exits(3, "expired on 2020-03-02: create a new one on your account's page. Set SLIPWAY_TOKEN")
	if s.stop(); strings.Contains(said+s.stderr.String(), "hush") {
		t.Errorf("the token is in:\n%s\n%s", said, &s.stderr)
	}
}
