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

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/notice"
)

//go:embed migrations/*.sql
var migrations embed.FS

const driverName = "slipway-sqlite"

func init() {
	// SQLite's own lower knows only ASCII. The schema uses none of these, so any SQLite tool can open the file.
	sql.Register(driverName, &sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		return errors.Join(
			c.RegisterFunc("fold", Fold, true), c.RegisterFunc("has_label", hasLabel, true),
			c.RegisterFunc("minor", fleet.MinorOf, true),
			c.RegisterFunc("reaches", onLabels(reaches), true), c.RegisterFunc("selects", onLabels(selects), true),
		)
	}})
}

// DB is an open database.
type DB struct {
	Reader
	readers, writer *sql.DB

	mu              sync.Mutex
	changed, posted chan struct{}
	receivers       []notice.Receiver
	aroundCommit    func(pending Reader, commit func() error) error
}

// Reader has the queries. They read the same inside a transaction and outside one.
type Reader struct {
	q querier
	// Drivers are attached to each cluster and upgrade that is read. Set them before the first query.
	Drivers fleet.Drivers
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Tx is a transaction that may write.
type Tx struct {
	Reader
	tx   *sql.Tx
	mail *mail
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

	// Without recursive triggers, REPLACE would delete an audit row unseen by the trigger that forbids it.
	dsn := "file:" + url.PathEscape(path) + "?_busy_timeout=10000&_foreign_keys=on&_recursive_triggers=on&_synchronous=FULL&_stmt_cache_size=64"
	writer, err1 := sql.Open(driverName, dsn+"&_journal_mode=WAL&_txlock=immediate")
	readers, err2 := sql.Open(driverName, dsn+"&_query_only=on")
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	readers.SetMaxOpenConns(8)
	readers.SetMaxIdleConns(8)

	d := &DB{Reader: Reader{q: readers}, readers: readers, writer: writer, changed: make(chan struct{}), posted: make(chan struct{})}
	d.AroundCommit(func(_ Reader, commit func() error) error { return commit() })
	if err := migrate(ctx, writer, path, backUp); err != nil {
		return nil, errors.Join(explain(err), d.Close())
	}
	return d, nil
}

// lockOpening is needed because a server and a command beside it may both be the first to start.
func lockOpening(ctx context.Context, path string) (*flock.Flock, error) {
	lock := flock.New(path + ".migrate.lock")
	_, err := lock.TryLockContext(ctx, 10*time.Millisecond)
	return lock, err
}

// explain turns what SQLite says of a whole file into an error that a caller can tell apart, or a person can act on.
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

// create makes the file before SQLite can, which would let everyone read it. The journal takes the file's mode.
// It never opens one that exists: closing that would drop every lock that SQLite holds on it in this process.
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
	// SQLite opens a file that it may not write without a word, and fails only at the first write.
	_, err = writer.ExecContext(ctx, `DELETE FROM goose_db_version WHERE false`)
	return err
}

// Close closes the database.
func (d *DB) Close() error {
	return errors.Join(d.readers.Close(), d.writer.Close())
}

var errNoSpace = fault.Errorf(fault.Internal, "Slipway cannot write to its database, so see whether its disk is full; its log has the details")

// Update runs change in a transaction, and commits if it returns nil.
// Every other writer waits meanwhile, so change must not call a cluster.
func (d *DB) Update(ctx context.Context, change func(Tx) error) error {
	tx, err := d.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after a commit, and after a failure the first error says more
	d.mu.Lock()
	sent, around := &mail{receivers: d.receivers}, d.aroundCommit
	d.mu.Unlock()
	if err = guarded(ctx, change)(Tx{Reader{tx, d.Drivers}, tx, sent}); err == nil {
		err = around(Reader{tx, d.Drivers}, tx.Commit)
	}
	if cause, _ := errors.AsType[sqlite3.Error](err); cause.Code == sqlite3.ErrFull || cause.Code == sqlite3.ErrIoErr {
		return fmt.Errorf("%w: %w", errNoSpace, err)
	} else if err != nil {
		return err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.changed)
	d.changed = make(chan struct{})
	if sent.posted {
		close(d.posted)
		d.posted = make(chan struct{})
	}
	return nil
}

// AroundCommit has a function make each commit, or fail it. That is how the fault tests find every one.
func (d *DB) AroundCommit(around func(pending Reader, commit func() error) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.aroundCommit = around
}

// Changed returns a channel that the next commit closes. Take it before
// reading, and no change is missed. A writer never waits for those who listen.
func (d *DB) Changed() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.changed
}

// Ping reports whether the database can be read.
func (d *DB) Ping(ctx context.Context) error {
	_, err := d.HasAdmin(ctx)
	return err
}
