// Package manifest finds a step's values in a repository's files, and changes them without touching another byte. It does no I/O.
package manifest

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Result is what one pull request changes.
type Result struct {
	Content map[string][]byte  // changed and new files only
	Files   []fleet.FileChange // sorted by path
}

// Searched reports whether a file may hold a value.
func Searched(path string) bool { return isYAML(path) || isHCL(path) }

func isYAML(name string) bool {
	return hasExtension(name, ".yaml", ".yml") || strings.EqualFold(path.Base(name), "Kustomization")
}

func isHCL(name string) bool { return hasExtension(name, ".tf", ".tofu", ".tfvars", ".hcl") }

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

// Apply makes the edits of one pull request, all or none. It never changes its arguments.
// Files are keyed by their path from the repository's root, and cluster is the name that its marks have.
//
// A value that is new already is left out of the result. An error is a clause with the remedy: NotFound if a value has no place,
// Conflict if it has several or is neither the old one nor the new, and Refused if it cannot be edited safely.
func Apply(files map[string][]byte, cluster string, edits []fleet.Edit) (Result, error) {
	e := &editor{tree: newTree(files), cluster: cluster}
	var uncopied []fleet.Edit
	for _, edit := range edits {
		if !copies(edit) {
			continue
		}
		unmarked, err := e.firstUnmarked(edit)
		switch {
		case err != nil:
		case unmarked == nil || edit.MarkedOnly: // a chart names the template
			uncopied, err = append(uncopied, edit), e.changeInChart(edit)
		default:
			err = e.addCopy(edit, *unmarked)
		}
		if err != nil {
			return Result{}, err
		}
	}
	for _, edit := range edits {
		if copies(edit) {
			continue
		}
		if err := e.change(edit, uncopied); err != nil {
			return Result{}, err
		}
	}
	return e.result(), nil
}

func copies(edit fleet.Edit) bool { return edit.CopyOf != fleet.Ref{} }

// editor makes one call's edits.
type editor struct {
	*tree
	cluster string
}

// change sets each value on its marked line, or else in the object's manifest.
// Uncopied are the templates that were changed on marked lines: a reference to one changes only if it is marked too.
func (e *editor) change(edit fleet.Edit, uncopied []fleet.Edit) error {
	var found *object
	for _, v := range edit.Values {
		t := e.target(edit.Object, v)
		m, err := e.findMark(t)
		switch {
		case err != nil:
		case m != nil:
			err = m.set(t)
		case slices.ContainsFunc(uncopied, func(c fleet.Edit) bool { return v.Old == c.CopyOf.Name && v.New == c.Object.Name }):
		case edit.MarkedOnly:
			err = fault.Errorf(fault.NotFound, "no line is marked as %s%s: %s", t, e.unsearchable(), t.markIt())
		default:
			if found == nil {
				if found, err = e.findObject(edit, t); err != nil {
					return err
				}
			}
			if err = e.checkOverrides(found, t); err == nil {
				err = found.set(t)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// target is one value of one object.
type target struct {
	fleet.Value
	object      fleet.Ref
	cluster     string
	mentionedIn []string // the files that have the text of its mark, whether or not as a comment
}

func (e *editor) target(object fleet.Ref, v fleet.Value) target {
	t := target{Value: v, object: object, cluster: e.cluster}
	for _, path := range e.marked {
		if t.markable() && slices.ContainsFunc(e.open(path).markTexts(), t.isMark) {
			t.mentionedIn = append(t.mentionedIn, path)
		}
	}
	return t
}

func (t target) String() string { return display.Sanitize(t.Field + " of " + t.object.String()) }

// markable reports whether a line could hold the value. One that is removed has no line afterwards.
func (t target) markable() bool { return len(t.Marks) > 0 && t.New != "" }

func (t target) mark() string { return display.Sanitize("# slipway: " + t.cluster + " " + t.Marks[0]) }

const byHand = "make this change by hand"

// markIt is the remedy if Slipway cannot tell where the value is.
func (t target) markIt() string {
	if !t.markable() {
		return byHand
	}
	remedy := fmt.Sprintf(`add "%s" to the line that sets this cluster's value`, t.mark())
	if len(t.mentionedIn) > 0 {
		remedy += " (in " + list(t.mentionedIn) + ", it is inside a string or another comment)"
	}
	return remedy
}

func (t target) refuse(place string, reason error) error {
	return fault.Errorf(fault.Refused, "cannot change %s in %s: %v", t, place, reason)
}

// record notes the change for the plan, as the file spells it.
func (t target) record(f *file, from, to string) {
	f.values = append(f.values, fleet.Change{Field: t.object.String() + " " + t.Field, Old: from, New: to, JSON: t.JSON})
}
