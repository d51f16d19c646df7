package forgesim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Files holds the text of files by their paths.
type Files map[string]string

// Commit pushes a commit to the default branch that adds or replaces these files, and returns its ID.
func (f *Forge) Commit(message string, files Files) string { return f.Push(Branch, message, files) }

// Push is Commit for any branch. A new one starts from the default branch.
func (f *Forge) Push(branch, message string, files Files) string {
	return f.change(branch, message, func(all listing) {
		for path, text := range files {
			all[path] = entry{cmp.Or(all[path].mode, Regular), f.putBlob([]byte(text))}
		}
	})
}

// Remove pushes a commit to the default branch that removes a file.
func (f *Forge) Remove(path string) {
	f.change(Branch, "Remove "+path, func(all listing) { delete(all, path) })
}

// Chmod pushes a commit to the default branch that changes a file's mode. The text of a Symlink is its target.
func (f *Forge) Chmod(path string, mode Mode) {
	f.change(Branch, "Change the mode of "+path, func(all listing) { all[path] = entry{mode, all[path].id} })
}

func (f *Forge) change(branch, message string, edit func(listing)) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	parent := cmp.Or(f.branches[branch], f.branches[Branch])
	all := f.files(parent.tree)
	edit(all)
	c := f.putCommit(f.putTree(all), message, parent.id)
	f.setBranch(branch, c)
	return c.id
}

// Read returns a branch's last commit and its files, or nothing if there is no such branch.
func (f *Forge) Read(branch string) (commitID string, files Files) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.branches[branch]
	if c == nil {
		return "", nil
	}
	files = Files{}
	for path, e := range f.files(c.tree) {
		files[path] = string(f.blobs[e.id])
	}
	return c.id, files
}

// File returns the text of a file on the default branch.
func (f *Forge) File(path string) string {
	_, files := f.Read(Branch)
	return files[path]
}

// Branches lists the branches by name.
func (f *Forge) Branches() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.branches))
}

// OnPush calls wake whenever the default branch moves, as a webhook would. It must not call the forge.
func (f *Forge) OnPush(wake func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watchers = append(f.watchers, wake)
}

// setBranch moves a branch, and the open pull requests from it.
func (f *Forge) setBranch(name string, c *commit) {
	f.branches[name] = c
	for _, p := range f.openFrom(name) {
		p.head = c
	}
	if name == Branch {
		for _, wake := range f.watchers {
			wake()
		}
	}
}

// deleteBranch also closes the pull requests from the branch, as both forges do.
func (f *Forge) deleteBranch(name string) {
	delete(f.branches, name)
	for _, p := range f.openFrom(name) {
		p.close()
	}
}

// canCreate reports whether Git could store a new branch: its name is valid, and is neither the folder of another nor inside one.
func (f *Forge) canCreate(name string) bool {
	for other := range f.branches {
		if strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
			return false
		}
	}
	return !badBranchName.MatchString(name)
}

// resolve returns the commit that an ID or a branch names, or nil. An empty name is the default branch.
func (f *Forge) resolve(ref string) *commit {
	name := strings.TrimPrefix(strings.TrimPrefix(cmp.Or(ref, Branch), "refs/"), "heads/")
	return cmp.Or(f.commits[ref], f.branches[name])
}
