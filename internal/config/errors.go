package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/input"
)

var credential = regexp.MustCompile(`(://|whsec_)[\w+/\[][^\s"]*`)

// redact hides URLs and webhook secrets in an error message, which may quote a value that was put under the wrong key.
func redact(message string) string { return credential.ReplaceAllString(message, "$1…") }

// explain says why a config did not decode. The decoder's own errors name Go types, and quote values that may be secrets.
func explain(text []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return input.SyntaxError(err)
	}
	for _, root := range document.Content {
		if err := checkShape(root, reflect.TypeFor[File](), ""); err != nil {
			return err
		}
	}
	return errors.New("its YAML aliases or merge keys cannot be resolved: write the values out")
}

var shapes = map[reflect.Type]string{
	reflect.TypeFor[string]():        "text (quote a value that starts with a symbol)",
	reflect.TypeFor[bool]():          "true or false",
	reflect.TypeFor[int]():           "a whole number",
	reflect.TypeFor[float64]():       "a number such as 0.5",
	reflect.TypeFor[time.Duration](): "a duration such as 2m",
}

// checkShape returns an error for the first place where a node does not fit a type.
func checkShape(node *yaml.Node, t reflect.Type, path string) error {
	switch node = cmp.Or(node.Alias, node); {
	case t.Kind() == reflect.Pointer:
		return checkShape(node, t.Elem(), path)
	case t.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			if err := checkShape(item, t.Elem(), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
	case t.Kind() == reflect.Struct && t != reflect.TypeFor[yaml.Node]() && node.Kind == yaml.MappingNode:
		return checkKeys(node, t, path)
	case node.Decode(reflect.New(t).Interface()) == nil:
	case t.Kind() == reflect.Slice:
		return errorAt(node, path, "expected a list")
	default:
		return errorAt(node, path, "expected "+cmp.Or(shapes[t], "a set of keys, each once"))
	}
	return nil
}

func checkKeys(node *yaml.Node, t reflect.Type, path string) error {
	fields := map[string]reflect.Type{"<<": reflect.TypeFor[yaml.Node]()}
	for _, field := range reflect.VisibleFields(t) {
		fields[field.Tag.Get("yaml")] = field.Type
	}
	seen := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		// What follows a colon without a space is a value, and may be a secret.
		name := display.Sanitize(strings.SplitAfter(key.Value, ":")[0])
		switch {
		case fields[key.Value] == nil || key.Value == "":
			return errorAt(key, path, fmt.Sprintf("unknown key %q", name))
		case seen[key.Value]:
			return errorAt(key, path, fmt.Sprintf("the key %q is given twice", name))
		}
		seen[key.Value] = true
		if err := checkShape(node.Content[i+1], fields[key.Value], strings.TrimPrefix(path+"."+name, ".")); err != nil {
			return err
		}
	}
	return nil
}

func errorAt(node *yaml.Node, path, problem string) error {
	return errors.New(strings.TrimPrefix(fmt.Sprintf("%s: line %d: %s", path, node.Line, problem), ": "))
}
