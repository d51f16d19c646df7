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

// copyWithJournal takes along the commits that a server which was killed leaves beside its database.
// The journal goes first, so that the copy never shows without it.
func copyWithJournal(from, to string) error {
	if err := CopyNew(from+"-wal", to+"-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return CopyNew(from, to)
}

// Replace puts the closed database at next in the place of the one at path, which may be damaged, newer or missing.
// It first copies that one to keep. Killed at any point, it leaves one of the two at path, with all of its commits.
func Replace(ctx context.Context, path, next, keep string) (kept bool, err error) {
	lock, err := lockOpening(ctx, path)
	if err != nil {
		return false, err
	}
	defer lock.Close()
	if err := foldJournal(ctx, next); err != nil {
		return false, err
	}
	if kept = absent(path) != nil; kept {
		if err := foldJournal(ctx, path); err != nil && !errors.Is(err, ErrDamaged) {
			return false, err
		}
		if err := os.MkdirAll(filepath.Dir(keep), 0o700); err != nil {
			return false, err
		}
		if err := copyWithJournal(path, keep); err != nil {
			return false, err
		}
	}
	// SQLite would play a journal that is left over into the new database.
	if err := errors.Join(remove(path+"-wal"), remove(path+"-shm"), remove(path+"-journal"), syncDir(path)); err != nil {
		return kept, err
	}
	return kept, Rename(next, path)
}

// foldJournal moves every commit into the database's own file. SQLite refuses while any other program has it open.
func foldJournal(ctx context.Context, path string) error {
	return asItIs(path, func(file *sql.DB) error {
		_, err := file.ExecContext(ctx, `PRAGMA journal_mode = DELETE`)
		return err
	})
}

// Unfinished reports whether any upgrade or rollout has yet to end.
func (r Reader) Unfinished(ctx context.Context) (bool, error) {
	return one(ctx, r, "upgrade", itself[bool],
		`SELECT EXISTS (SELECT 1 FROM upgrades WHERE ended_at = 0) OR EXISTS (SELECT 1 FROM rollouts WHERE ended_at = 0)`)
}

// RecordRestore ends every session, since a backup brings back those that have been ended after it.
// It forgets the released claims of clusters too: tags that name one may be a later claim, which the late sweep would undo.
func (t Tx) RecordRestore(ctx context.Context, why fleet.Event) error {
	if err := t.exec(ctx, `DELETE FROM claims WHERE state = 'released' AND cluster_id IN (SELECT id FROM clusters)`); err != nil {
		return err
	}
	return t.audited(ctx, []fleet.Event{why}, `DELETE FROM tickets WHERE kind = 'session'`)
}
