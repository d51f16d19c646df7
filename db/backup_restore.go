package db

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"slipway/internal/fleet"
)

// OpenCopy copies a backup to path, checks the copy, and opens it. The backup itself is only read.
func OpenCopy(ctx context.Context, backup, path string) (*DB, error) {
	if err := copyWithJournal(backup, path); err != nil {
		return nil, err
	}
	if _, err := verify(ctx, path); err != nil {
		return nil, err
	}
	return open(ctx, path, false)
}

// copyWithJournal also copies the write-ahead log, which holds the last commits of a killed server.
// The log goes first, so that the copy never exists without it.
func copyWithJournal(from, to string) error {
	if err := CopyNew(from+"-wal", to+"-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return CopyNew(from, to)
}

// Replace moves the closed database at next to path. It first copies the database at path, which may be damaged, newer or missing, to keep.
// If it is killed at any point, path holds one of the two databases, with all of its commits.
func Replace(ctx context.Context, path, next, keep string) (kept bool, err error) {
	lock, err := lockOpening(ctx, path)
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if err := checkpoint(ctx, next); err != nil {
		return false, err
	}
	if kept = checkAbsent(path) != nil; kept {
		if err := checkpoint(ctx, path); err != nil && !errors.Is(err, ErrDamaged) {
			return false, err
		}
		if err := os.MkdirAll(filepath.Dir(keep), 0o700); err != nil {
			return false, err
		}
		if err := copyWithJournal(path, keep); err != nil {
			return false, err
		}
	}
	// SQLite would replay the old journal into the new database.
	if err := errors.Join(removeIfExists(path+"-wal"), removeIfExists(path+"-shm"), removeIfExists(path+"-journal"), syncDir(path)); err != nil {
		return kept, err
	}
	return kept, Rename(next, path)
}

// checkpoint moves every commit from the write-ahead log into the main file. SQLite refuses while another program has the file open.
func checkpoint(ctx context.Context, path string) error {
	return withRawDB(path, func(file *sql.DB) error {
		_, err := file.ExecContext(ctx, `PRAGMA journal_mode = DELETE`)
		return err
	})
}

// HasUnfinishedWork reports whether any upgrade or rollout has yet to end.
func (r Reader) HasUnfinishedWork(ctx context.Context) (bool, error) {
	return one(ctx, r, "upgrade", itself[bool],
		`SELECT EXISTS (SELECT 1 FROM upgrades WHERE ended_at = 0) OR EXISTS (SELECT 1 FROM rollouts WHERE ended_at = 0)`)
}

// RecordRestore ends every session, because a backup brings back sessions that were ended after it was taken.
// It also deletes the released claims of existing clusters: the tags may belong to a later claim, which the cleanup of late tags would undo.
func (t Tx) RecordRestore(ctx context.Context, why fleet.Event) error {
	if err := t.exec(ctx, `DELETE FROM claims WHERE state = 'released' AND cluster_id IN (SELECT id FROM clusters)`); err != nil {
		return err
	}
	return t.audited(ctx, []fleet.Event{why}, `DELETE FROM tickets WHERE kind = 'session'`)
}
