package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/input"
	"slipway/internal/selector"
)

// entry is the part of the config that is being read: the whole file, a section, or an item of a list.
type entry struct {
	path  string            // such as windows[2]; empty for the whole file
	names map[string]string // the names used so far in the entry's list, with the path of each
	err   *error            // the first problem in the file, shared by all entries
}

func (e *entry) child(key string) *entry {
	return &entry{path: strings.Trim(e.path+"."+key, "."), err: e.err}
}

// check records err as a problem with a key, unless the file already has a problem.
func (e *entry) check(key string, err error) {
	if *e.err == nil && err != nil {
		*e.err = fmt.Errorf("%s: %w", e.child(key).path, err)
	}
}

func (e *entry) refuse(key, format string, args ...any) { e.check(key, fmt.Errorf(format, args...)) }

// value parses what was typed under one key of an entry.
func value[In, Out any](e *entry, key string, typed In, parse func(In) (Out, error)) Out {
	parsed, err := parse(typed)
	e.check(key, err)
	return parsed
}

// readList reads each item of the list under a key. It returns nil once the file has a problem.
func readList[In, Out any](e *entry, key string, items []In, limit int, read func(In, *entry) Out) (list []Out) {
	if len(items) > limit {
		e.refuse(key, "it has %d entries, and the limit is %d", len(items), limit)
	}
	names := map[string]string{}
	for i, item := range items {
		child := e.child(fmt.Sprintf("%s[%d]", key, i))
		child.names = names
		if list = append(list, read(item, child)); *e.err != nil {
			return nil
		}
	}
	return list
}

// name reads a name that no earlier entry of the list has, in any letter case.
func (e *entry) name(typed string) string {
	name := value(e, "name", strings.Join(strings.Fields(typed), " "), input.CleanName)
	if other, taken := e.names[strings.ToLower(name)]; taken {
		e.refuse("name", "%s is also the name of %s", name, other)
	}
	e.names[strings.ToLower(name)] = e.path
	return name
}

// oneOf is like input.ParseChoice, but refuses empty text.
func oneOf[T ~string](noun string, choices []T) func(string) (T, error) {
	return func(typed string) (T, error) {
		choice, err := input.ParseChoice(noun, typed, choices)
		if err == nil && choice == "" {
			return "", fmt.Errorf("a %s is required, such as %s", noun, choices[0])
		}
		return choice, err
	}
}

// parseCount parses a number from text, because the YAML parser would truncate 1.5 to 1. Empty text gives the default.
func parseCount(typed string, byDefault, most int) (int, error) {
	if typed = strings.TrimSpace(typed); typed == "" {
		return byDefault, nil
	}
	n, err := strconv.Atoi(typed)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("it must be a whole number from 1 to %d, not %q", most, display.Sanitize(typed))
	}
	return n, nil
}

// parseSelector accepts a selector in kubectl's syntax, or a map of labels.
func parseSelector(node yaml.Node) (selector.Selector, error) {
	if node.Alias != nil {
		node = *node.Alias
	}
	var text string
	var labels map[string]string
	switch {
	case node.IsZero():
	case !strings.HasPrefix(node.ShortTag(), "!!"): // YAML reads !canary as a tag on an empty value, which would select every cluster
		return "", errors.New("put a selector that starts with ! in quotes")
	case node.Decode(&text) == nil:
	case node.Decode(&labels) == nil:
		var terms []string
		for key, label := range labels {
			if strings.ContainsAny(key+label, ",=!") {
				return "", fmt.Errorf("the label %q of a map can only be compared with one value: write other conditions as text", display.Sanitize(key))
			}
			terms = append(terms, key+"="+label)
		}
		slices.Sort(terms)
		text = strings.Join(terms, ",")
	default:
		return "", errors.New("it must be text such as env=prod, or a map of labels")
	}
	selector, err := selector.Parse(text)
	if err == nil && !selector.Satisfiable() {
		return "", fmt.Errorf("no cluster can match %q, since every condition must hold", display.Sanitize(string(selector)))
	}
	return selector, err
}
