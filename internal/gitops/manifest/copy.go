package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// changeInChart sets a template's marked lines, and leaves its new name to the chart.
// A manifest would keep the old name, so the new image would reach every group that uses the template.
func (e *editor) changeInChart(edit fleet.Edit) error {
	if found := e.search(edit, edit.CopyOf).found; len(found) > 0 {
		return fault.Errorf(fault.Refused, "the image of %s is marked, but %s names that template, so the edit would change one that is in use: remove the mark to have it copied, or %s",
			display.Sanitize(edit.CopyOf.String()), found[0].place(), byHand)
	}
	return e.change(edit, nil)
}

// addCopy adds a copy of the original's text beside it, with the new name and values.
// Only if the original has no manifest does a message ask for a mark, that of the unmarked value.
func (e *editor) addCopy(edit fleet.Edit, unmarked target) error {
	existing, originals := e.search(edit, edit.Object), e.search(edit, edit.CopyOf)
	if len(existing.found)+len(originals.found) > 0 {
		unmarked.Marks = nil
	}
	if len(existing.found) > 0 {
		return e.checkCopy(existing, edit, unmarked)
	}
	from, err := originals.one(unmarked)
	if err != nil {
		return err
	}
	refuse := func(reason error) error {
		return fault.Errorf(fault.Refused, "cannot copy %s in %s: %v", display.Sanitize(edit.CopyOf.String()), from.place(), reason)
	}
	name, possible := from.inner(edit.Object.Name)
	if !possible {
		return refuse(fmt.Errorf("its kustomization's namePrefix and nameSuffix cannot give a copy the name %s; %s", display.Sanitize(edit.Object.Name), byHand))
	}
	for _, change := range e.transforms(from) {
		if !change.reads && change.selects(edit.CopyOf, from.names(from.name)) != change.selects(edit.CopyOf, from.names(name)) {
			return refuse(fmt.Errorf("a patch or replacement in %s picks it by name, and would miss the copy; select by a label or a pattern there, or %s", display.Sanitize(change.file), byHand))
		}
	}
	d, err := newDraft(from)
	if err != nil {
		return refuse(err)
	}
	if err := d.set(e.target(edit.Object, nameChange(from.name, name))); err != nil {
		return err
	}
	for _, v := range edit.Values {
		t := target{Value: fleet.Value{Change: v.Change}, object: edit.Object}
		if err := e.checkOverrides(from, t); err != nil {
			return err
		}
		if err := d.set(t); err != nil {
			return err
		}
	}
	if err := e.place(d, edit.CopyOf, name); err != nil {
		return refuse(err)
	}
	return nil
}

func nameChange(from, to string) fleet.Value {
	return fleet.Value{Change: fleet.Change{Field: "metadata.name", Old: from, New: to}}
}

// checkCopy accepts a copy that is there already, if it has the new values.
func (e *editor) checkCopy(existing *search, edit fleet.Edit, unmarked target) error {
	o, err := existing.one(unmarked)
	if err != nil {
		return err
	}
	for _, v := range edit.Values {
		t := target{Value: fleet.Value{Change: v.Change}, object: edit.Object}
		if err := e.checkOverrides(o, t); err != nil {
			return err
		}
		if _, current, next, err := o.pending(t); err != nil || current != next {
			return fault.Errorf(fault.Conflict, "%s is in %s already, but its %s is not %s: correct it or remove it",
				display.Sanitize(edit.Object.String()), o.place(), display.Sanitize(v.Field), quote(v.New))
		}
	}
	return nil
}

// draft is a copy in a file of its own, until it has its values.
type draft struct {
	*object
	from       *object
	start, end int // of the original's text
}

func newDraft(from *object) (*draft, error) {
	s, n := from.stream(), from.node()
	d := &draft{from: from, object: &object{item: wholeDocument, scope: from.scope}}
	switch {
	case from.item != wholeDocument:
		if isFlow(s.parent[n]) || slices.ContainsFunc(slices.Collect(nodes(n)), func(n *yaml.Node) bool { return n.Anchor != "" }) {
			return nil, errors.New("it is an item of a List, with anchors or in flow style; give it a document of its own")
		}
		d.start, d.end, d.item = lineStart(s.text, s.dash(n)), nextLine(s.text, s.end(n)), 0
	case d.needsFile():
		d.end, d.doc = len(s.text), from.doc
	default:
		d.start, d.end = documentAround(s.text, s.offset(n))
	}
	d.file = &file{path: from.file.path, text: s.text[d.start:d.end], hasBOM: from.file.hasBOM, linesAbove: lineNumber(s.text, d.start) - 1}
	alone, err := d.file.yaml()
	if err != nil || d.doc >= len(alone.docs) || d.item == 0 && len(alone.docs[0].Content) != 1 || !sameNode(d.node(), n) {
		return nil, errors.New("its text does not stand alone, as with an alias to another document; write it out, or " + byHand)
	}
	return d, d.dropMarks()
}

// needsFile reports whether the original has its file to itself, so that the copy should too.
func (d *draft) needsFile() bool {
	docs := slices.DeleteFunc(slices.Clone(d.from.stream().docs), isNull)
	return d.from.item == wholeDocument && len(docs) == 1
}

var documentMarker = regexp.MustCompile(`^(---|\.\.\.)([ \t]|$)`)

// documentAround returns the lines between the markers on either side of an offset.
func documentAround(text string, offset int) (start, end int) {
	for at := 0; at < len(text); at = nextLine(text, at) {
		switch {
		case !documentMarker.MatchString(text[at:lineEnd(text, at)]):
		case at > offset:
			return start, at
		default:
			start = nextLine(text, at)
		}
	}
	return start, len(text)
}

// dropMarks takes the marks out of the copy, since each may be on one line only.
func (d *draft) dropMarks() error {
	comments := d.file.comments()
	slices.SortFunc(comments, func(a, b comment) int { return b.at - a.at })
	for _, c := range comments {
		if len(c.marks()) == 0 {
			continue
		}
		start := len(strings.TrimRight(d.file.text[:c.at+markStart.FindStringIndex(c.text)[0]], blanks))
		d.file.text, d.file.parsed = spliced(d.file.text, splice{start: start, end: lineEnd(d.file.text, c.at)}), nil
	}
	if _, err := d.file.yaml(); err != nil {
		return errInexact
	}
	return nil
}

// place puts the draft beside its original.
func (t *tree) place(d *draft, of fleet.Ref, name string) error {
	hunks := d.file.hunks
	slices.SortStableFunc(hunks, func(a, b hunk) int { return a.line - b.line })
	growth := 0
	for i, h := range hunks {
		hunks[i].original, hunks[i].originalLine = original{of.String(), d.from.file.path}, d.file.linesAbove+h.line-growth
		growth += h.growth
	}
	if !d.needsFile() {
		return d.insert()
	}
	d.file.path = t.freePath(d.from.file.path, d.from.name, name)
	t.add(d.file)
	for _, k := range t.kustomize.listedBy[d.from.file.path] {
		if err := t.addResource(k, d.from.file.path, d.file.path); err != nil {
			return fmt.Errorf("it must be added to %s, but %w", display.Sanitize(k.file), err)
		}
	}
	return nil
}

// insert adds the draft to the original's file, as the next document or the next item.
func (d *draft) insert() error {
	s, f, n := d.from.stream(), d.from.file, d.from.node()
	newline, lead := lineBreak(s.text, d.start), ""
	if lineStart(s.text, d.end) != d.end {
		lead = newline
	}
	if d.from.item == wholeDocument {
		lead += "---" + newline
		s.docs = slices.Insert(s.docs, d.from.doc+1, d.node())
	} else {
		s.parent[n].Content = slices.Insert(s.parent[n].Content, d.from.item+1, d.node())
	}
	if err := s.commit(splice{start: d.end, end: d.end, text: lead + d.file.text}); err != nil {
		return err
	}
	// The diff shows how the copy differs, and not its whole text.
	whole := &f.hunks[len(f.hunks)-1]
	whole.removed, whole.added = nil, nil
	above := lineNumber(f.text, d.end+len(lead)) - 1
	for _, h := range d.file.hunks {
		h.line, h.growth = above+h.line, 0
		f.hunks = append(f.hunks, h)
	}
	f.values = append(f.values, d.file.values...)
	return nil
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// freePath names the copy's file after the original's, if that is named after its object, and otherwise after the copy.
func (t *tree) freePath(original, oldName, newName string) string {
	folder, extension := path.Dir(original), path.Ext(original)
	stem := strings.TrimSuffix(path.Base(original), extension)
	if !strings.Contains(stem, oldName) {
		stem = oldName
	}
	const longest = 200 // file systems allow 255 bytes
	stem = strings.TrimLeft(unsafeInName.ReplaceAllString(strings.Replace(stem, oldName, newName, 1), "-"), ".-")
	stem = cmp.Or(stem[:min(len(stem), longest)], "template")
	free := path.Join(folder, stem+extension)
	for n := 2; t.isTaken(free); n++ {
		free = path.Join(folder, fmt.Sprintf("%s-%d%s", stem, n, extension))
	}
	return free
}

// isTaken ignores case, as the file system of someone's checkout may.
func (t *tree) isTaken(name string) bool {
	sameAs := func(other string) bool { return strings.EqualFold(other, path.Base(name)) }
	return slices.ContainsFunc(kustomizationNames, sameAs) || len(t.below(name)) > 0 ||
		slices.ContainsFunc(t.below(path.Dir(name)), func(other string) bool { return strings.EqualFold(other, name) })
}

// addResource lists a new file after another of the same folder.
func (t *tree) addResource(k *kustomization, after, name string) error {
	f := t.open(k.file)
	s, err := f.yaml()
	if err != nil {
		return errInexact
	}
	for _, key := range []string{"resources", "bases"} {
		resources := entry(s.docs[0], key)
		if resources == nil {
			continue
		}
		for _, item := range resources.Content {
			if k.resolve(resolved(item).Value) != after {
				continue
			}
			folder, _ := path.Split(resolved(item).Value)
			added := folder + path.Base(name)
			k.Resources, t.kustomize.listedBy[name] = append(k.Resources, added), append(t.kustomize.listedBy[name], k)
			f.values = append(f.values, fleet.Change{Field: key, New: added})
			return s.addItem(item, added)
		}
	}
	return errInexact
}
