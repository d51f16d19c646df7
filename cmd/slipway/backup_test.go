package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/handlers/api"
	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// testDataDir is a data directory with credentials, each of which encrypts the name of its cluster.
type testDataDir struct {
	t   *testing.T
	dir dataDir
}

func newTestDataDir(t *testing.T, clusters ...string) testDataDir {
	v := testDataDir{t, dataDir(filepath.Join(t.TempDir(), "data"))}
	v.with(func(database *db.DB, key *auth.Key) {
		for _, name := range clusters {
			testkit.Check(database.Update(t.Context(), func(tx db.Tx) error {
				testkit.Check(tx.AddCluster(t.Context(), fleet.Cluster{ID: name, Name: name, Kind: fleet.External, Report: fleet.Report{Identity: name}}))
				return tx.SetCredential(t.Context(), fleet.Credential{ClusterID: name, Encrypted: key.Encrypt([]byte(name), name)})
			}))
		}
	})
	return v
}

// with opens it as a server does.
func (v testDataDir) with(use func(*db.DB, *auth.Key)) {
	v.t.Helper()
	database := testkit.Must(v.dir.open(v.t.Context()))
	defer database.Close()
	key, err := v.dir.key(v.t.Context(), database, "")
	if err != nil {
		v.t.Fatal(err)
	}
	use(database, key)
}

func (v testDataDir) update(change func(db.Tx) error) {
	v.with(func(database *db.DB, _ *auth.Key) { testkit.Check(database.Update(v.t.Context(), change)) })
}

func (v testDataDir) keyPath() string { return string(v.dir.keyFile("")) }

func (v testDataDir) command(args ...string) command {
	return slipway(append(args, "--data-dir", string(v.dir))...)
}

func (v testDataDir) backUp() (backup, key string) {
	backup, key = filepath.Join(v.t.TempDir(), "backup.db"), filepath.Join(v.t.TempDir(), "saved.key")
	v.command("backup", backup, "--key-to", key).succeeds(v.t)
	return backup, key
}

func (v testDataDir) wantOpens(clusters ...string) {
	v.t.Helper()
	v.with(func(database *db.DB, key *auth.Key) {
		var got []string
		for _, c := range testkit.Must(database.Credentials(v.t.Context())) {
			secret, _ := key.Decrypt(c.Encrypted, c.ClusterID)
			got = append(got, string(secret))
		}
		if got, want := strings.Join(got, ","), strings.Join(clusters, ","); got != want {
			v.t.Errorf("the credentials open as %q, want %q", got, want)
		}
	})
}

// refuses checks that a command fails, and changes neither the database nor the key.
func (v testDataDir) refuses(cause string, args ...string) {
	v.t.Helper()
	state := func() []byte {
		key, _ := os.ReadFile(v.keyPath())
		return append(key, testkit.Must(os.ReadFile(v.dir.path(databaseFile)))...)
	}
	before := state()
	v.command(args...).fails(v.t, cause)
	if !bytes.Equal(state(), before) {
		v.t.Errorf("%v changed the database or the key", args)
	}
}

func (v testDataDir) only(pattern string) string {
	v.t.Helper()
	found := testkit.Must(filepath.Glob(v.dir.path(pattern)))
	if len(found) != 1 {
		v.t.Fatalf("%s matches %v", pattern, found)
	}
	return found[0]
}

func wantSaid(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("%q is not in:\n%s", part, output)
		}
	}
}

func TestABackupOfARunningServerBringsEverythingBackOnceItsFolderIsDeleted(t *testing.T) {
	t.Parallel()
	dir, token := withAdmin(t)
	v := testDataDir{t, dataDir(dir)}
	first := serveIn(dir).serves(t)
	importLab(t, first, token)
	backup, key := v.backUp()
	v.command("restore", backup).fails(t, "a Slipway server is using "+dir+": stop it first")
	v.command("key", "rotate").fails(t, "a Slipway server is using "+dir+": stop it first")
	first.stop()
	testkit.Check(os.RemoveAll(dir))

	v.command("restore", backup).fails(t, "with --key-from")
	wantAbsent(t, v.dir.path(databaseFile))
	v.command("restore", backup, "--key-from", key, "--keep-tokens").succeeds(t)
	for _, path := range []string{backup, key, v.keyPath(), v.dir.path(databaseFile)} {
		if mode := testkit.Must(os.Stat(path)).Mode(); mode != 0o600 {
			t.Errorf("%s has the mode %s", path, mode)
		}
	}

	restart := time.Now().Truncate(time.Millisecond)
	second := serveIn(dir).serves(t)
	await(t, "the restored credential to reach the cluster", func() bool {
		var clusters api.List[api.Cluster]
		testkit.Check(json.Unmarshal([]byte(second.call(http.StatusOK, "GET /api/v1/clusters", token, nil)), &clusters))
		return !clusters.Items[0].LastSeenAt.Before(restart)
	})
	wantSaid(t, second.call(http.StatusOK, "GET /api/v1/audit", token, nil), "cluster.import", "fleet.restore")
	wantSaid(t, second.call(http.StatusOK, "GET /api/v1/fleet", token, nil), `"paused":false`)
}

func TestABackupHasNoKeyAndSaysSo(t *testing.T) {
	t.Parallel()
	v, backup := newTestDataDir(t, "a"), filepath.Join(t.TempDir(), "backup.db")
	wantSaid(t, v.command("backup", backup).succeeds(t), "1 encrypted credential", "The key is NOT in the backup", v.keyPath())
	if key := bytes.TrimSpace(testkit.Must(os.ReadFile(v.keyPath()))); bytes.Contains(testkit.Must(os.ReadFile(backup)), key) {
		t.Error("the key is in the backup")
	}
}

func TestABackupOverwritesNothingAndSavesOnlyTheRightKey(t *testing.T) {
	t.Parallel()
	v, other, out := newTestDataDir(t, "a"), newTestDataDir(t, "b"), t.TempDir()
	backup, key := v.backUp()
	v.command("backup", out+"/1", "--key-to", key).succeeds(t)
	v.refuses("never overwrites", "backup", backup)
	v.refuses("never overwrites", "backup", v.dir.path(databaseFile))
	v.refuses("there is no folder", "backup", out+"/typo/backup.db")
	v.refuses("name a file", "backup", "-")
	v.refuses("name a new file with --key-to", "backup", out+"/2", "--key-to", other.keyPath())
	other.wantOpens("b")
	v.refuses("is not the key", "backup", out+"/3", "--key-file", other.keyPath(), "--key-to", out+"/key")
	wantAbsent(t, out+"/key")
	slipway("backup", out+"/4", "--data-dir", out+"/typo").fails(t, "there is no Slipway database")
	wantAbsent(t, out+"/typo")
}
