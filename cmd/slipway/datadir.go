package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"slipway/db"
	"slipway/internal/auth"
)

const databaseFile = "slipway.db"

// dataDir is the folder that holds all of Slipway's state.
type dataDir string

func (d *dataDir) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(d), "data-dir", "slipway-data", "the folder that holds the database")
}

func (d dataDir) path(name string) string { return filepath.Join(string(d), name) }

func (d dataDir) create() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("cannot use %q as the data directory: %w: choose another with --data-dir", d, err)
	}
	return nil
}

func (d dataDir) open(ctx context.Context) (*db.DB, error) {
	if err := d.create(); err != nil {
		return nil, err
	}
	database, err := db.Open(ctx, d.path(databaseFile))
	return database, d.withRemedy(err)
}

// withRemedy adds a remedy to an error from the data directory or its database.
func (d dataDir) withRemedy(err error) error {
	switch {
	case isUnwritable(err):
		return fmt.Errorf("cannot write to the data directory %s: run as the user who owns it, make it and its files writable, or choose another --data-dir: %w", d, err)
	case errors.Is(err, db.ErrDamaged):
		return fmt.Errorf("%w: put a backup in its place with slipway restore", err)
	}
	return err
}

func isUnwritable(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// requireDatabase refuses a folder with no database, so that a mistyped path is not created and treated as a new installation.
func (d dataDir) requireDatabase() error {
	if _, err := os.Stat(d.path(databaseFile)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no Slipway database in %q: name the right folder with --data-dir, or add a user first", d)
	}
	return nil
}

// lock keeps a second server out, because two runners could both start the same step. Commands that replace the database or the key take it too.
// The remedy is what to tell the user if a server holds the lock.
func (d dataDir) lock(remedy string) (*flock.Flock, error) {
	if err := d.create(); err != nil {
		return nil, err
	}
	lock := flock.New(d.path("server.lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, d.withRemedy(err)
	} else if !locked {
		return nil, fmt.Errorf("a Slipway server is using %s: %s", d, remedy)
	}
	return lock, nil
}

func (d dataDir) keyFile(named string) keyFile { return keyFile(cmp.Or(named, d.path("slipway.key"))) }

// key returns the key that decrypts the stored credentials. It creates a key only if there are no credentials.
// It also finishes an interrupted key rotation, so the caller must hold the lock.
func (d dataDir) key(ctx context.Context, database *db.DB, named string) (*auth.Key, error) {
	file := d.keyFile(named)
	credentials, err := database.Credentials(ctx)
	if err != nil {
		return nil, err
	}
	if len(credentials) == 0 {
		return file.readOrCreate()
	}
	key, found, err := file.find(credentials)
	switch {
	case errors.Is(err, errWrongKey):
		return nil, fmt.Errorf("%w: name the right one with --key-file", err)
	case err != nil:
		return nil, fmt.Errorf("the database holds encrypted credentials, so restore their key or name it with --key-file: %w", err)
	}
	_, err = file.activate(found)
	return key, err
}

// timestampedName returns an unused file name that contains the current time.
func timestampedName(prefix, suffix string) string {
	stamp := prefix + time.Now().UTC().Format("20060102T150405Z")
	for name, n := stamp+suffix, 2; ; name, n = fmt.Sprint(stamp, "-", n, suffix), n+1 {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
	}
}
