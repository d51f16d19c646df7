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

var errOwned = errors.New("another Slipway server is using")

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
	return database, d.advise(err)
}

// advise adds what to do about a failure to use the folder or its database.
func (d dataDir) advise(err error) error {
	switch {
	case unwritable(err):
		return fmt.Errorf("cannot write to the data directory %s: run as the user who owns it, make it and its files writable, or choose another --data-dir: %w", d, err)
	case errors.Is(err, db.ErrDamaged):
		return fmt.Errorf("%w: put a backup in its place with slipway restore", err)
	}
	return err
}

func unwritable(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// checkInUse refuses a folder with no database, so that a mistyped one is neither created nor taken for one with no accounts.
func (d dataDir) checkInUse() error {
	if _, err := os.Stat(d.path(databaseFile)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no Slipway database in %q: name the right folder with --data-dir, or add a user first", d)
	}
	return nil
}

// own keeps every other server out, since two runners would each think that a step is theirs to start.
// A command that changes the database or the key behind a server's back takes it too.
func (d dataDir) own() (*flock.Flock, error) {
	if err := d.create(); err != nil {
		return nil, err
	}
	lock := flock.New(d.path("server.lock"))
	if owned, err := lock.TryLock(); err != nil {
		return nil, d.advise(err)
	} else if !owned {
		return nil, fmt.Errorf("%w %s: stop it, or choose another --data-dir", errOwned, d)
	}
	return lock, nil
}

// ownStopped is own for such a command.
func (d dataDir) ownStopped() (*flock.Flock, error) {
	lock, err := d.own()
	if errors.Is(err, errOwned) {
		return nil, fmt.Errorf("a Slipway server is using %s: stop it first", d)
	}
	return lock, err
}

func (d dataDir) keyFile(named string) keyFile { return keyFile(cmp.Or(named, d.path("slipway.key"))) }

// key returns the key that opens the stored credentials. It makes one only while there is none to open.
// The caller owns the folder, so this is where a change of key that was cut short is finished.
func (d dataDir) key(ctx context.Context, database *db.DB, named string) (*auth.Key, error) {
	file := d.keyFile(named)
	sealed, err := database.Credentials(ctx)
	if err != nil {
		return nil, err
	}
	if len(sealed) == 0 {
		return file.readOrCreate()
	}
	key, found, err := file.find(sealed)
	switch {
	case errors.Is(err, errWrongKey):
		return nil, fmt.Errorf("%w: name the right one with --key-file", err)
	case err != nil:
		return nil, fmt.Errorf("the database holds sealed credentials, so restore their key or name it with --key-file: %w", err)
	}
	_, err = file.adopt(found)
	return key, err
}

// stamped returns a name that says when it was made, and that no file has.
func stamped(prefix, suffix string) string {
	stamp := prefix + time.Now().UTC().Format("20060102T150405Z")
	for name, n := stamp+suffix, 2; ; name, n = fmt.Sprint(stamp, "-", n, suffix), n+1 {
		if _, err := os.Lstat(name); err != nil {
			return name
		}
	}
}
