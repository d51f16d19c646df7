package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
)

var (
	// A key ends at a colon: what follows one without a space is a value, and may be a secret.
	unknownKey = regexp.MustCompile(`(?s)field ([^:]*)(:?).* not found in type .*`)
	goType     = regexp.MustCompile(`(?s)cannot unmarshal !\S+ (.*?) ?into (\S+)`)
	credential = regexp.MustCompile(`(://|whsec_)[\w+/\[][^\s"]*`)
)

// withoutCredentials is for a message that quotes a value, since a URL or a secret may have been put under the wrong key.
func withoutCredentials(message string) string { return credential.ReplaceAllString(message, "$1…") }

// explainConfig takes Go's types out of the parser's messages, and puts the key in.
func explainConfig(text []byte, err error) error {
	wrong, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return explainSyntax(err.Error())
	}
	message := unknownKey.ReplaceAllString(wrong.Errors[0], `unknown key "$1$2"`)
	if match := goType.FindStringSubmatch(message); match != nil {
		want := cmp.Or(map[string]string{
			"string": "text", "bool": "true or false", "float64": "a number such as 0.5", "time.Duration": "a duration such as 2m",
		}[match[2]], "a set of keys")
		if strings.HasPrefix(match[2], "[]") {
			want = "a list"
		}
		message = strings.Replace(message, match[0], "expected "+want, 1)
	}
	var document yaml.Node
	if yaml.Unmarshal(text, &document) == nil && len(document.Content) > 0 {
		if path, _ := misfit(document.Content[0], reflect.TypeFor[File]()); path != "" {
			message = strings.TrimPrefix(path, ".") + ": " + message
		}
	}
	return errors.New(display.Sanitize(message))
}

// explainSyntax replaces the messages that quote a value, which may be a secret.
func explainSyntax(message string) error {
	switch {
	case strings.Contains(message, "unknown anchor"):
		return errors.New("a value starts with * and names no YAML anchor: put it in quotes")
	case strings.HasPrefix(message, "yaml: cannot decode"):
		return errors.New("a value starts with !! and does not fit that YAML tag: put it in quotes")
	case strings.HasPrefix(message, "yaml: invalid map key"):
		return errors.New("a key is a list or a map: put a value that starts with { or ? in quotes")
	}
	return fmt.Errorf("%s (it must be plain YAML, indented with spaces and not tabs)", display.Sanitize(message))
}

// misfit returns the path to the first place where a node does not fit a type, since the parser tells only the line.
func misfit(node *yaml.Node, t reflect.Type) (path string, found bool) {
	switch {
	case t == reflect.TypeFor[yaml.Node]():
	case t.Kind() == reflect.Pointer:
		return misfit(node, t.Elem())
	case t.Kind() == reflect.Slice && node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			if path, found := misfit(item, t.Elem()); found {
				return fmt.Sprintf("[%d]%s", i, path), true
			}
		}
	case t.Kind() == reflect.Struct && node.Kind == yaml.MappingNode:
		fields := map[string]reflect.Type{"<<": reflect.TypeFor[yaml.Node]()}
		for _, field := range reflect.VisibleFields(t) {
			fields[field.Tag.Get("yaml")] = field.Type
		}
		for i := 0; i < len(node.Content); i += 2 {
			key := node.Content[i].Value
			if fields[key] == nil {
				return "", true
			}
			if path, found := misfit(node.Content[i+1], fields[key]); found {
				return "." + key + path, true
			}
			delete(fields, key) // so that a second one does not fit
		}
	default:
		return "", node.Decode(reflect.New(t).Interface()) != nil
	}
	return "", false
}
