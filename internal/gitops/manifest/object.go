package manifest

import (
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
)

const wholeDocument = -1

// object is where a manifest is. It outlasts edits of its fields, after each of which the file is parsed again.
type object struct {
	file *file
	doc  int
	item int    // in a List, or wholeDocument
	name string // as the file has it, without Kustomize's prefix and suffix
	scope
}

func (o *object) is(other *object) bool {
	return o.file == other.file && o.doc == other.doc && o.item == other.item
}

func (o *object) stream() *stream {
	s, _ := o.file.yaml() // the object was found in it, and an edit is made only if its result parses
	return s
}

func (o *object) node() *yaml.Node {
	n := o.stream().docs[o.doc]
	if o.item == wholeDocument {
		return n
	}
	if n.Kind == yaml.MappingNode {
		n = entry(n, "items")
	}
	return resolved(n.Content[o.item])
}

func (o *object) place() string { return o.stream().place(o.node()) }

// field is as much of a path as a manifest has.
type field struct {
	*stream
	node *yaml.Node
	rest []string // the parts that are missing below node
}

func (o *object) field(path string) (field, error) {
	node, rest, err := descend(o.node(), kube.PathParts(path))
	return field{o.stream(), node, rest}, err
}

// inText reports whether the path goes on into a string, as Tinkerbell's image does.
func (f field) inText() bool {
	return len(f.rest) > 0 && f.node.Kind == yaml.ScalarNode && !isNull(f.node)
}

// asDocument returns the string that the path goes into, and the path in that document.
func (f field) asDocument() (kube.Document, string) {
	return kube.Document{"text": f.node.Value}, "text." + strings.Join(f.rest, ".")
}

// value returns what kube.Document.Get would.
func (f field) value() (string, error) {
	n := f.node
	switch {
	case f.inText():
		if value := machineimage.Get(f.asDocument()); value != "" {
			return value, nil
		}
		return "", errOtherShape
	case len(f.rest) > 0:
		return "", nil
	case n.Kind == yaml.ScalarNode:
		return valueOf(textAt(n)), nil
	case n.Kind == yaml.SequenceNode:
		items := []string{}
		for _, item := range n.Content {
			if resolved(item).Kind != yaml.ScalarNode {
				return "", errInexact
			}
			items = append(items, resolved(item).Value)
		}
		text, _ := json.Marshal(items) // strings cannot fail
		return string(text), nil
	case len(n.Content) == 0:
		return "{}", nil
	case entry(n, "name") != nil && (len(n.Content) == 2 || len(n.Content) == 4 && entry(n, "value") != nil):
		return valueOf(textAt(n, "value")), nil
	}
	return "", errInexact
}

// pending returns the field's value and what must replace it. They are equal if it is new already.
func (o *object) pending(t target) (f field, current, next string, err error) {
	if f, err = o.field(t.Field); err == nil {
		current, err = f.value()
	}
	if err != nil {
		return f, "", "", t.refuse(f.place(f.node), err)
	}
	// Where Kustomize is told of a reference, it adds its prefix and suffix to that too.
	if strings.HasSuffix(t.Field, "Ref.name") && current != t.Old && current != t.New {
		from, hasOld := o.inner(t.Old)
		if to, hasNew := o.inner(t.New); hasOld && hasNew {
			t.Old, t.New = from, to
		}
	}
	next, err = t.next(current, f.place(f.node))
	return f, current, next, err
}

func (o *object) set(t target) error {
	f, current, next, err := o.pending(t)
	if err != nil || next == current {
		return err
	}
	place := f.place(f.node)
	if slices.ContainsFunc(f.rest, isElement) {
		return fault.Errorf(fault.NotFound, "%s has no place in %s, which lacks %s: %s", t, place, display.Sanitize(strings.Join(f.rest, ".")), t.markIt())
	}
	if err := o.write(f, t, next); err != nil {
		return t.refuse(place, err)
	}
	t.record(o.file, current, next)
	return nil
}

func (o *object) write(f field, t target, next string) error {
	var items []string
	isList := t.JSON && json.Unmarshal([]byte(next), &items) == nil
	value, missing := scalar{textOf(next), t.JSON}, len(f.rest) > 0 || isNull(f.node)
	switch {
	case f.inText():
		return f.replaceInText(t)
	case next == "":
		return f.remove(f.node)
	case missing && isList:
		return f.add(f.node, display.Strings(f.rest, kube.KeyOf), writtenList(items))
	case missing:
		return f.add(f.node, display.Strings(f.rest, kube.KeyOf), value.written(isFlow(f.node) || isFlow(f.parent[f.node]) || f.node.Value != ""))
	case isList && f.node.Kind == yaml.SequenceNode && len(f.node.Content) > 0 && len(items) > 0:
		return o.writeList(t.Field, items)
	case !isList && f.node.Kind == yaml.ScalarNode:
		return f.replace(f.node, value)
	}
	return errInexact
}

// writeList changes a list one item at a time, so that the other items keep their comments.
func (o *object) writeList(path string, items []string) error {
	for {
		f, err := o.field(path)
		if err != nil {
			return err
		}
		have, i := f.node.Content, 0
		for i < len(have) && i < len(items) && resolved(have[i]).Value == items[i] {
			i++
		}
		switch {
		case i == len(have) && i == len(items):
			return nil
		case len(have) > len(items):
			err = f.remove(have[i])
		case i == len(have):
			err = f.addItem(have[i-1], items[i])
		default:
			err = f.replace(resolved(have[i]), scalar{text: items[i]})
		}
		if err != nil {
			return err
		}
	}
}

// replaceInText changes the lines of a block scalar that the driver would change in the string.
func (f field) replaceInText(t target) error {
	doc, path := f.asDocument()
	change := t.Change
	change.Field = path
	if machineimage.Apply(doc, change) != nil || f.node.Style&yaml.LiteralStyle == 0 {
		return errInexact
	}
	was, is := strings.Split(f.node.Value, "\n"), strings.Split(doc.Get("text"), "\n")
	if len(was) != len(is) {
		return errInexact
	}
	var splices []splice
	at := 0
	for i, line := range was {
		if line != is[i] {
			splices = append(splices, splice{start: at, end: at + len(line), text: is[i]})
		}
		at += len(line) + 1
	}
	return f.spliceBlock(f.node, splices...)
}
