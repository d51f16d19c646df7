package forgesim

import (
	"crypto/sha1" //nolint:gosec // Git names its objects by SHA-1
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/sandbox/sim"
)

// Mode is the mode of an entry in a Git tree.
type Mode string

// The modes.
const (
	Regular    Mode = "100644"
	Executable Mode = "100755"
	Symlink    Mode = "120000"
	folder     Mode = "040000"
)

type entry struct {
	mode Mode
	id   string
}

func (e entry) objectType() string {
	if e.mode == folder {
		return "tree"
	}
	return "blob"
}

// listing holds entries by their paths.
type listing map[string]entry

// paths are in Git's order, which sorts a folder as if its name ended in a slash.
func (l listing) paths() []string {
	key := func(path string) string { return path + strings.Repeat("/", sim.Count(l[path].mode == folder)) }
	return slices.SortedFunc(maps.Keys(l), func(a, b string) int { return strings.Compare(key(a), key(b)) })
}

type commit struct {
	id, tree, message string
	parents           []string
}

// objects is Git's object database. Each ID is the one that Git would give.
type objects struct {
	blobs   map[string][]byte
	trees   map[string]listing
	commits map[string]*commit
}

func newObjects() objects {
	return objects{blobs: map[string][]byte{}, trees: map[string]listing{}, commits: map[string]*commit{}}
}

func objectID(objectType string, content []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "%s %d\x00%s", objectType, len(content), content))) //nolint:gosec // as above
}

func (o objects) putBlob(content []byte) string {
	id := objectID("blob", content)
	o.blobs[id] = content
	return id
}

// putTree stores the tree that holds these files, and each tree below it.
func (o objects) putTree(files listing) string {
	tree, below := listing{}, map[string]listing{}
	for path, e := range files {
		name, rest, nested := strings.Cut(path, "/")
		switch {
		case !nested:
			tree[name] = e
		case below[name] == nil:
			below[name] = listing{rest: e}
		default:
			below[name][rest] = e
		}
	}
	for name, files := range below {
		tree[name] = entry{folder, o.putTree(files)}
	}
	var content []byte
	for _, name := range tree.paths() {
		content = fmt.Appendf(content, "%s %s\x00%s", strings.TrimPrefix(string(tree[name].mode), "0"), name, sim.Must(hex.DecodeString(tree[name].id)))
	}
	id := objectID("tree", content)
	o.trees[id] = tree
	return id
}

// putCommit dates each commit a second after the last, so that IDs differ from each other and are the same on every run.
func (o objects) putCommit(tree, message string, parents ...string) *commit {
	content := "tree " + tree + "\n"
	for _, parent := range parents {
		content += "parent " + parent + "\n"
	}
	author := fmt.Sprintf("Sandbox <sandbox@example.com> %d +0000", 1_700_000_000+len(o.commits))
	c := &commit{tree: tree, message: message, parents: parents}
	c.id = objectID("commit", fmt.Appendf(nil, "%sauthor %s\ncommitter %[2]s\n\n%s", content, author, message))
	o.commits[c.id] = c
	return c
}

// walk lists every file and folder below a tree.
func (o objects) walk(tree string) listing {
	all := listing{}
	for name, e := range o.trees[tree] {
		all[name] = e
		for path, below := range o.walk(e.id) {
			all[name+"/"+path] = below
		}
	}
	return all
}

func (o objects) files(tree string) listing {
	all := o.walk(tree)
	maps.DeleteFunc(all, func(_ string, e entry) bool { return e.mode == folder })
	return all
}

// subtree returns the tree at a path, which is empty for the root.
func (o objects) subtree(tree, path string) (id string, found bool) {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		tree = o.trees[tree][name].id
	}
	_, found = o.trees[tree]
	return tree, found
}

// history lists a commit and its ancestors, nearest first.
func (o objects) history(c *commit) []*commit {
	all := []*commit{c}
	for i := 0; i < len(all); i++ {
		for _, id := range all[i].parents {
			if !slices.Contains(all, o.commits[id]) {
				all = append(all, o.commits[id])
			}
		}
	}
	return all
}

func (o objects) descends(c, ancestor *commit) bool { return slices.Contains(o.history(c), ancestor) }

// mergeBase returns nil if the two have no history in common.
func (o objects) mergeBase(a, b *commit) *commit {
	return sim.Find(o.history(b), func(c *commit) bool { return o.descends(a, c) })
}

// badBranchName follows git-check-ref-format.
var badBranchName = regexp.MustCompile(`^$|^[-/.]|[/.]$|\.\.|//|/\.|\.lock(/|$)|@\{|^@$|[\x00-\x20\x7f~^:?*\[\\]`)

func validPath(path string) bool { return path != "." && fs.ValidPath(path) }
