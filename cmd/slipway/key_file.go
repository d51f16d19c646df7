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

var errWrongKey = errors.New("is not the key that encrypted the stored credentials")

// keyFile is the path of the server's encryption key.
//
// The key file and the database cannot change atomically. So a new key is first staged next to the file, then the database
// changes, and then the staged key is activated. After a crash, find picks whichever key fits. No key is ever deleted.
type keyFile string

func addKeyFileFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("key-file", "", "where the server reads the key that encrypts stored credentials (default slipway.key in the data directory)")
}

// target follows symbolic links, so that a key that is kept on another volume stays there.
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

// find returns the key that decrypts the credentials, and its path: this file, or a staged key.
func (f keyFile) find(credentials []fleet.Credential) (*auth.Key, string, error) {
	key, err := readMatchingKey(string(f), credentials)
	if err == nil || len(credentials) == 0 {
		return key, string(f), err
	}
	dir, prefix := filepath.Split(f.stagedPrefix())
	entries, _ := os.ReadDir(filepath.Clean(dir)) // the error from the key file is more useful
	for _, entry := range entries {
		if path := dir + entry.Name(); strings.HasPrefix(entry.Name(), prefix) {
			if key, err := readMatchingKey(path, credentials); err == nil {
				return key, path, nil
			}
		}
	}
	return nil, "", err
}

// readMatchingKey reads a key and checks it against the credentials. One match is enough, so that a damaged credential does not make the key look wrong.
func readMatchingKey(path string, credentials []fleet.Credential) (*auth.Key, error) {
	key, err := auth.ReadKeyFile(path)
	if err != nil {
		return nil, err
	}
	if len(credentials) > 0 && !slices.ContainsFunc(credentials, func(c fleet.Credential) bool { return decrypts(key, c) }) {
		return nil, fmt.Errorf("%s %w", path, errWrongKey)
	}
	return key, nil
}

func decrypts(key *auth.Key, c fleet.Credential) bool {
	_, err := key.Decrypt(c.Encrypted, c.ClusterID)
	return err == nil
}

// holds reports whether the file contains this key.
func (f keyFile) holds(key *auth.Key) bool {
	present, err := auth.ReadKeyFile(string(f))
	return err == nil && present.Same(key)
}

// activate replaces the key with a staged one. It returns the path where it kept the old key, if there was one.
func (f keyFile) activate(staged string) (retired string, err error) {
	if staged == string(f) {
		return "", nil
	}
	retired = timestampedName(f.target()+".until-", "")
	if err = db.CopyNew(f.target(), retired); errors.Is(err, fs.ErrNotExist) {
		retired, err = "", nil
	}
	if err == nil {
		err = db.Rename(staged, f.target())
	}
	if err != nil {
		return "", fmt.Errorf("the credentials are now encrypted with %s, which cannot take the place of %s: name it with --key-file: %w", staged, f, err)
	}
	return retired, nil
}
