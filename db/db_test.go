package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// TestMain lets the test binary stand in for a command beside the server: it adds one cluster, and exits.
func TestMain(m *testing.M) {
	path := os.Getenv("ADD_CLUSTER_TO")
	if path == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	d, err := Open(ctx, path)
	if err == nil {
		err = errors.Join(d.Update(ctx, func(tx Tx) error { return tx.AddCluster(ctx, imported(fleet.NewID())) }), d.Close())
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func addInAnotherProcess(t *testing.T, path string) error {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "ADD_CLUSTER_TO="+path, "GORACE=atexit_sleep_ms=0")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Logf("the other process said: %s", output)
	}
	return err
}

func TestSeveralProcessesCanBeTheFirstToOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "slipway.db")
	expect(t, "outcomes", race(4, func(int) error { return addInAnotherProcess(t, path) }), map[fault.Code]int{"": 4})
	expect(t, "clusters", openStore(t, path).count("clusters"), 4)
}

func TestSeveralHandlesCanBeTheFirstToOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "slipway.db")
	expect(t, "outcomes", race(8, func(int) error {
		d, err := Open(t.Context(), path)
		if err != nil {
			return err
		}
		return errors.Join(d.Ping(t.Context()), d.Close())
	}), map[fault.Code]int{"": 8})
}

// A process that finds no lock takes itself for the last, and deletes the journal from under the others.
func TestASecondHandleLeavesTheLocksOfTheFirst(t *testing.T) {
	s := newStore(t)
	openStore(t, s.path)
	check(t, addInAnotherProcess(t, s.path))
	s.addClusters(imported("after"))
	check(t, addInAnotherProcess(t, s.path))

	if _, err := os.Stat(s.path + "-wal"); err != nil {
		t.Error(err)
	}
	expect(t, "clusters", s.count("clusters"), 3)
}

func TestOpenWaitsForAMigrationOnlyUntilItIsCancelled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "slipway.db")
	lock := flock.New(path + ".migrate.lock")
	check(t, lock.Lock())
	defer lock.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	if _, err := Open(ctx, path); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}

func TestAnyPathNamesItsOwnFileAndOnlyItsOwnerCanReadIt(t *testing.T) {
	for _, name := range []string{"two words", "what?mode=memory", "a#b", "100%", "%41", "a&b=c+d;é"} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), name)
			check(t, os.Mkdir(dir, 0o755))
			openStore(t, filepath.Join(dir, name)).addClusters(imported("prod"))

			entries, err := os.ReadDir(dir)
			check(t, err)
			modes := map[string]os.FileMode{}
			for _, entry := range entries {
				info, err := entry.Info()
				check(t, err)
				modes[entry.Name()] = info.Mode()
			}
			expect(t, "files", modes, map[string]os.FileMode{name: 0o600, name + "-wal": 0o600, name + "-shm": 0o600, name + ".migrate.lock": 0o600})
		})
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	s := newStore(t)
	check(t, s.sql(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`))
	_, err := Open(t.Context(), s.path)
	expectError(t, err, fault.Internal, "a newer Slipway wrote it (schema 999")
}

func TestAFileThatIsNoDatabaseIsNamedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes")
	check(t, os.WriteFile(path, []byte("some notes"), 0o600))
	_, err := Open(t.Context(), path)
	expectError(t, err, fault.Internal, path)
	text, err := os.ReadFile(path)
	check(t, err)
	expect(t, "the file", string(text), "some notes")
}

func TestThePragmasHoldOnEveryConnection(t *testing.T) {
	s := newStore(t)
	for name, pool := range map[string]*sql.DB{"writer": s.writer, "readers": s.readers} {
		pool.SetMaxIdleConns(0) // so that each query gets a new connection
		for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "foreign_keys": "1"} {
			var got string
			check(t, pool.QueryRowContext(t.Context(), "PRAGMA "+pragma).Scan(&got))
			expect(t, pragma+" of the "+name, got, want)
		}
	}
}

func TestReadersCannotWrite(t *testing.T) {
	_, err := newStore(t).readers.ExecContext(t.Context(), `DELETE FROM users`)
	expectError(t, err, fault.Internal, "readonly")
}

func TestATransactionThatReadsFirstStillGetsToWrite(t *testing.T) {
	s := newStore(t)
	handles := []store{s, openStore(t, s.path)}
	expect(t, "outcomes", race(16, func(i int) error {
		return handles[i%2].Update(t.Context(), func(tx Tx) error {
			ids, err := tx.ClusterIDs(t.Context())
			return errors.Join(err, tx.AddCluster(t.Context(), imported(fmt.Sprint("c", len(ids)))))
		})
	}), map[fault.Code]int{"": 16})
}

func TestOnlyACommitIsSeenAndAnnounced(t *testing.T) {
	s := newStore(t)
	changed := s.Changed()
	closed := func(c <-chan struct{}) bool {
		select {
		case <-c:
			return true
		default:
			return false
		}
	}

	err := s.Update(t.Context(), func(tx Tx) error {
		check(t, tx.AddCluster(t.Context(), imported("prod")))
		expect(t, "clusters seen from outside", s.count("clusters"), 0)
		return errors.New("never mind")
	})
	expectError(t, err, fault.Internal, "never mind")
	expect(t, "announced after a rollback", closed(changed), false)

	s.addClusters(imported("prod"))
	expect(t, "announced after a commit", closed(changed), true)
	expect(t, "the next one announced already", closed(s.Changed()), false)
}

func TestAPanicRollsBackAndFreesTheWriter(t *testing.T) {
	s := newStore(t)
	func() {
		defer func() { expect(t, "the panic", fmt.Sprint(recover()), "oops") }()
		s.update(func(tx Tx) error {
			check(t, tx.AddCluster(t.Context(), imported("prod")))
			panic("oops")
		})
	}()
	expect(t, "writers in use", s.writer.Stats().InUse, 0)
	expect(t, "clusters", s.count("clusters"), 0)
}
