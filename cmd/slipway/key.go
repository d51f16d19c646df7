package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"slipway/db"
	"slipway/internal/auth"
	"slipway/internal/display"
	"slipway/internal/fleet"
)

func keyRotateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rotate", Short: "Encrypt every stored credential with a new key, while the server is stopped", Args: cobra.NoArgs}
	var dir dataDir
	dir.addFlag(cmd)
	named := addKeyFileFlag(cmd)
	other := cmd.Flags().String("new-key-file", "", "encrypt with the key in this `file`, made if it is missing, and leave --key-file as it is")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, file := cmd.Context(), dir.keyFile(*named)
		if err := dir.requireDatabase(); err != nil {
			return err
		}
		lock, err := dir.lock("stop it first")
		if err != nil {
			return err
		}
		defer lock.Close()
		database, err := dir.open(ctx)
		if err != nil {
			return err
		}
		defer database.Close()
		old, err := dir.key(ctx, database, *named)
		if err != nil {
			return err
		}

		next := cmp.Or(*other, timestampedName(file.stagedPrefix(), ""))
		key, err := keyFile(next).readOrCreate()
		switch {
		case *other == "" && isUnwritable(err):
			return fmt.Errorf("cannot write a new key beside %s: name a place for it with --new-key-file", file)
		case err != nil:
			return err
		case key.Same(old):
			return fmt.Errorf("%s holds the current key: name another with --new-key-file", next)
		}
		count, err := reencrypt(ctx, database, old, key)
		if err != nil {
			return err
		}
		retired := string(file)
		if *other == "" {
			if retired, err = file.activate(next); err != nil {
				return err
			}
		}

		cmd.Printf("Encrypted %s with the new key in %s. Save a copy of it, and take a new backup.\n", display.Count(count, "credential"), cmp.Or(*other, string(file)))
		cmd.Printf("Older backups open only with the old key, in %s. Move it somewhere safe, and keep it for as long as you keep them.\n", retired)
		if *other != "" {
			cmd.Println("Give the server the new key with --key-file before you start it.")
		}
		return nil
	}
	return cmd
}

// reencrypt encrypts every credential with the next key, in one transaction.
func reencrypt(ctx context.Context, database *db.DB, old, next *auth.Key) (count int, err error) {
	err = database.Update(ctx, func(tx db.Tx) error {
		credentials, err := tx.Credentials(ctx)
		if err != nil {
			return err
		}
		for _, c := range credentials {
			secret, err := old.Decrypt(c.Encrypted, c.ClusterID)
			if err != nil {
				return fmt.Errorf("the credential of cluster %s is damaged, so the key stays as it is: remove that cluster, and import it again", c.ClusterID)
			}
			if err := tx.SetCredential(ctx, fleet.Credential{ClusterID: c.ClusterID, Encrypted: next.Encrypt(secret, c.ClusterID)}); err != nil {
				return err
			}
		}
		count = len(credentials)
		return tx.Record(ctx, fleet.Event{At: time.Now(), Actor: fleet.System, Action: "fleet.rotate-key", Message: "Encrypted " + display.Count(count, "credential") + " with a new key"})
	})
	return count, err
}
