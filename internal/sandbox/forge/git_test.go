package forgesim

import (
	"strings"
	"testing"

	"slipway/internal/testkit"
)

// The IDs are from git hash-object, write-tree and commit-tree.
func TestObjectsHaveTheIDsThatGitGivesThem(t *testing.T) {
	t.Parallel()
	o := newObjects()
	readme := o.putBlob([]byte("# Fleet\n"))
	tree := o.putTree(listing{
		"README.md": {Regular, readme}, "a/b": {Regular, o.putBlob([]byte("1\n"))}, "a.b": {Regular, o.putBlob([]byte("2\n"))}, "a0": {Executable, o.putBlob([]byte("3\n"))},
	})
	testkit.WantEqual(t, []string{readme, tree, o.putCommit(tree, "m").id},
		[]string{"68a7f83fc2222d5d5fc88d4c79dc6cc68d59cdd9", "113d584ab2975c4edefca7ca65286971150d6977", "63dbedc8e2005c34f381b0699ccc8dd5ce3300f6"})
}

func TestAMergeConflictsWhereTwoChangesOverlapOrTouch(t *testing.T) {
	t.Parallel()
	const conflicts = "conflict"
	// Each letter is a line, and no letter means no file.
	for name, c := range map[string]struct{ base, ours, theirs, want string }{
		"lines apart":            {"abc", "Xbc", "abY", "XbY"},
		"the same change":        {"abcd", "Xbcd", "XbcY", "XbcY"},
		"insertions apart":       {"abc", "Xabc", "abcY", "XabcY"},
		"the same new file":      {"", "a", "a", "a"},
		"a removed file":         {"a", "a", "", ""},
		"the same line":          {"abc", "aXc", "aYc", conflicts},
		"neighbouring lines":     {"abc", "Xbc", "aYc", conflicts},
		"insertions at one spot": {"ab", "abX", "abY", conflicts},
		"two new files":          {"", "a", "b", conflicts},
		"a change and a removal": {"a", "b", "", conflicts},
	} {
		o := newObjects()
		commit := func(letters string, parents ...string) *commit {
			files := listing{}
			if letters != "" {
				files["file"] = entry{Regular, o.putBlob([]byte(strings.ReplaceAll(letters, "", "\n")[1:]))}
			}
			return o.putCommit(o.putTree(files), "m", parents...)
		}
		base, got := commit(c.base), conflicts
		if tree, clean := o.mergeTrees(commit(c.ours, base.id), commit(c.theirs, base.id)); clean {
			got = strings.ReplaceAll(string(o.blobs[o.files(tree)["file"].id]), "\n", "")
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
