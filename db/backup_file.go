package db

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// writeNew atomically creates a file that only its owner can read. It never replaces a file.
// It calls fill with the path of an empty temporary file in the same folder.
func writeNew(path string, fill func(draft string) error) error {
	if err := checkAbsent(path); err != nil {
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
	// Link fails if the name was taken meanwhile. Some network file systems have no hard links, so there we check again and rename.
	if os.Link(draft.Name(), path) != nil {
		if err := checkAbsent(path); err != nil {
			return err
		}
		return Rename(draft.Name(), path)
	}
	return syncDir(path)
}

// CopyNew copies a file to a new path, atomically and readable only by its owner.
// Never pass a database that this process has open: closing the file would drop SQLite's locks.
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

// Rename is os.Rename, followed by a sync so that it survives a power loss.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncDir(to)
}

func checkAbsent(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	return nil
}

func syncDir(file string) error {
	dir, err := os.Open(filepath.Dir(file))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
