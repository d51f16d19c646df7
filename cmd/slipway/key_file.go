package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway/db"
	"slipway/internal/auth"
	"slipway/internal/fleet"
)

var errWrongKey = errors.New("is not the key that sealed the stored credentials")

// keyFile is where the server reads the sealing key.
//
// It and the database cannot change in one step. So a key is first staged beside it, then the database changes,
// and then the key is adopted. Whoever comes after a crash finds the one that fits. No key is ever deleted.
type keyFile string

func addKeyFileFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("key-file", "", "where the server reads the key that seals stored credentials (default slipway.key in the data directory)")
}

// target follows links, so that a key which is kept on another volume stays there.
func (f keyFile) target() string {
	if path, err := filepath.EvalSymlinks(string(f)); err == nil {
		return path
	}
	return string(f)
}

func (f keyFile) stagedPrefix() string { return f.target() + ".next-" }

func (f keyFile) readOrCreate() (*auth.Key, error) {
	if _, err := os.Stat(string(f)); errors.Is(err, fs.ErrNotExist) {
		if err := auth.CreateKeyFile(string(f)); err != nil {
			return nil, fmt.Errorf("cannot make the key %s: name a file in a folder that this user can write to: %w", f, err)
		}
	}
	return auth.ReadKeyFile(string(f))
}

// find returns the key that the credentials were sealed with, and its file: this one, or one that is staged.
func (f keyFile) find(sealed []fleet.Credential) (*auth.Key, string, error) {
	key, err := readKeyOf(string(f), sealed)
	if err == nil || len(sealed) == 0 {
		return key, string(f), err
	}
	dir, prefix := filepath.Split(f.stagedPrefix())
	entries, _ := os.ReadDir(filepath.Clean(dir)) // the first error says more
	for _, entry := range entries {
		if path := dir + entry.Name(); strings.HasPrefix(entry.Name(), prefix) {
			if key, err := readKeyOf(path, sealed); err == nil {
				return key, path, nil
			}
		}
	}
	return nil, "", err
}

// readKeyOf is content with one credential that opens, so that a damaged one does not make the key look wrong.
func readKeyOf(path string, sealed []fleet.Credential) (*auth.Key, error) {
	key, err := auth.ReadKeyFile(path)
	if err != nil {
		return nil, err
	}
	if len(sealed) > 0 && !slices.ContainsFunc(sealed, func(c fleet.Credential) bool { return opens(key, c) }) {
		return nil, fmt.Errorf("%s %w", path, errWrongKey)
	}
	return key, nil
}

func opens(key *auth.Key, c fleet.Credential) bool {
	_, err := key.Decrypt(c.Sealed, c.ClusterID)
	return err == nil
}

// holds reports whether the file has this very key.
func (f keyFile) holds(key *auth.Key) bool {
	present, err := auth.ReadKeyFile(string(f))
	return err == nil && present.Same(key)
}

// adopt makes a staged key the key. It returns where it kept the one before, if there was one.
func (f keyFile) adopt(staged string) (retired string, err error) {
	if staged == string(f) {
		return "", nil
	}
	retired = stamped(f.target()+".until-", "")
	if err = db.CopyNew(f.target(), retired); errors.Is(err, fs.ErrNotExist) {
		retired, err = "", nil
	}
	if err == nil {
		err = db.Rename(staged, f.target())
	}
	if err != nil {
		return "", fmt.Errorf("the credentials are now sealed with %s, which cannot take the place of %s: name it with --key-file: %w", staged, f, err)
	}
	return retired, nil
}
