package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// tree is the repository with the edits so far. Most files are only ever tested as bytes.
type tree struct {
	paths  []string          // sorted
	data   map[string][]byte // as given, but UTF-16 is converted so that it can be searched
	utf16  map[string]bool
	opened map[string]*file

	marked    []string   // the files that may have a mark
	kustomize *kustomize // nil until it is needed
}

func newTree(files map[string][]byte) *tree {
	t := &tree{data: make(map[string][]byte, len(files)), utf16: map[string]bool{}, opened: map[string]*file{}}
	for path, data := range files {
		if !Searched(path) {
			continue
		}
		if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
			data, t.utf16[path] = input.Text(data), true
		}
		if t.data[path] = data; mayHaveMark(data) {
			t.marked = append(t.marked, path)
		}
	}
	t.paths = slices.Sorted(maps.Keys(t.data))
	slices.Sort(t.marked)
	return t
}

func (t *tree) has(path string) bool {
	_, found := t.data[path]
	return found
}

// mentions reports whether the file has each of the words.
func (t *tree) mentions(path string, words ...string) bool {
	if f := t.opened[path]; f != nil {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(f.text, word) })
	}
	return !slices.ContainsFunc(words, func(word string) bool { return !bytes.Contains(t.data[path], []byte(word)) })
}

func (t *tree) open(path string) *file {
	if t.opened[path] == nil {
		text, hasBOM := strings.CutPrefix(string(t.data[path]), bom)
		t.opened[path] = &file{path: path, text: text, hasBOM: hasBOM, utf16: t.utf16[path]}
	}
	return t.opened[path]
}

func (t *tree) add(f *file) {
	at, _ := slices.BinarySearch(t.paths, f.path)
	t.paths, t.data[f.path], t.opened[f.path] = slices.Insert(t.paths, at, f.path), nil, f
}

// below returns the files in a folder and its subfolders.
func (t *tree) below(folder string) []string {
	if folder == "." {
		return t.paths
	}
	from, _ := slices.BinarySearch(t.paths, folder+"/")
	to, _ := slices.BinarySearch(t.paths, folder+"0") // the character after the slash
	return t.paths[from:to]
}

// unsearchable names the files that may hide what was not found, as an aside. SOPS's usual Secrets are left out.
func (t *tree) unsearchable() string {
	var hidden []string
	for _, path := range t.paths {
		if (encryption(t.data[path]) != "" || bytes.IndexByte(t.data[path], 0) >= 0) && !t.mentions(path, "kind: Secret") {
			hidden = append(hidden, path)
		}
	}
	if len(hidden) == 0 {
		return ""
	}
	return " (Slipway cannot search what is encrypted or not UTF-8: " + list(hidden) + ")"
}

func (t *tree) result() Result {
	var r Result
	for _, path := range slices.Sorted(maps.Keys(t.opened)) {
		f := t.opened[path]
		if len(f.values) == 0 {
			continue
		}
		if r.Content == nil {
			r.Content = map[string][]byte{}
		}
		r.Content[path] = f.bytes()
		r.Files = append(r.Files, fleet.FileChange{Path: path, Values: f.values, Diff: f.diff()})
	}
	return r
}

// list names files or lines in a message.
func list(places []string) string {
	return display.ListNames(display.Strings(places, display.Sanitize))
}

const bom = "\ufeff"

// file is a file that may be edited.
type file struct {
	path   string
	text   string // without the byte-order mark
	hasBOM bool
	utf16  bool
	// linesAbove is set in the draft of a copy, so that messages name the lines of its original.
	linesAbove int

	parsed *stream  // nil until it is needed
	marks  []string // likewise
	hunks  []hunk
	values []fleet.Change
}

func (f *file) bytes() []byte {
	if f.hasBOM {
		return []byte(bom + f.text)
	}
	return []byte(f.text)
}

// place names the line at an offset, for a message.
func (f *file) place(at int) string {
	return fmt.Sprintf("%s:%d", display.Sanitize(f.path), f.linesAbove+lineNumber(f.text, at))
}

// checkWritable says why the file must not be changed or copied.
func (f *file) checkWritable() error {
	if tool := encryption([]byte(f.text)); tool != "" {
		return fmt.Errorf("the file is encrypted with %s, and Slipway edits no encrypted file; move the value to another file, or %s", tool, byHand)
	}
	if f.utf16 {
		return errors.New("the file is UTF-16; save it as UTF-8")
	}
	return nil
}

// write makes splices that are in order and do not overlap.
func (f *file) write(splices ...splice) error {
	if err := f.checkWritable(); err != nil {
		return err
	}
	for _, s := range slices.Backward(splices) {
		f.addHunk(hunkOf(f.text, s))
		f.text = spliced(f.text, s)
	}
	f.parsed = nil
	return nil
}

var sopsKey = regexp.MustCompile(`(?m)^["']?sops["']?[ \t]*:`)

// encryption names the tool that encrypted any part of a file, or returns "". SOPS also signs the values that it leaves in clear.
func encryption(data []byte) string {
	switch {
	case bytes.HasPrefix(data, []byte("\x00GITCRYPT")):
		return "git-crypt"
	case bytes.Contains(data, []byte("$ANSIBLE_VAULT;")):
		return "Ansible Vault"
	case bytes.Contains(data, []byte("ENC[AES256_GCM,")), bytes.Contains(data, []byte("sops")) && sopsKey.Match(data):
		return "SOPS"
	}
	return ""
}
