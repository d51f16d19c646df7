package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/kube"
)

// The parts of a path are those of kube.Document.

func isElement(part string) bool {
	return strings.HasPrefix(part, "[") && !strings.HasPrefix(part, `["`)
}

func resolved(n *yaml.Node) *yaml.Node {
	if n != nil && n.Alias != nil {
		return n.Alias
	}
	return n
}

// entry returns the value of a key, or nil. It follows aliases and merge keys, so the node may be in an anchor.
func entry(mapping *yaml.Node, key string) *yaml.Node {
	var seen map[*yaml.Node]bool
	for queue := []*yaml.Node{mapping}; len(queue) > 0; queue = queue[1:] {
		m := resolved(queue[0])
		if m == nil || m.Kind != yaml.MappingNode || seen[m] {
			continue
		}
		for pair := range slices.Chunk(m.Content, 2) {
			switch k, value := resolved(pair[0]), resolved(pair[1]); {
			case k.Tag != "!!merge" && k.Value == key:
				return value
			case k.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				queue = append(queue, value.Content...)
			case k.Tag == "!!merge":
				queue = append(queue, value)
			}
		}
		if len(queue) > 1 && seen == nil {
			seen = map[*yaml.Node]bool{}
		}
		if seen != nil {
			seen[m] = true
		}
	}
	return nil
}

// textAt returns the scalar below these keys, or "".
func textAt(n *yaml.Node, keys ...string) string {
	for _, key := range keys {
		n = entry(n, key)
	}
	if n == nil || isNull(n) {
		return ""
	}
	return n.Value
}

// descend follows a path as far as it exists, and returns the last node and the parts that are left.
func descend(n *yaml.Node, parts []string) (last *yaml.Node, rest []string, err error) {
	for ; len(parts) > 0 && n.Kind != yaml.ScalarNode; parts = parts[1:] {
		if err := checkKeys(n); err != nil {
			return n, parts, err
		}
		next, err := child(n, parts[0])
		if next == nil {
			return n, parts, err
		}
		n = next
	}
	return n, parts, nil
}

var errOtherShape = errors.New("the file has other fields than the API version that the cluster was given; convert the file, or " + byHand)

func child(n *yaml.Node, part string) (found *yaml.Node, err error) {
	if isElement(part) != (n.Kind == yaml.SequenceNode) {
		return nil, errOtherShape
	}
	if !isElement(part) {
		return entry(n, kube.KeyOf(part)), nil
	}
	for i, element := range n.Content {
		if part != "["+strconv.Itoa(i)+"]" && part != kube.Named(textAt(element, "name")) {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("the list has %s twice; remove one, or %s", display.Sanitize(part), byHand)
		}
		found = resolved(element)
	}
	return found, nil
}

func checkKeys(n *yaml.Node) error {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := resolved(pair[0]).Value
		if seen[key] {
			return fmt.Errorf("the key %s is there twice; remove one", display.Sanitize(key))
		}
		seen[key] = true
	}
	return nil
}

// checkUnshared says why a change to this node might not be a change to one value.
func (s *stream) checkUnshared(n *yaml.Node) error {
	for ; n != nil; n = s.parent[n] {
		if s.aliased[n] {
			return errAnchor(n)
		}
		if err := checkKeys(n); err != nil {
			return err
		}
	}
	return nil
}

func errAnchor(n *yaml.Node) error {
	return fmt.Errorf("the anchor &%s would spread the change to its aliases; write the value out in each place", display.Sanitize(n.Anchor))
}
