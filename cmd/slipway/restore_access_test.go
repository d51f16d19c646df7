package main

import (
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/jobs"
	"slipway/jobs/accounts"
)

// accountsDir is a data directory with accounts. Each has its name for its ID, and a stand-in for a password's hash.
type accountsDir struct {
	testDataDir
	tokens map[string]string // by label
	clock  *time.Time
}

func newAccountsDir(t *testing.T) accountsDir {
	return accountsDir{newTestDataDir(t), map[string]string{}, new(time.Now().Add(-time.Hour))}
}

func (o accountsDir) now() time.Time {
	*o.clock = o.clock.Add(time.Second)
	return *o.clock
}

func (o accountsDir) as(act func(*accounts.Service) error) {
	o.with(func(database *db.DB, _ *auth.Key) {
		testkit.Check(act(accounts.New(jobs.Env{DB: database, Log: slog.New(slog.DiscardHandler), Now: o.now})))
	})
}

// add gives a new account a token with its name.
func (o accountsDir) add(name string, role account.Role) {
	o.update(func(tx db.Tx) error {
		return tx.AddUser(o.t.Context(), account.User{ID: name, Name: name, Role: role}, "first", o.now())
	})
	o.token(name, name)
}

func (o accountsDir) token(owner, label string) {
	o.as(func(a *accounts.Service) (err error) {
		o.tokens[label], err = a.CreateTokenFor(o.t.Context(), owner, label, 0)
		return err
	})
}

func (o accountsDir) revoke(label string) {
	o.as(func(a *accounts.Service) error {
		owner, token, err := a.ByToken(o.t.Context(), o.tokens[label])
		testkit.Check(err)
		return a.RevokeToken(o.t.Context(), accounts.Host, owner.ID, account.APIToken, token.ID)
	})
}

// endAccess removes ben, lowers cy, changes ada's password and revokes her token "leaked".
func (o accountsDir) endAccess() {
	ctx := o.t.Context()
	o.revoke("leaked")
	o.update(func(tx db.Tx) error { return tx.SetPasswordHash(ctx, "ada", "second", o.now()) })
	o.as(func(a *accounts.Service) error {
		testkit.Must(a.SetGrants(ctx, accounts.Host, "cy", []account.Grant{{Role: account.Viewer}}))
		return a.Remove(ctx, accounts.Host, "ben")
	})
}

// want takes each account as name:role:password, and the labels of the tokens that work.
func (o accountsDir) want(users, tokens string) {
	o.t.Helper()
	var gotAccounts, gotTokens []string
	o.as(func(a *accounts.Service) error {
		for _, account := range testkit.Must(a.DB.Accounts(o.t.Context())) {
			gotAccounts = append(gotAccounts, account.Name+":"+account.Access()+":"+account.PasswordHash)
		}
		for label, secret := range o.tokens {
			if _, _, err := a.ByToken(o.t.Context(), secret); err == nil {
				gotTokens = append(gotTokens, label)
			}
		}
		return nil
	})
	slices.Sort(gotTokens)
	if diff := cmp.Diff([]string{users, tokens}, []string{strings.Join(gotAccounts, " "), strings.Join(gotTokens, " ")}); diff != "" {
		o.t.Errorf("accounts, and tokens that work (-want +got):\n%s", diff)
	}
}

func backedUpOffice(t *testing.T) (o accountsDir, backup string) {
	o = newAccountsDir(t)
	o.add("ada", account.Admin)
	o.add("ben", account.Approver)
	o.add("cy", account.Approver)
	o.token("ada", "leaked")
	backup, _ = o.backUp()
	return o, backup
}

func TestARestoreBringsBackNoAccessThatHasEndedAndKeepsNoneThatIsNew(t *testing.T) {
	t.Parallel()
	o, backup := backedUpOffice(t)
	wantSaid(t, o.command("restore", backup).succeeds(t), "shows no access that has ended")
	o.want("ada:admin:first ben:approver:first cy:approver:first", "ada ben cy leaked")

	o.endAccess()
	o.add("ben2", account.Admin)
	o.token("cy", "newer")
	for _, flags := range [][]string{nil, {"--keep-tokens"}} { // the second replaces what the first has left
		said := o.command(append([]string{"restore", backup}, flags...)...).succeeds(t)
		wantSaid(t, said, "stays ended", "Removed ben\n", "Changed cy from approver to viewer", "Kept the newer password of ada", "Revoked 1 API token of ada: leaked")
		o.want("ada:admin:second cy:viewer:first", "ada cy")
	}
	o.with(func(database *db.DB, _ *auth.Key) {
		rows := testkit.Must(database.Audit(t.Context(), fleet.Query{})).Items
		if !slices.ContainsFunc(rows, func(e fleet.Event) bool { return e.Action == "user.remove" && e.Message == "At a restore: Removed ben" }) {
			t.Errorf("the removal is not in %+v", rows)
		}
	})
}

func TestWhereTheReplacedDatabaseIsGoneARestoreRevokesEveryTokenAndListsTheAccounts(t *testing.T) {
	t.Parallel()
	original, backup := backedUpOffice(t)
	for name, tc := range map[string]struct {
		leave func(o accountsDir)
		cause string
	}{
		"missing": {func(o accountsDir) { testkit.Check(os.RemoveAll(string(o.dir))) }, "There was no database here"},
		"damaged": {func(o accountsDir) {
			testkit.Check(os.WriteFile(o.dir.path(databaseFile), []byte("a bad disk"), 0o600))
		}, "cannot be read (it is damaged"},
		"made anew by a server that started": {func(accountsDir) {}, "did not go on from this backup"},
		"made anew, and given a first admin": {func(o accountsDir) { o.add("root", account.Admin) }, "did not go on from this backup"},
	} {
		for keep, tokens := range map[string]string{"false": "", "true": "ada ben cy leaked"} {
			t.Run(name+"/keep="+keep, func(t *testing.T) {
				t.Parallel()
				o := newAccountsDir(t)
				tc.leave(o)
				o.tokens = original.tokens
				said := o.command("restore", backup, "--keep-tokens="+keep).succeeds(t)
				wantSaid(t, said, tc.cause, "These accounts can sign in", "  ada: admin, with a password\n  ben: approver")
				if strings.Contains(said, "Every API token is revoked") != (tokens == "") {
					t.Errorf("it said:\n%s", said)
				}
				o.want("ada:admin:first ben:approver:first cy:approver:first", tokens)
			})
		}
	}
}

func TestARestoreOverAnOlderRestoreRemovesOnlyWhatThatOneKnew(t *testing.T) {
	t.Parallel()
	o, monday := backedUpOffice(t)
	o.add("di", account.Viewer)
	tuesday, _ := o.backUp()
	o.endAccess()
	o.command("restore", monday).succeeds(t)

	wantSaid(t, o.command("restore", tuesday, "--keep-tokens").succeeds(t), "did not go on from this backup", "  di: viewer")
	o.want("ada:admin:second cy:viewer:first di:viewer:first", "ada cy di")
}

func TestARestoreOverAStaleCopyBringsNothingBackFromThat(t *testing.T) {
	t.Parallel()
	o, stale := backedUpOffice(t)
	o.endAccess()
	backup, _ := o.backUp()
	testkit.Check(os.RemoveAll(string(o.dir)))
	testkit.Check(os.Mkdir(string(o.dir), 0o700))
	testkit.Check(db.CopyNew(stale, o.dir.path(databaseFile)))

	o.command("restore", backup).succeeds(t)
	o.want("ada:admin:second cy:viewer:first", "")
}

func TestARestoreThatLeavesNoAdminSaysHowToGetOne(t *testing.T) {
	t.Parallel()
	o, backup := backedUpOffice(t)
	o.add("heir", account.Admin)
	o.as(func(a *accounts.Service) error { return a.Remove(t.Context(), accounts.Host, "ada") })
	wantSaid(t, o.command("restore", backup).succeeds(t), "Removed ada", "No account is an admin. Add one with slipway user add")
}

func TestTokensThatARestoreRevokedToBeSafeComeBackInTheWayThatItSays(t *testing.T) {
	t.Parallel()
	o, backup := backedUpOffice(t)
	path := o.dir.path(databaseFile)
	testkit.Check(os.Remove(path))
	wantSaid(t, o.command("restore", backup).succeeds(t), "move "+path+" away, and restore again with --keep-tokens")
	testkit.Check(os.Remove(path))
	o.command("restore", backup, "--keep-tokens").succeeds(t)
	o.want("ada:admin:first ben:approver:first cy:approver:first", "ada ben cy leaked")
}
