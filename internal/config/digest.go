package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// digestSections returns a digest of each top-level key that has a value. Comments, quotes and the order of keys do not count.
// It also reports whether the text is a YAML mapping at all, which an empty file or one of comments is not.
func digestSections(text []byte, rules fleet.Rules) (digests map[string]string, hasKeys bool, err error) {
	var sections map[string]yaml.Node
	if err := yaml.Unmarshal(input.Text(text), &sections); err != nil {
		return nil, false, input.SyntaxError(err)
	}
	digests = map[string]string{}
	for key, node := range sections {
		if node.ShortTag() != "!!null" && (node.Kind != yaml.SequenceNode || len(node.Content) > 0 || !slices.Contains(reloadable, key)) {
			digests[key] = digestNode(&node, map[*yaml.Node]string{})
		}
	}
	// A file that a key names can change while the text does not.
	for key, files := range map[string][]string{
		"checks":       display.Strings(rules.Checks, func(c fleet.TeamCheck) string { return c.CA }),
		"repositories": display.Strings(rules.Repositories, func(r fleet.Repository) string { return digest(r.CA, string(r.App.PrivateKey)) }),
	} {
		if len(files) > 0 {
			digests[key] = digest(append(files, digests[key])...)
		}
	}
	return digests, sections != nil, nil
}

// digestNode reads scalars as text, as the config does: as numbers, 1.30 and 1.3 would be the same.
func digestNode(node *yaml.Node, known map[*yaml.Node]string) string {
	node = cmp.Or(node.Alias, node)
	if sum, ok := known[node]; ok {
		return sum
	}
	known[node] = "" // an alias may lead back here
	var parts []string
	for _, child := range node.Content {
		parts = append(parts, digestNode(child, known))
	}
	if node.Kind == yaml.MappingNode {
		var pairs []string
		for pair := range slices.Chunk(parts, 2) {
			pairs = append(pairs, digest(pair...))
		}
		parts = slices.Sorted(slices.Values(pairs))
	}
	known[node] = digest(append(parts, node.Value)...)
	return known[node]
}

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}
