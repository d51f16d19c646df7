package main

import (
	"database/sql"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func (v testDataDir) damage(cluster string) {
	v.update(func(tx db.Tx) error {
		return tx.SetCredential(v.t.Context(), fleet.Credential{ClusterID: cluster, Encrypted: []byte("damaged")})
	})
}

func TestARestoreThatFailsACheckChangesNothing(t *testing.T) {
	t.Parallel()
	v, other := newTestDataDir(t, "mine"), newTestDataDir(t, "a", "b")
	backup, key := other.backUp()
	other.damage("b")
	damaged, _ := other.backUp()
	cut := filepath.Join(t.TempDir(), "cut.db")
	testkit.Check(os.WriteFile(cut, testkit.Must(os.ReadFile(backup))[:8192], 0o600))

	v.refuses("name a file that slipway backup wrote", "restore", backup+".typo")
	v.refuses("is not a file", "restore", t.TempDir())
	v.refuses("it is damaged, or no database: try another backup", "restore", cut, "--key-from", key)
	v.refuses("is not the key that encrypted", "restore", backup)
	v.refuses("is not the key that encrypted", "restore", backup, "--key-from", v.keyPath())
	v.refuses("is not a key", "restore", backup, "--key-from", cut)
	v.refuses("the credential of cluster b is damaged", "restore", damaged, "--key-from", key)
	wantAbsent(t, v.dir.path("restore.partial"))
	v.wantOpens("mine")
}

func TestARestoreCanBeUndoneFromWhatItKeeps(t *testing.T) {
	t.Parallel()
	v := newTestDataDir(t, "mine")
	backup, key := newTestDataDir(t, "a", "b").backUp()
	said := v.command("restore", backup, "--key-from", key).succeeds(t)
	keptDatabase, keptKey := v.only("backups/*"), v.only("slipway.key.*")
	wantSaid(t, said, keptDatabase, keptKey)
	v.wantOpens("a", "b")

	v.command("restore", keptDatabase, "--key-from", keptKey).succeeds(t)
	v.wantOpens("mine")
}

func TestADamagedDatabaseSaysToRestoreAndIsKept(t *testing.T) {
	t.Parallel()
	v := newTestDataDir(t, "a")
	backup, _ := v.backUp()
	testkit.Check(os.WriteFile(v.dir.path(databaseFile), []byte("what a bad disk left"), 0o600))
	v.refuses("put a backup in its place with slipway restore", "serve", "--listen", "127.0.0.1:0")
	v.refuses("put a backup in its place with slipway restore", "backup", backup+".next")
	wantAbsent(t, backup+".next")

	v.command("restore", backup).succeeds(t)
	v.wantOpens("a")
	wantSaid(t, string(testkit.Must(os.ReadFile(v.only("backups/*")))), "what a bad disk left")
}

func TestARestoreHoldsUnfinishedUpgradesAndEndsSessions(t *testing.T) {
	t.Parallel()
	v, ctx, now := newTestDataDir(t, "a"), t.Context(), time.Now()
	v.update(func(tx db.Tx) error {
		olga := account.User{ID: "olga", Name: "olga", Role: account.Operator}
		testkit.Check(tx.AddUser(ctx, olga, "none", now))
		testkit.Must(tx.AddToken(ctx, "session", account.Token{Kind: account.SessionToken, UserID: olga.ID, CreatedAt: now, ExpiresAt: now.Add(time.Hour)}))
		plan := fleet.Plan{ClusterID: "a", From: "v1.33.5", To: "v1.34.1", Steps: []fleet.Step{{Phase: fleet.PhaseVerify}}}
		u := fleet.NewUpgrade(testkit.Must(tx.Cluster(ctx, "a")), plan, fleet.Scheduling{}, olga, now)
		return tx.AddUpgrade(ctx, &u)
	})
	backup, _ := v.backUp()

	wantSaid(t, v.command("restore", backup).succeeds(t), "All upgrades are paused")
	v.with(func(database *db.DB, _ *auth.Key) {
		if !testkit.Must(database.GlobalPause(ctx)).On() {
			t.Error("upgrades may write")
		}
		if _, err := database.TokenByHash(ctx, account.SessionToken, "session"); fault.CodeOf(err) != fault.NotFound {
			t.Errorf("the session is still there: %v", err)
		}
	})
}

func TestARestoreCutShortLeavesADatabaseWithItsKey(t *testing.T) {
	t.Parallel()
	backup, key := newTestDataDir(t, "theirs").backUp()
	for want, replaced := range map[string]bool{"mine": false, "theirs": true} {
		v := newTestDataDir(t, "mine")
		r := restoration{backup: backup, dir: v.dir, keyFile: v.dir.keyFile(""), keyFrom: key}
		next := v.dir.path("restore.partial/" + databaseFile)
		testkit.Check(os.Mkdir(filepath.Dir(next), 0o700))
		testkit.Check(r.prepare(t.Context(), next))
		if replaced {
			testkit.Must(db.Replace(t.Context(), v.dir.path(databaseFile), next, v.dir.path("kept.db")))
		}
		v.wantOpens(want)

		v.command("restore", backup, "--key-from", key).succeeds(t)
		v.wantOpens("theirs")
	}
}

func TestWithTheKeyLostAClusterComesBackOnNewCredentials(t *testing.T) {
	t.Parallel()
	dir, token := withAdmin(t)
	first := serveIn(dir).serves(t)
	lab := importLab(t, first, token)
	backup, _ := testDataDir{t, dataDir(dir)}.backUp()
	var id string
	keyless := testkit.Must(sql.Open("sqlite3", backup))
	testkit.Check(keyless.QueryRowContext(t.Context(), `DELETE FROM credentials RETURNING cluster_id`).Scan(&id))
	testkit.Check(keyless.Close())

	fresh := t.TempDir()
	slipway("restore", backup, "--keep-tokens", "--data-dir", fresh).succeeds(t)
	serveIn(fresh).serves(t).call(http.StatusOK, "PUT /api/v1/clusters/"+id+"/credentials", token, map[string]string{"kubeconfig": string(lab.Kubeconfig())})
	slipway("backup", backup+".next", "--data-dir", fresh).start(t).printed(`Backed up to .*, with (1) encrypted credential\.`)
}
