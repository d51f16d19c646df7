package db

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// queryInt reads one number from a file, without migrating it.
func queryInt(t *testing.T, path, query string) (n int) {
	t.Helper()
	check(t, withRawDB(path, func(file *sql.DB) error { return file.QueryRowContext(t.Context(), query).Scan(&n) }))
	return n
}

func tamper(t *testing.T, path, statements string) {
	t.Helper()
	check(t, create(path))
	check(t, withRawDB(path, func(file *sql.DB) error {
		_, err := file.ExecContext(t.Context(), statements)
		return err
	}))
}

const schemaOf = `SELECT max(version_id) FROM goose_db_version`

func released(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "slipway.db")
	tamper(t, path, string(contentOf(t, "testdata/releases/schema-8.sql")))
	return path
}

func (s store) backUp() string {
	s.t.Helper()
	to := filepath.Join(s.t.TempDir(), "backup.db")
	_, err := Backup(s.t.Context(), s.path, to)
	check(s.t, err)
	return to
}

func TestABackupBesideAWriterHoldsWholeCommitsAndAllThatCameBefore(t *testing.T) {
	s := newStore(t)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		var err error
		for err == nil && ctx.Err() == nil {
			c := imported(fleet.NewID())
			err = s.Update(t.Context(), func(tx Tx) error {
				return errors.Join(tx.AddCluster(t.Context(), c), tx.SetCredential(t.Context(), fleet.Credential{ClusterID: c.ID, Encrypted: make([]byte, 5000)}))
			})
		}
		ended <- err
	}()
	defer func() { stop(); check(t, <-ended) }()

	for range 4 {
		s.addClusters(imported(fleet.NewID()))
		before := s.count("clusters")
		bare := s.count("clusters WHERE id NOT IN (SELECT cluster_id FROM credentials)")
		backup := s.backUp()
		clusters := queryInt(t, backup, `SELECT count(*) FROM clusters`)
		expect(t, "credentials", queryInt(t, backup, `SELECT count(*) FROM credentials`), clusters-bare)
		expect(t, "it has what was committed before", clusters >= before, true)
		expect(t, "files", namesIn(t, filepath.Dir(backup)), []string{"backup.db"})
	}
}

func TestABackupMigratesNothing(t *testing.T) {
	path, to := released(t), filepath.Join(t.TempDir(), "what?#%41.db")
	before := contentOf(t, path)
	encrypted, err := Backup(t.Context(), path, to)
	check(t, err)
	expect(t, "credentials", len(encrypted), queryInt(t, path, "SELECT count(*) FROM credentials"))
	expect(t, "its schema", queryInt(t, to, schemaOf), 8)
	expect(t, "the database is as it was", bytes.Equal(contentOf(t, path), before), true)
}

func TestANewFileShowsOnlyOnceItIsWholeAndReplacesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	err := writeNew(path, func(draft string) error {
		check(t, checkAbsent(path))
		return errors.Join(os.WriteFile(draft, []byte("half"), 0), errors.New("the disk is full"))
	})
	expectError(t, err, fault.Internal, "the disk is full")
	expect(t, "files", namesIn(t, filepath.Dir(path)), nil)

	err = writeNew(path, func(string) error { return os.WriteFile(path, []byte("came first"), 0o600) })
	expect(t, "it is refused", errors.Is(err, fs.ErrExist), true)
	expect(t, "the file", string(contentOf(t, path)), "came first")
}

func TestAnOlderSchemaIsBackedUpBeforeItIsMigrated(t *testing.T) {
	path := released(t)
	s := openStore(t, path)
	openStore(t, path)
	const name = "schema-8.db"
	expect(t, "backups", namesIn(t, BackupDir(path)), []string{name})
	backup := filepath.Join(BackupDir(path), name)

	restored, err := OpenCopy(t.Context(), backup, filepath.Join(t.TempDir(), "copy.db"))
	check(t, err)
	clusters, err := restored.Clusters(t.Context(), fleet.Query{})
	check(t, errors.Join(err, restored.Close()))
	expect(t, "clusters", len(clusters.Items), s.count("clusters"))
	expect(t, "its schema", queryInt(t, backup, schemaOf), 8)
}

func TestNothingIsMigratedWithoutItsBackup(t *testing.T) {
	path := released(t)
	check(t, os.WriteFile(BackupDir(path), nil, 0o600))
	_, err := Open(t.Context(), path)
	expectError(t, err, fault.Internal, "it is not migrated, since the backup before that failed")
	expect(t, "the schema", queryInt(t, path, schemaOf), 8)
}

func TestOnlyASoundBackupOfAKnownSchemaOpens(t *testing.T) {
	s := newStore(t)
	s.addClusters(imported("prod"))
	sound := contentOf(t, s.backUp())
	for name, c := range map[string]struct {
		content    []byte
		statements string
		want       string
	}{
		"text":             {content: bytes.Repeat([]byte("text"), 1024), want: "damaged"},
		"half of it":       {content: sound[:len(sound)/1024*512], want: "damaged"},
		"all but one byte": {content: sound[:len(sound)-1], want: "damaged"},
		"a flipped byte":   {content: bytes.Replace(sound, []byte("prodprod"), []byte("prodpros"), 1), want: "damaged"},
		"empty":            {want: "not a Slipway database"},
		"another's":        {statements: `CREATE TABLE goose_db_version (id); CREATE TABLE clusters (id)`, want: "not a Slipway database"},
		"newer":            {content: sound, statements: `INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`, want: "a newer Slipway wrote it"},
	} {
		t.Run(name, func(t *testing.T) {
			backup := filepath.Join(t.TempDir(), "backup.db")
			check(t, os.WriteFile(backup, c.content, 0o600))
			if c.statements != "" {
				tamper(t, backup, c.statements)
			}
			_, err := OpenCopy(t.Context(), backup, filepath.Join(t.TempDir(), "copy.db"))
			expectError(t, err, fault.Internal, c.want)
		})
	}
}

// killed returns the files of a killed server: a database whose last commits are only in its journal.
func killed(t *testing.T, clusters int) string {
	s := newStore(t)
	for range clusters {
		s.addClusters(imported(fleet.NewID()))
	}
	path := filepath.Join(t.TempDir(), "slipway.db")
	check(t, copyWithJournal(s.path, path))
	return path
}

func TestReplaceKeepsEveryCommitOfBothAndLeavesNoJournal(t *testing.T) {
	path, next, keep := killed(t, 3), killed(t, 1), filepath.Join(t.TempDir(), "new", "kept.db")
	kept, err := Replace(t.Context(), path, next, keep)
	check(t, err)
	expect(t, "kept", kept, true)
	expect(t, "files", namesIn(t, filepath.Dir(path)), []string{"slipway.db", "slipway.db.migrate.lock"})
	expect(t, "files kept", namesIn(t, filepath.Dir(keep)), []string{"kept.db"})
	expect(t, "clusters", openStore(t, path).count("clusters"), 1)
	expect(t, "clusters kept", openStore(t, keep).count("clusters"), 3)
}

func TestTheJournalOfADeletedDatabaseIsNotPlayedIntoTheNext(t *testing.T) {
	path := killed(t, 3)
	check(t, os.Remove(path))
	kept, err := Replace(t.Context(), path, killed(t, 1), filepath.Join(t.TempDir(), "kept.db"))
	check(t, err)
	expect(t, "kept", kept, false)
	expect(t, "clusters", openStore(t, path).count("clusters"), 1)
}

func TestADatabaseThatIsOpenElsewhereIsNotReplaced(t *testing.T) {
	s := newStore(t)
	_, err := Replace(t.Context(), s.path, killed(t, 1), filepath.Join(t.TempDir(), "kept.db"))
	expectError(t, err, fault.Internal, "is using the database: stop it first")
	expect(t, "clusters", s.count("clusters"), 0)
}
