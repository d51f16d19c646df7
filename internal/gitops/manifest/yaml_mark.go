package manifest

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"slipway/internal/input"
)

// span is the text of a quoted or block scalar, where a # starts no comment.
type span struct {
	start, end int
	node       *yaml.Node
}

type spans []span

func (s *stream) texts(roots ...*yaml.Node) (all spans) {
	for n := range nodes(roots...) {
		switch {
		case isQuoted(n):
			all = append(all, span{s.start(n), s.end(n), n})
		case isBlockScalar(n):
			all = append(all, span{lineEnd(s.text, s.start(n)), s.end(n), n})
		}
	}
	return all
}

func (all spans) around(at int) *yaml.Node {
	i, _ := slices.BinarySearchFunc(all, at+1, func(s span, end int) int { return cmp.Compare(s.end, end) })
	if i < len(all) && all[i].start <= at {
		return all[i].node
	}
	return nil
}

func yamlComments(f *file) []comment {
	s, err := f.yaml()
	if err != nil {
		return unparsedComments(f.text, 0, "the file is not valid YAML: "+input.SyntaxError(err).Error())
	}
	return s.comments()
}

// comments returns those that may have a mark, also from the YAML that is embedded in block scalars.
func (s *stream) comments() (all []comment) {
	texts := s.texts(s.docs...)
	for at := range linesWithMarks(s.text) {
		for i, end := at, lineEnd(s.text, at); i < end; i++ {
			if s.text[i] == '#' && (i == at || strings.ContainsRune(blanks+`"'`, rune(s.text[i-1]))) && texts.around(i) == nil {
				all = append(all, comment{
					at: s.inFile(i), text: s.text[i:end], alone: isBlank(s.text[at:i]),
					literal: func() (literal, error) { return s.literalBetween(at, i) },
				})
				break
			}
		}
	}
	for _, t := range texts {
		if !markStart.MatchString(t.node.Value) || !s.holdsYAML(t.node) {
			continue
		}
		if inner, err := s.embedded(t.node); err == nil {
			all = append(all, inner.comments()...)
		} else {
			all = append(all, unparsedComments(s.file.text[:s.inFile(t.end)], s.inFile(t.start), "the block around the mark is not valid YAML")...)
		}
	}
	return all
}

// holdsYAML reports whether a block scalar is itself YAML, such as a Kustomize patch or a chart's values. Any other is only text.
func (s *stream) holdsYAML(n *yaml.Node) bool {
	name := s.nameOf(n)
	return n.Style&yaml.LiteralStyle != 0 && (isYAML(name) || slices.Contains([]string{"patch", "patchesStrategicMerge", "values", "templateOverride"}, name))
}

// literalBetween returns the one value that starts in this part of a line.
func (s *stream) literalBetween(from, to int) (literal, error) {
	var found []*yaml.Node
	for n := range nodes(s.docs...) {
		for i, value := range n.Content {
			isValue := n.Kind == yaml.SequenceNode || i%2 == 1
			if !isValue || s.start(value) < from || s.start(value) >= to || isNull(value) && value.Value == "" {
				continue
			}
			if value.Kind == yaml.AliasNode {
				return literal{}, errAnchor(value.Alias)
			}
			if value.Kind == yaml.ScalarNode {
				found = append(found, value)
			}
		}
	}
	// In {op: replace, path: /spec/version, value: v1.34.1} and {name: image, value: a}, the others only say where the value goes.
	if slices.ContainsFunc(found, func(n *yaml.Node) bool { return s.nameOf(n) == "value" }) {
		found = slices.DeleteFunc(found, func(n *yaml.Node) bool { return slices.Contains([]string{"op", "path", "name"}, s.nameOf(n)) })
	}
	switch {
	case len(found) == 0:
		return literal{}, errNoLiteral
	case len(found) > 1:
		return literal{}, errManyLiterals
	case strings.Contains(found[0].Value, "\n"):
		return literal{}, errors.New("the marked value has more than one line; mark a line with one value")
	}
	n, variable := found[0], ""
	if name, _, ok := strings.Cut(n.Value, "="); ok && s.nameOf(n) == "literals" { // of a configMapGenerator
		variable = name + "="
	}
	return literal{
		value: strings.TrimPrefix(valueOf(textAt(n)), variable),
		set:   func(v scalar) error { return s.replace(n, scalar{variable + v.text, v.typed}) },
	}, nil
}
