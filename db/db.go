// Package db keeps Slipway's state in SQLite. It takes and returns fleet types.
//
// Reads use a pool and see only what is committed. Writes use one connection,
// inside [DB.Update], so a change and its audit row commit together or not at all.
package db

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/mattn/go-sqlite3"
	"github.com/pressly/goose/v3"

	"slipway/internal/fleet"
	"slipway/internal/notice"
)

//go:embed migrations/*.sql
var migrations embed.FS

const driverName = "slipway-sqlite"

func init() {
	// SQLite's lower function handles only ASCII. The schema uses none of these functions, so any SQLite tool can open the file.
	sql.Register(driverName, &sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		return errors.Join(
			c.RegisterFunc("fold", Fold, true), c.RegisterFunc("has_label", hasLabel, true),
			c.RegisterFunc("minor", fleet.MinorOf, true),
			c.RegisterFunc("selects_any", selectsAny(), true),
		)
	}})
}

// DB is an open database.
type DB struct {
	Reader
	readers, writer *sql.DB

	mu              sync.Mutex
	changed, queued chan struct{}
	receivers       []notice.Receiver
	aroundCommit    func(pending Reader, commit func() error) error
	tracker         *tracker

	watches sync.Map // a set of *Watch
}

// Reader has the queries, which work both inside and outside a transaction.
type Reader struct {
	query func(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	// Drivers are attached to each cluster and upgrade that is read. Set them before the first query.
	Drivers fleet.Drivers

	caches *caches // nil in a transaction, which may see what never commits
	limit  *limit  // nil unless the reader sees only some clusters

	throttle    *throttle // nil in a transaction, which must not wait while it holds the writer
	isThrottled bool
}

// Tx is a transaction that may write.
type Tx struct {
	Reader
	tx      *sql.Tx
	outbox  *outboxState
	tracker *tracker
}

// Open opens the database, creating it if need be, and brings its schema up to date. It backs up an older schema first.
func Open(ctx context.Context, path string) (*DB, error) {
	d, err := open(ctx, path, true)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return d, nil
}

func open(ctx context.Context, path string, backUp bool) (*DB, error) {
	lock, err := lockOpening(ctx, path)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := create(path); err != nil {
		return nil, err
	}

	// Without recursive triggers, REPLACE would bypass the trigger that forbids deleting an audit row.
	dsn := "file:" + url.PathEscape(path) + "?_busy_timeout=10000&_foreign_keys=on&_recursive_triggers=on&_synchronous=FULL&_stmt_cache_size=64"
	writer, err1 := sql.Open(driverName, dsn+"&_journal_mode=WAL&_txlock=immediate")
	// Each commit empties a reader's page cache, so a large one would only take memory.
	readers, err2 := sql.Open(driverName, dsn+"&_query_only=on&_cache_size=-512")
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	readers.SetMaxOpenConns(maxReaders)
	readers.SetMaxIdleConns(maxReaders)

	reader := Reader{query: readers.QueryContext, caches: new(caches), throttle: newThrottle()}
	d := &DB{Reader: reader, readers: readers, writer: writer, changed: make(chan struct{}), queued: make(chan struct{})}
	d.AroundCommit(func(_ Reader, commit func() error) error { return commit() })
	if err := migrate(ctx, writer, path, backUp); err != nil {
		return nil, errors.Join(explain(err), d.Close())
	}
	return d, nil
}

// lockOpening serializes opening and migrating, because a server and a command may start at the same time.
func lockOpening(ctx context.Context, path string) (*flock.Flock, error) {
	lock := flock.New(path + ".migrate.lock")
	_, err := lock.TryLockContext(ctx, 10*time.Millisecond)
	return lock, err
}

// explain turns SQLite's file-level errors into errors that a caller can match, or that say what to do.
func explain(err error) error {
	cause, _ := errors.AsType[sqlite3.Error](err)
	switch cause.Code {
	case sqlite3.ErrCorrupt, sqlite3.ErrNotADB:
		return ErrDamaged
	case sqlite3.ErrReadonly, sqlite3.ErrCantOpen:
		return fmt.Errorf("%w (%w)", fs.ErrPermission, cause)
	case sqlite3.ErrBusy:
		return errors.New("another program, such as Litestream or sqlite3, is using the database: stop it first")
	}
	return err
}

// create makes the file with mode 0600, where SQLite would make it world-readable. The journal inherits the mode.
// It never opens an existing file: closing it would drop every lock that SQLite holds on it in this process.
func create(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

func migrate(ctx context.Context, writer *sql.DB, path string, backUp bool) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, writer, files)
	if err != nil {
		return err
	}
	switch stored, known, err := provider.GetVersions(ctx); {
	case err != nil:
		return err
	case stored > known:
		return fmt.Errorf("a newer Slipway wrote it (schema %d, and this one knows %d): run that release", stored, known)
	case backUp && 0 < stored && stored < known:
		if err := backUpSchema(ctx, path, stored); err != nil {
			return fmt.Errorf("it is not migrated, since the backup before that failed: %w", err)
		}
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	// SQLite silently opens a read-only file, and fails only at the first write, so try one now.
	_, err = writer.ExecContext(ctx, `DELETE FROM goose_db_version WHERE false`)
	return err
}

// Close closes the database.
func (d *DB) Close() error {
	return errors.Join(d.readers.Close(), d.writer.Close())
}

// Ping reports whether the database can be read.
func (d *DB) Ping(ctx context.Context) error {
	_, err := d.HasAdmin(ctx)
	return err
}
