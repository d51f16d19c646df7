package kube

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/fleet"
)

// Document is a whole object, for reading and changing fields that a plan names.
//
// A path has keys joined by dots. ["a.b/c"] is a key that has dots of its own, [name=a]
// is the element of a list that has that name, and [*] at the end is the names of all its elements.
type Document map[string]any

// Empty is the value of a field that is set to no text. An annotation can matter by being there.
const Empty = `""`

var pathPart = regexp.MustCompile(`\["[^"]+"\]|\[[^\]]+\]|[^.\[]+`)

// Key returns the part of a path for a key that may have dots.
func Key(key string) string { return `["` + key + `"]` }

// Named returns the part of a path for the element of a list that has this name.
func Named(name string) string { return "[name=" + name + "]" }

func keyOf(part string) string { return strings.TrimSuffix(strings.TrimPrefix(part, `["`), `"]`) }

func nameOf(element any) string {
	fields, _ := element.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

// child returns what one part of a path leads to, or nil.
func child(node any, part string) any {
	switch node := node.(type) {
	case map[string]any:
		return node[keyOf(part)]
	case []any:
		var names []string
		for _, element := range node {
			if Named(nameOf(element)) == part {
				return element
			}
			names = append(names, nameOf(element))
		}
		if part == "[*]" && len(names) > 0 {
			return NameList(names)
		}
	}
	return nil
}

// NameList returns what [*] gives for a list with these names.
func NameList(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), ", ") }

// Get returns a field as text, or "" if it is not set.
func (d Document) Get(path string) string {
	var node any = map[string]any(d)
	for _, part := range pathPart.FindAllString(path, -1) {
		node = child(node, part)
	}
	switch node {
	case nil:
		return ""
	case "":
		return Empty
	}
	return fmt.Sprint(node)
}

// Set gives a field a text, or with "" removes it. It makes the maps on the way, but no element of a list.
func (d Document) Set(path, value string) error {
	if !set(map[string]any(d), pathPart.FindAllString(path, -1), value) {
		return fleet.Errorf(fleet.Refused, "%s %s has no place for %s", fleet.Quote(d.Get("kind")), fleet.Quote(d.Get("metadata.name")), path)
	}
	return nil
}

func set(node any, parts []string, value string) bool {
	fields, isMap := node.(map[string]any)
	key, next := keyOf(parts[0]), child(node, parts[0])
	switch {
	case next == nil && value == "":
		return true
	case len(parts) == 1 && !isMap, next == nil && (!isMap || strings.HasPrefix(parts[0], "[name=")):
		return false
	case len(parts) == 1 && value == "":
		delete(fields, key)
		return true
	case len(parts) == 1:
		fields[key] = value
		return true
	case next == nil:
		next = map[string]any{}
		fields[key] = next
	}
	done := set(next, parts[1:], value)
	if emptied, ok := next.(map[string]any); ok && len(emptied) == 0 {
		delete(fields, key) // some schemas allow no empty map
	}
	return done
}

// Fragment writes a step's changes as YAML, to be merged into the object's manifest. A field to remove is null.
func Fragment(step fleet.Step) (string, error) {
	var root any = map[string]any{
		"apiVersion": step.Object.APIVersion, "kind": step.Object.Kind,
		"metadata": map[string]any{"namespace": step.Object.Namespace, "name": step.Object.Name},
	}
	for _, c := range step.Changes {
		var value any
		if c.New != "" {
			value = c.New
		}
		root = graft(root, pathPart.FindAllString(c.Field, -1), value)
	}
	var text strings.Builder
	if step.Copies() {
		text.WriteString("# Add a copy of " + fleet.Quote(step.CopyOf.String()) + ", with these fields changed.\n")
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return text.String(), err
}

// graft returns node with the value at the path, and all that it takes to lead there.
func graft(node any, parts []string, value any) any {
	if len(parts) == 0 {
		return value
	}
	if name, isElement := strings.CutPrefix(parts[0], "[name="); isElement {
		list, _ := node.([]any)
		if child(list, parts[0]) == nil {
			list = append(list, map[string]any{"name": strings.TrimSuffix(name, "]")})
		}
		graft(child(list, parts[0]), parts[1:], value)
		return list
	}
	fields, ok := node.(map[string]any)
	if !ok {
		fields = map[string]any{}
	}
	fields[keyOf(parts[0])] = graft(fields[keyOf(parts[0])], parts[1:], value)
	return fields
}
