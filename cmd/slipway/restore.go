package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"slipway/db"
	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/jobs/accounts"
)

// restoration replaces the database with a backup.
type restoration struct {
	backup  string
	dir     dataDir
	keyFile keyFile
	keyFrom string // empty means that the right key is already in place
	access  accounts.CarryOver

	// The steps of run set these fields.
	stagedKey  string // empty means that the key does not change
	paused     bool
	accounts   []db.Account
	whyUnknown string // why later revocations are unknown, if access.Complete is false
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restore FILE", Short: "Check a backup, and put it in the place of the database", Args: cobra.ExactArgs(1)}
	var r restoration
	r.dir.addFlag(cmd)
	named := addKeyFileFlag(cmd)
	cmd.Flags().StringVar(&r.keyFrom, "key-from", "", "a saved copy of the backup's key, to put in place along with it")
	cmd.Flags().BoolVar(&r.access.KeepTokens, "keep-tokens", false, "keep the backup's API tokens even if no database is left to say which have been revoked since")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r.backup, r.keyFile = args[0], r.dir.keyFile(*named)
		return r.run(cmd.Context(), cmd.Printf)
	}
	return cmd
}

func (r *restoration) run(ctx context.Context, printf func(format string, args ...any)) error {
	if err := checkReadable(r.backup); err != nil {
		return fmt.Errorf("%w: name a file that slipway backup wrote, and that this user can read", err)
	}
	lock, err := r.dir.lock("stop it first")
	if err != nil {
		return err
	}
	defer lock.Close()

	// Work on a copy. An interrupted restore may have left the folder behind, so clear it first.
	path, next := r.dir.path(databaseFile), filepath.Join(r.dir.path("restore.partial"), databaseFile)
	if err := errors.Join(os.RemoveAll(filepath.Dir(next)), os.MkdirAll(filepath.Dir(next), 0o700)); err != nil {
		return r.dir.withRemedy(err)
	}
	defer os.RemoveAll(filepath.Dir(next))
	if err := r.prepare(ctx, next); err != nil {
		return fmt.Errorf("cannot restore %s: %w", r.backup, err)
	}
	keep := timestampedName(filepath.Join(db.BackupDir(path), "before-restore-"), ".db")
	kept, err := db.Replace(ctx, path, next, keep)
	if err != nil {
		return fmt.Errorf("cannot replace %s: %w", path, r.dir.withRemedy(err))
	}

	printf("Restored %s to %s.\n", r.backup, r.dir)
	if kept {
		printf("The database that it replaced is in %s.\n", keep)
	}
	if r.stagedKey != "" {
		retired, err := r.keyFile.activate(r.stagedKey)
		if err != nil {
			return err
		} else if retired != "" {
			printf("The key that it replaced is in %s.\n", retired)
		}
	}
	r.reportAccess(printf)
	if r.paused {
		printf("All upgrades are paused, since the clusters may have moved on. Cancel those that are no longer wanted, then have an admin resume the rest.\n")
	}
	return nil
}

func checkReadable(path string) error {
	if info, err := os.Stat(path); err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return f.Close()
}

// prepare creates a verified, migrated copy of the backup at next, and stages its key.
func (r *restoration) prepare(ctx context.Context, next string) error {
	database, err := db.OpenCopy(ctx, r.backup, next)
	if errors.Is(err, db.ErrDamaged) || errors.Is(err, db.ErrForeign) {
		return fmt.Errorf("%w: try another backup", err)
	} else if err != nil {
		return err
	}
	defer database.Close()
	defer r.openReplaced(ctx, next)()
	if err := database.Update(ctx, func(tx db.Tx) error { return r.recordRestore(ctx, tx) }); err != nil {
		return err
	}
	if r.accounts, err = database.Accounts(ctx); err != nil {
		return err
	}
	credentials, err := database.Credentials(ctx)
	if err != nil || len(credentials) == 0 && r.keyFrom == "" {
		return err
	}
	return r.stageKey(credentials)
}

// recordRestore records the restore, and revokes the access that was revoked after the backup.
// It pauses unfinished upgrades, because they may have been cancelled or overtaken since.
func (r *restoration) recordRestore(ctx context.Context, tx db.Tx) error {
	now := time.Now()
	r.access.Now = now
	if err := r.access.Apply(ctx, tx); err != nil {
		return err
	}
	restored := fleet.Event{At: now, Actor: fleet.System, Action: "fleet.restore", Message: "Restored the backup " + filepath.Base(r.backup)}
	if err := tx.RecordRestore(ctx, restored); err != nil {
		return err
	}
	pause, err := tx.GlobalPause(ctx)
	if r.paused = pause.On(); err != nil || r.paused {
		return err
	}
	if r.paused, err = tx.HasUnfinishedWork(ctx); err != nil || !r.paused {
		return err
	}
	pause = fleet.GlobalPause{By: fleet.System, Reason: "a backup was restored, and the clusters may have moved on", At: now}
	return tx.SetGlobalPause(ctx, pause, fleet.Event{At: now, Actor: pause.By, Action: "fleet.pause", Message: "Paused all upgrades: " + pause.Reason})
}

// stageKey checks that the key decrypts every credential, and stages the key unless it is already in place.
func (r *restoration) stageKey(credentials []fleet.Credential) (err error) {
	var key *auth.Key
	if r.keyFrom == "" {
		key, r.stagedKey, err = r.keyFile.find(credentials)
	} else {
		key, err = readMatchingKey(r.keyFrom, credentials)
	}
	if err != nil {
		return fmt.Errorf("%w: name the key that was in use when the backup was taken with --key-from", err)
	}
	for _, c := range credentials {
		if !decrypts(key, c) {
			return fmt.Errorf("the credential of cluster %s is damaged: try another backup", c.ClusterID)
		}
	}
	if r.keyFrom == "" || r.keyFile.holds(key) {
		return nil
	}
	r.stagedKey = timestampedName(r.keyFile.stagedPrefix(), "")
	if err := db.CopyNew(r.keyFrom, r.stagedKey); err != nil {
		return fmt.Errorf("cannot put the key in %s: name it with --key-file instead, here and for the server: %w", r.keyFile, err)
	}
	return nil
}
