package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"slipway/internal/fleet"
)

// ErrDamaged and ErrForeign say why a file is not a sound database of Slipway's.
var (
	ErrDamaged = errors.New("it is damaged, or no database")
	ErrForeign = errors.New("it is not a Slipway database")
)

// Backup copies the database as of one commit to a new file, and checks the copy. It holds up no writer, and migrates nothing.
// It returns the credentials in the copy.
func Backup(ctx context.Context, path, to string) (sealed []fleet.Credential, err error) {
	err = writeNew(to, func(draft string) error {
		// SQLite would take a relative name that starts with "file:" for a URL.
		draft, err := filepath.Abs(draft)
		if err != nil {
			return err
		}
		if err := asItIs(path, func(source *sql.DB) error {
			_, err := source.ExecContext(ctx, `VACUUM INTO ?`, draft)
			return err
		}); err != nil {
			return err
		}
		sealed, err = verify(ctx, draft)
		return err
	})
	return sealed, err
}

// BackupDir returns the folder for the copies that Slipway makes unasked.
func BackupDir(path string) string { return filepath.Join(filepath.Dir(path), "backups") }

// backUpSchema keeps one copy for each schema, so that a migration that fails at every start cannot fill the disk.
func backUpSchema(ctx context.Context, path string, schema int64) error {
	to := filepath.Join(BackupDir(path), fmt.Sprintf("schema-%d.db", schema))
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if err := remove(to); err != nil {
		return err
	}
	_, err := Backup(ctx, path, to)
	return err
}

// verify reads all of a database of any release, and returns its credentials.
func verify(ctx context.Context, path string) (sealed []fleet.Credential, err error) {
	// SQLite fills a last page that was cut short with zeros, and may find nothing wrong.
	const smallestPage = 512
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.Size()%smallestPage != 0 {
		return nil, ErrDamaged
	}
	err = asItIs(path, func(file *sql.DB) error {
		r := Reader{q: file}
		if verdict, err := one(ctx, r, "verdict", itself[string], `PRAGMA integrity_check(1)`); err != nil {
			return err
		} else if verdict != "ok" {
			return ErrDamaged
		}
		if tables, err := one(ctx, r, "count", itself[int], `
			SELECT count(*) FROM sqlite_schema WHERE name IN ('goose_db_version', 'clusters', 'credentials', 'upgrades_one_active')`); err != nil {
			return err
		} else if tables != 4 {
			return ErrForeign
		}
		sealed, err = r.Credentials(ctx)
		return err
	})
	return sealed, err
}

// asItIs opens a database that exists, and leaves its schema and the mode of its journal alone.
func asItIs(path string, use func(*sql.DB) error) error {
	file, err := sql.Open(driverName, "file:"+url.PathEscape(path)+"?mode=rw&_busy_timeout=10000&_synchronous=FULL")
	if err != nil {
		return err
	}
	file.SetMaxOpenConns(1)
	return explain(errors.Join(use(file), file.Close()))
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
