package main

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"slipway/internal/testkit"
)

func addUser(dir, name, role string) command {
	return slipway("user", "add", name, "--role", role, "--password-stdin", "--data-dir", dir)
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
