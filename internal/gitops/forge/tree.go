package forge

import (
	"context"
	"crypto/sha1" //nolint:gosec // Git names its objects by it
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"strings"
)

// Git's modes.
const (
	modeFile       = "100644"
	modeExecutable = "100755"
)

// entry is a file, a folder, a symlink or a submodule.
type entry struct {
	path, id, mode string
	size           int64 // 0 if the forge does not say
}

func (e entry) isFolder() bool { return strings.TrimPrefix(e.mode, "0") == "40000" }

func (e entry) searched(wanted func(string) bool) bool {
	return strings.HasPrefix(e.mode, "100") && e.size <= maxFileBytes && wanted(e.path)
}

// blobID returns Git's ID of a file. The number of digits tells the repository's hash.
func blobID(content []byte, digits int) string {
	hash := sha1.New() //nolint:gosec // Git names its objects by it
	if digits == hex.EncodedLen(sha256.Size) {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00", len(content))
	hash.Write(content)
	return hex.EncodeToString(hash.Sum(nil))
}

// treeLister visits the entries of a tree or a commit, with paths that start from it.
type treeLister func(ctx context.Context, id string, recursive bool, visit func(entry) error) error

// listFolder lists a folder where a forge knows trees only by ID. It walks down to it, so that the rest of the repository may be of any size.
func listFolder(ctx context.Context, list treeLister, commit, folder string, visit func(entry) error) error {
	id := commit
	for name := range strings.FieldsFuncSeq(folder, func(r rune) bool { return r == '/' }) {
		var child string
		var visited int
		err := list(ctx, id, false, func(e entry) error {
			if e.path == name && e.isFolder() {
				child = e.id
			}
			visited++
			return checkEntries(visited)
		})
		if err != nil || child == "" {
			return err
		}
		id = child
	}
	return list(ctx, id, true, below(folder, visit))
}

// below puts a folder in front of each path.
func below(folder string, visit func(entry) error) func(entry) error {
	return func(e entry) error {
		e.path = path.Join(folder, e.path)
		return visit(e)
	}
}
