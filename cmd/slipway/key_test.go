package main

import (
	"os"
	"path/filepath"
	"testing"

	"slipway/db"
	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestARotationReencryptsEverythingAndKeepsTheKeyOfOlderBackups(t *testing.T) {
	t.Parallel()
	v := newTestDataDir(t, "a", "b")
	older, _ := v.backUp()
	said := v.command("key", "rotate").succeeds(t)
	old := v.only("slipway.key.*")
	wantSaid(t, said, "Encrypted 2 credentials", "Older backups open only with the old key, in "+old)
	v.wantOpens("a", "b")
	v.with(func(database *db.DB, _ *auth.Key) {
		wantSaid(t, testkit.Must(database.Audit(t.Context(), fleet.Query{})).Items[0].Action, "fleet.rotate-key")
	})

	v.refuses("is not the key that encrypted", "restore", older)
	v.command("restore", older, "--key-from", old).succeeds(t)
	v.wantOpens("a", "b")
}

func TestARotationCutShortLeavesADatabaseWithItsKey(t *testing.T) {
	t.Parallel()
	for _, committed := range []bool{false, true} {
		v := newTestDataDir(t, "a", "b")
		v.with(func(database *db.DB, old *auth.Key) {
			next := testkit.Must(keyFile(timestampedName(v.dir.keyFile("").stagedPrefix(), "")).readOrCreate())
			if committed {
				testkit.Must(reencrypt(t.Context(), database, old, next))
			}
		})
		backup, key := v.backUp()
		v.wantOpens("a", "b")
		if !keyFile(v.keyPath()).holds(testkit.Must(auth.ReadKeyFile(key))) {
			t.Error("the key that fits is not in place")
		}
		v.command("key", "rotate").succeeds(t)
		v.command("restore", backup, "--key-from", key).succeeds(t)
		v.wantOpens("a", "b")
	}
}

func TestARotationThatCannotOpenEverythingChangesNothing(t *testing.T) {
	t.Parallel()
	v := newTestDataDir(t, "a", "b")
	v.refuses("restore their key", "key", "rotate", "--key-file", v.keyPath()+".typo")
	wantAbsent(t, v.keyPath()+".typo")
	v.refuses("is not the key that encrypted", "key", "rotate", "--key-file", newTestDataDir(t).keyPath())
	v.refuses("holds the current key", "key", "rotate", "--new-key-file", v.keyPath())
	v.damage("b")
	v.refuses("the credential of cluster b is damaged", "key", "rotate")
	v.wantOpens("a", "")
}

func TestARotationToAnotherFileLeavesTheKeyFileAlone(t *testing.T) {
	t.Parallel()
	v, next := newTestDataDir(t, "a"), filepath.Join(t.TempDir(), "next.key")
	old := testkit.Must(auth.ReadKeyFile(v.keyPath()))
	wantSaid(t, v.command("key", "rotate", "--new-key-file", next).succeeds(t), "Give the server the new key")
	if !keyFile(v.keyPath()).holds(old) {
		t.Error("the key file has changed")
	}
	testkit.Check(os.Rename(next, v.keyPath()))
	v.wantOpens("a")
}

func TestAKeyBehindALinkIsRotatedWhereItIs(t *testing.T) {
	t.Parallel()
	v, elsewhere := newTestDataDir(t, "a"), filepath.Join(t.TempDir(), "key")
	testkit.Check(os.Rename(v.keyPath(), elsewhere))
	testkit.Check(os.Symlink(elsewhere, v.keyPath()))
	v.command("key", "rotate").succeeds(t)
	wantSaid(t, testkit.Must(os.Readlink(v.only("slipway.key*"))), elsewhere)
	v.wantOpens("a")
}
