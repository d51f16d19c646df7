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

// ErrDamaged and ErrForeign say why a file cannot be used as Slipway's database.
var (
	ErrDamaged = errors.New("it is damaged, or no database")
	ErrForeign = errors.New("it is not a Slipway database")
)

// Backup writes a consistent copy of the database to a new file, verifies the copy, and returns the credentials in it.
// It blocks no writer and runs no migration.
func Backup(ctx context.Context, path, to string) (credentials []fleet.Credential, err error) {
	err = writeNew(to, func(draft string) error {
		// SQLite would take a relative name that starts with "file:" for a URL.
		draft, err := filepath.Abs(draft)
		if err != nil {
			return err
		}
		if err := withRawDB(path, func(source *sql.DB) error {
			_, err := source.ExecContext(ctx, `VACUUM INTO ?`, draft)
			return err
		}); err != nil {
			return err
		}
		credentials, err = verify(ctx, draft)
		return err
	})
	return credentials, err
}

// BackupDir returns the folder for automatic backups.
func BackupDir(path string) string { return filepath.Join(filepath.Dir(path), "backups") }

// backUpSchema keeps one copy for each schema, so that a migration that fails at every start cannot fill the disk.
func backUpSchema(ctx context.Context, path string, schema int64) error {
	to := filepath.Join(BackupDir(path), fmt.Sprintf("schema-%d.db", schema))
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if err := removeIfExists(to); err != nil {
		return err
	}
	_, err := Backup(ctx, path, to)
	return err
}

// verify checks the integrity of a database of any release, and returns its credentials.
func verify(ctx context.Context, path string) (credentials []fleet.Credential, err error) {
	// SQLite pads a truncated last page with zeros, so its integrity check may miss the damage.
	const smallestPage = 512
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.Size()%smallestPage != 0 {
		return nil, ErrDamaged
	}
	err = withRawDB(path, func(file *sql.DB) error {
		r := Reader{query: file.QueryContext}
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
		credentials, err = r.Credentials(ctx)
		return err
	})
	return credentials, err
}

// withRawDB opens an existing database for use, without changing its schema or its journal mode.
func withRawDB(path string, use func(*sql.DB) error) error {
	file, err := sql.Open(driverName, "file:"+url.PathEscape(path)+"?mode=rw&_busy_timeout=10000&_synchronous=FULL")
	if err != nil {
		return err
	}
	file.SetMaxOpenConns(1)
	return explain(errors.Join(use(file), file.Close()))
}

func removeIfExists(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
