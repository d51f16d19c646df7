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

// restoration puts one backup in the place of the database.
type restoration struct {
	backup  string
	dir     dataDir
	keyFile keyFile
	keyFrom string // empty means that the key is in place
	access  accounts.CarryOver

	// These are set on the way.
	stagedKey string // empty means that the key stays
	paused    bool
	accounts  []db.Account
	unknown   string // why access is not carried over in full, if it is not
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

func (r *restoration) run(ctx context.Context, say func(format string, args ...any)) error {
	if err := checkReadable(r.backup); err != nil {
		return fmt.Errorf("%w: name a file that slipway backup wrote, and that this user can read", err)
	}
	lock, err := r.dir.ownStopped()
	if err != nil {
		return err
	}
	defer lock.Close()

	// All the work is done on a copy, in a folder that a restore which was killed may have left.
	path, next := r.dir.path(databaseFile), filepath.Join(r.dir.path("restore.partial"), databaseFile)
	if err := errors.Join(os.RemoveAll(filepath.Dir(next)), os.MkdirAll(filepath.Dir(next), 0o700)); err != nil {
		return r.dir.advise(err)
	}
	defer os.RemoveAll(filepath.Dir(next))
	if err := r.prepare(ctx, next); err != nil {
		return fmt.Errorf("cannot restore %s: %w", r.backup, err)
	}
	keep := stamped(filepath.Join(db.BackupDir(path), "before-restore-"), ".db")
	kept, err := db.Replace(ctx, path, next, keep)
	if err != nil {
		return fmt.Errorf("cannot replace %s: %w", path, r.dir.advise(err))
	}

	say("Restored %s to %s.\n", r.backup, r.dir)
	if kept {
		say("The database that it replaced is in %s.\n", keep)
	}
	if r.stagedKey != "" {
		retired, err := r.keyFile.adopt(r.stagedKey)
		if err != nil {
			return err
		} else if retired != "" {
			say("The key that it replaced is in %s.\n", retired)
		}
	}
	r.reportAccess(say)
	if r.paused {
		say("All upgrades are paused, since the clusters may have moved on. Cancel those that are no longer wanted, then have an admin resume the rest.\n")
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

// prepare leaves a database at next that a server can start on, and stages its key.
func (r *restoration) prepare(ctx context.Context, next string) error {
	database, err := db.OpenCopy(ctx, r.backup, next)
	if errors.Is(err, db.ErrDamaged) || errors.Is(err, db.ErrForeign) {
		return fmt.Errorf("%w: try another backup", err)
	} else if err != nil {
		return err
	}
	defer database.Close()
	defer r.openReplaced(ctx, next)()
	if err := database.Update(ctx, func(tx db.Tx) error { return r.mark(ctx, tx) }); err != nil {
		return err
	}
	if r.accounts, err = database.Accounts(ctx); err != nil {
		return err
	}
	sealed, err := database.Credentials(ctx)
	if err != nil || len(sealed) == 0 && r.keyFrom == "" {
		return err
	}
	return r.stageKey(sealed)
}

// mark records the restore, and ends the access that has ended since. It holds what was approved back then, which may since have been cancelled, or overtaken.
func (r *restoration) mark(ctx context.Context, tx db.Tx) error {
	now := time.Now()
	r.access.Now = now
	if err := r.access.Apply(ctx, tx); err != nil {
		return err
	}
	restored := fleet.Event{At: now, Actor: fleet.System, Action: "fleet.restore", Message: "Restored the backup " + filepath.Base(r.backup)}
	if err := tx.RecordRestore(ctx, restored); err != nil {
		return err
	}
	stop, err := tx.Stop(ctx)
	if r.paused = stop.On(); err != nil || r.paused {
		return err
	}
	if r.paused, err = tx.Unfinished(ctx); err != nil || !r.paused {
		return err
	}
	stop = fleet.FleetPause{By: fleet.System, Reason: "a backup was restored, and the clusters may have moved on", At: now}
	return tx.SetStop(ctx, stop, fleet.Event{At: now, Actor: stop.By, Action: "fleet.pause", Message: "Paused all upgrades: " + stop.Reason})
}

// stageKey checks that the key opens every credential, and stages it unless it is in place.
func (r *restoration) stageKey(sealed []fleet.Credential) (err error) {
	var key *auth.Key
	if r.keyFrom == "" {
		key, r.stagedKey, err = r.keyFile.find(sealed)
	} else {
		key, err = readKeyOf(r.keyFrom, sealed)
	}
	if err != nil {
		return fmt.Errorf("%w: name the key that was in use when the backup was taken with --key-from", err)
	}
	for _, c := range sealed {
		if !opens(key, c) {
			return fmt.Errorf("the credential of cluster %s is damaged: try another backup", c.ClusterID)
		}
	}
	if r.keyFrom == "" || r.keyFile.holds(key) {
		return nil
	}
	r.stagedKey = stamped(r.keyFile.stagedPrefix(), "")
	if err := db.CopyNew(r.keyFrom, r.stagedKey); err != nil {
		return fmt.Errorf("cannot put the key in %s: name it with --key-file instead, here and for the server: %w", r.keyFile, err)
	}
	return nil
}
