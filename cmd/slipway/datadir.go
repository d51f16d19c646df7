package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"slipway/db"
	"slipway/internal/auth"
	"slipway/internal/fleet"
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
		return fmt.Errorf("cannot use %q as the data directory: %w", d, err)
	}
	return nil
}

func (d dataDir) open(ctx context.Context) (*db.DB, error) {
	if err := d.create(); err != nil {
		return nil, err
	}
	return db.Open(ctx, d.path(databaseFile))
}

// checkInUse refuses a folder with no database, so that a mistyped one is neither created nor taken for one with no accounts.
func (d dataDir) checkInUse() error {
	if _, err := os.Stat(d.path(databaseFile)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no Slipway database in %q: name the right folder with --data-dir, or add a user first", d)
	}
	return nil
}

// own keeps every other server out, since two runners would each think that a step is theirs to start.
func (d dataDir) own() (*flock.Flock, error) {
	if err := d.create(); err != nil {
		return nil, err
	}
	lock := flock.New(d.path("server.lock"))
	if owned, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !owned {
		return nil, fmt.Errorf("another Slipway server is using %s: stop it, or choose another --data-dir", d)
	}
	return lock, nil
}

// key returns the key that opens the stored credentials. It makes one only while there is none to open.
func (d dataDir) key(ctx context.Context, database *db.DB, file string) (*auth.Key, error) {
	file = cmp.Or(file, d.path("slipway.key"))
	stored, err := database.AnySealed(ctx)
	if fleet.CodeOf(err) == fleet.NotFound {
		if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
			if err := auth.CreateKeyFile(file); err != nil {
				return nil, err
			}
		}
		return auth.ReadKeyFile(file)
	} else if err != nil {
		return nil, err
	}

	key, err := auth.ReadKeyFile(file)
	if err != nil {
		return nil, fmt.Errorf("the database holds sealed credentials, so restore their key or name it with --key-file: %w", err)
	}
	if _, err := key.Open(stored.Sealed, stored.ClusterID); err != nil {
		return nil, fmt.Errorf("%s is not the key that sealed the stored credentials: name the right one with --key-file", file)
	}
	return key, nil
}
