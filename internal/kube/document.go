package kube

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Document is a whole object, for reading and changing fields that a plan names.
//
// A path is keys joined by dots. ["a.b/c"] is a key that contains dots, [name=a] is the list element
// with that name, [0] is the first element, and a final [*] gives the names of all elements.
// An element with only a name and a value, as in extraArgs, reads as its value, like the entry of a map.
type Document map[string]any

// Empty is the value of a field that is set to the empty string. Some annotations matter just by being present.
const Empty = `""`

var pathPart = regexp.MustCompile(`\["[^"]+"\]|\[[^\]]+\]|[^.\[]+`)

// PathParts splits a path into its keys and list elements.
func PathParts(path string) []string { return pathPart.FindAllString(path, -1) }

// Key returns the part of a path for a key that may have dots.
func Key(key string) string { return `["` + key + `"]` }

// Named returns the part of a path for the element of a list that has this name.
func Named(name string) string { return "[name=" + name + "]" }

// KeyOf returns the key that a part of a path names.
func KeyOf(part string) string { return strings.TrimSuffix(strings.TrimPrefix(part, `["`), `"]`) }

func nameOf(element any) string {
	fields, _ := element.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

// child returns what one part of a path leads to, or nil.
func child(node any, part string) any {
	switch node := node.(type) {
	case map[string]any:
		return node[KeyOf(part)]
	case []any:
		var names []string
		for i, element := range node {
			if Named(nameOf(element)) == part || "["+strconv.Itoa(i)+"]" == part {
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

// Value returns a field as it was decoded, or nil if it is not set.
func (d Document) Value(path string) any {
	var node any = map[string]any(d)
	for _, part := range PathParts(path) {
		node = child(node, part)
	}
	return node
}

// Get returns a field as text, or "" if it is not set. Values other than strings are returned as JSON.
func (d Document) Get(path string) string {
	value := d.Value(path)
	if pair, _ := value.(map[string]any); len(pair) == 2 && pair["value"] != nil && strings.HasSuffix(path, Named(nameOf(pair))) {
		value = pair["value"]
	}
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return cmp.Or(value, Empty)
	default:
		text, _ := json.Marshal(value) // it was decoded from JSON
		return string(text)
	}
}

// Set sets a field to a string, or removes it if value is "". It creates missing maps, but not list elements.
func (d Document) Set(path, value string) error {
	return d.Apply(fleet.Change{Field: path, New: value})
}

// Apply is Set for a change, whose new value may be a number or a list.
func (d Document) Apply(c fleet.Change) error {
	if !set(map[string]any(d), PathParts(c.Field), newValue(c)) {
		return fault.Errorf(fault.Refused, "%s %s has no place for %s", display.Sanitize(d.Get("kind")), display.Sanitize(d.Get("metadata.name")), c.Field)
	}
	return nil
}

// newValue returns what a change writes, or nil if it removes its field.
func newValue(c fleet.Change) (value any) {
	if c.New == "" || c.JSON && json.Unmarshal([]byte(c.New), &value) == nil {
		return value
	}
	return c.New
}

// indexOf returns the number in a part such as [0].
func indexOf(part string) (int, bool) {
	i, err := strconv.ParseUint(strings.Trim(part, "[]"), 10, 8)
	return int(i), err == nil && part[0] == '['
}

func set(node any, parts []string, value any) bool {
	fields, isMap := node.(map[string]any)
	key, next := KeyOf(parts[0]), child(node, parts[0])
	_, isIndex := indexOf(parts[0])
	switch {
	case next == nil && value == nil:
		return true
	case len(parts) == 1 && !isMap, next == nil && (!isMap || isIndex || strings.HasPrefix(parts[0], "[name=")):
		return false
	case len(parts) == 1 && value == nil:
		delete(fields, key)
		return true
	case len(parts) == 1:
		fields[key] = value
		return true
	case next == nil:
		next = map[string]any{}
		fields[key] = next
	}
	if list, isList := next.([]any); isList && isMap && value == nil && len(parts) == 2 && strings.HasPrefix(parts[1], "[name=") {
		list = slices.DeleteFunc(list, func(element any) bool { return Named(nameOf(element)) == parts[1] })
		if fields[key] = list; len(list) == 0 {
			delete(fields, key) // some schemas allow no empty list
		}
		return true
	}
	done := set(next, parts[1:], value)
	if emptied, ok := next.(map[string]any); ok && len(emptied) == 0 {
		delete(fields, key) // some schemas allow no empty map
	}
	return done
}

// Fragment writes a step's changes as YAML, to be merged into the object's manifest. A field to remove is null,
// and an element to remove is marked as in a strategic merge patch.
func Fragment(step fleet.Step) (string, error) {
	var root any = map[string]any{
		"apiVersion": step.Object.APIVersion, "kind": step.Object.Kind,
		"metadata": map[string]any{"namespace": step.Object.Namespace, "name": step.Object.Name},
	}
	for _, c := range step.Changes {
		root = withValue(root, PathParts(c.Field), newValue(c))
	}
	var text strings.Builder
	if step.Copies() {
		text.WriteString("# Add a copy of " + display.Sanitize(step.CopyOf.String()) + ", with these fields changed.\n")
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return text.String(), err
}

// withValue returns node with the value set at the path, creating the maps and lists on the way.
func withValue(node any, parts []string, value any) any {
	if len(parts) == 0 {
		return value
	}
	part, rest := parts[0], parts[1:]
	if name, isElement := strings.CutPrefix(part, "[name="); isElement {
		list, _ := node.([]any)
		if child(list, part) == nil {
			list = append(list, map[string]any{"name": strings.TrimSuffix(name, "]")})
		}
		if len(parts) == 1 && value == nil {
			withValue(child(list, part), []string{"$patch"}, "delete")
		} else {
			withValue(child(list, part), rest, value)
		}
		return list
	}
	if i, isIndex := indexOf(part); isIndex {
		list, _ := node.([]any)
		for len(list) <= i {
			list = append(list, map[string]any{})
		}
		list[i] = withValue(list[i], rest, value)
		return list
	}
	fields, ok := node.(map[string]any)
	if !ok {
		fields = map[string]any{}
	}
	fields[KeyOf(part)] = withValue(fields[KeyOf(part)], rest, value)
	return fields
}
