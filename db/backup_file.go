package db

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// writeNew makes a file that only its owner can read, and that appears whole or not at all. It never replaces one.
// It calls fill with the name of an empty draft beside it.
func writeNew(path string, fill func(draft string) error) error {
	if err := absent(path); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(fill(draft.Name()), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	// A link fails if the name was taken meanwhile. Some network file systems have none, and get a second look instead.
	if os.Link(draft.Name(), path) != nil {
		if err := absent(path); err != nil {
			return err
		}
		return Rename(draft.Name(), path)
	}
	return syncDir(path)
}

// CopyNew copies a file as writeNew writes one.
// It must not be given a database that this process has open: closing the file would drop SQLite's locks.
func CopyNew(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeNew(to, func(draft string) error {
		target, err := os.OpenFile(draft, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = io.Copy(target, source)
		return errors.Join(err, target.Close())
	})
}

// Rename is os.Rename, made to survive a loss of power.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(to)
}

func absent(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	return nil
}

func syncDir(of string) error {
	dir, err := os.Open(filepath.Dir(of))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
