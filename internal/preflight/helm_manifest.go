package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxDocumentValues = 250_000 // a value takes two bytes to write, and hundreds to hold
	maxManifestValues = 2_000_000
	maxClusterValues  = 20_000_000
	maxNesting        = 10 // of Lists and merge keys, which an alias can make endless
)

var (
	errNotYAML          = errors.New("its manifest is not valid YAML")
	errManifestTooLarge = fmt.Errorf("its manifest has more than %d million values", maxManifestValues/1_000_000)
	errDocumentTooLarge = fmt.Errorf("a document of its manifest has more than %d values, or more than %d levels of Lists and merge keys", maxDocumentValues, maxNesting)
)

// manifestObject is all that is read of an object in a manifest.
type manifestObject struct{ apiVersion, kind, name string }

// eachObject visits the objects of a manifest. It goes on after a document that it cannot read, and returns the first such error.
func (left *helmBudget) eachObject(ctx context.Context, manifest string, visit func(manifestObject)) (broken error) {
	before := left.values
	for text := range documents(manifest) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		d := document{visit: visit}
		broken = cmp.Or(broken, d.read(text))
		switch left.values -= min(d.values, maxDocumentValues); {
		case left.values < 0:
			return errTooManyRecords
		case before-left.values > maxManifestValues:
			return errManifestTooLarge
		}
	}
	return broken
}

// documents splits YAML before each line that starts a document, so that the parser holds only one at a time.
func documents(manifest string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, end := 0, 0
		for line := range strings.Lines(manifest) {
			if rest, dashes := strings.CutPrefix(line, "---"); dashes && (rest == "" || strings.ContainsAny(rest[:1], " \t\r\n")) {
				if !yield(manifest[start:end]) {
					return
				}
				start = end
			}
			end += len(line)
		}
		yield(manifest[start:])
	}
}

// document walks the nodes of one YAML document. Decoding them into a struct would expand
// aliases, take quadratic time on a long mapping, and refuse a repeated key, which Helm accepts.
type document struct {
	visit  func(manifestObject)
	values int // those parsed, and those walked through
	err    error
}

func (d *document) read(text string) error {
	// Every key, value or comment but the first is next to one of these characters. Those inside strings count too, which errs on the safe side.
	for _, indicator := range []string{":", ",", "-", "?", "[", "{", "#"} {
		d.values += strings.Count(text, indicator)
	}
	if d.values > maxDocumentValues {
		return errDocumentTooLarge
	}
	var root yaml.Node
	if yaml.Unmarshal([]byte(text), &root) != nil {
		return errNotYAML
	}
	for _, top := range root.Content {
		d.object(top, manifestObject{}, 0)
	}
	return d.err
}

// object visits an object, or the items of a List. Those of a list such as CronJobList may leave their type to it.
func (d *document) object(node *yaml.Node, list manifestObject, depth int) {
	o := manifestObject{
		apiVersion: cmp.Or(d.field(node, "apiVersion", depth).Value, list.apiVersion),
		kind:       cmp.Or(d.field(node, "kind", depth).Value, strings.TrimSuffix(list.kind, "List")),
		name:       d.field(d.field(node, "metadata", depth), "name", depth).Value,
	}
	items := d.field(node, "items", depth)
	if items.Kind != yaml.SequenceNode && d.err == nil && o.kind != "" {
		d.visit(o)
	}
	for _, item := range items.Content {
		if d.err == nil && items.Kind == yaml.SequenceNode {
			d.object(item, o, depth+1)
		}
	}
}

var absent = new(yaml.Node)

// field returns the last value of a key in a mapping, or else in what the mapping merges.
func (d *document) field(node *yaml.Node, key string, depth int) *yaml.Node {
	node = cmp.Or(node.Alias, node)
	if d.values += 1 + len(node.Content)/8; d.values > maxDocumentValues || depth > maxNesting {
		d.err = errDocumentTooLarge
	}
	if d.err != nil || node.Kind != yaml.MappingNode {
		return absent
	}
	merged := absent
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		switch name, value := node.Content[i], node.Content[i+1]; name.Value {
		case key:
			return cmp.Or(value.Alias, value)
		case "<<":
			merged = value
		}
	}
	sources := merged.Content
	if merged.Kind != yaml.SequenceNode && merged != absent {
		sources = []*yaml.Node{merged}
	}
	for _, source := range sources {
		if value := d.field(source, key, depth+1); value != absent {
			return value
		}
	}
	return absent
}
