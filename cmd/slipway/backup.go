package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"slipway/db"
	"slipway/internal/display"
	"slipway/internal/fleet"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "backup FILE", Short: "Copy the database to a new file, even while the server runs", Args: cobra.ExactArgs(1)}
	var dir dataDir
	dir.addFlag(cmd)
	named := addKeyFileFlag(cmd)
	keyTo := cmd.Flags().String("key-to", "", "also save the key, which is never in the backup, to this `file`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		to, file := args[0], dir.keyFile(*named)
		if to == "" || to == "-" {
			return errors.New("name a file for the backup: it cannot go to standard output")
		}
		if err := dir.requireDatabase(); err != nil {
			return err
		}
		credentials, err := db.Backup(cmd.Context(), dir.path(databaseFile), to)
		switch {
		case errors.Is(err, fs.ErrExist):
			return fmt.Errorf("%s exists, and a backup never overwrites: name a new file", to)
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("there is no folder %s: make it, or name another file", filepath.Dir(to))
		case isUnwritable(err):
			return fmt.Errorf("cannot back up: run as a user who can write to both %s and %s: %w", dir, filepath.Dir(to), err)
		case err != nil:
			return fmt.Errorf("cannot back up %s: %w", dir.path(databaseFile), dir.withRemedy(err))
		}

		about := fmt.Sprintf("The key is NOT in the backup, and no backup with a credential can be restored without it. Keep a copy of %s, or pass --key-to.", file)
		if *keyTo != "" {
			if about, err = saveKey(file, credentials, *keyTo); err != nil {
				return fmt.Errorf("the backup is in %s, but its key is not saved: %w", to, err)
			}
		}
		cmd.Printf("Backed up to %s, with %s.\n%s\n", to, display.Count(len(credentials), "encrypted credential"), about)
		return nil
	}
	return cmd
}

// saveKey copies the key that decrypts the credentials, and returns a message for the user.
// It accepts an existing copy of the same key, so that a cron job can repeat the command.
func saveKey(file keyFile, credentials []fleet.Credential, to string) (string, error) {
	key, found, err := file.find(credentials)
	if len(credentials) == 0 && errors.Is(err, fs.ErrNotExist) {
		return fmt.Sprintf("No key is saved: there is none in %s, and this backup needs none.", file), nil
	} else if err != nil {
		return "", fmt.Errorf("%w: name the server's key with --key-file", err)
	}
	if !keyFile(to).holds(key) {
		if err := db.CopyNew(found, to); err != nil {
			return "", fmt.Errorf("%w: name a new file with --key-to", err)
		}
	}
	return fmt.Sprintf("The key is NOT in the backup, but in %s. Keep the two apart: together they give away every credential.", to), nil
}
