package manifest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
)

// scalar is a value to write.
type scalar struct {
	text  string
	typed bool // it is a number or a bool wherever it can be read as one
}

// notAString matches what YAML 1.1, which Kubernetes reads, takes for a bool, a number or a time, and 1.2 may not.
var notAString = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|=|<<|[-+]?[\d_]+(:[0-5]?\d)*(\.[\d_]*)?|\d{4}-\d\d?-\d\d?([t ].*)?)$`)

func canBePlain(text string, inFlow bool) bool {
	if !display.IsPrintable(text) || notAString.MatchString(text) {
		return false
	}
	list := "- " + text
	if inFlow {
		list = "[" + text + " ]"
	}
	docs, err := parseDocuments(list)
	return err == nil && len(docs) == 1 && len(docs[0].Content) == 1 && sameNode(docs[0].Content[0], stringNode(text))
}

func stringNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// spell returns the scalar as it is written in this style, and the node that it must parse to.
func (v scalar) spell(style yaml.Style, inFlow bool) (string, *yaml.Node) {
	n := stringNode(v.text)
	plain := style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) == 0
	switch {
	case style&yaml.SingleQuotedStyle != 0 && display.IsPrintable(v.text):
		return "'" + strings.ReplaceAll(v.text, "'", "''") + "'", n
	case plain && v.typed && (isExactNumber(v.text) || isBool(v.text)):
		n.Tag = (&yaml.Node{Kind: yaml.ScalarNode, Value: v.text}).ShortTag()
		return v.text, n
	case plain && canBePlain(v.text, inFlow):
		return v.text, n
	}
	return strconv.Quote(v.text), n // YAML has each of Go's escapes
}

// label returns how far before an offset the node's key starts, if that is on the same line.
func (s *stream) label(n *yaml.Node, at int) int {
	if key := s.keyOf(n); key != nil && s.offset(key) >= lineStart(s.text, at) {
		return max(0, at-s.offset(key))
	}
	return 0
}

// replace changes a scalar, in the style that it has.
func (s *stream) replace(n *yaml.Node, v scalar) error {
	if err := s.checkUnshared(n); err != nil {
		return err
	}
	v.typed = v.typed && n.Style&yaml.TaggedStyle == 0 ||
		(n.Tag == "!!int" || n.Tag == "!!float") && !isBool(v.text) || n.Tag == "!!bool" && isBool(v.text)
	sp := splice{start: s.start(n), end: s.end(n)}
	text, want := v.spell(n.Style, isFlow(s.parent[n]))
	switch {
	case isBlockScalar(n):
		sp.start = nextLine(s.text, sp.start)
		sp.start += indentOf(s.text[sp.start:])
		text, want = v.text, stringNode(v.text)
	case sp.start == sp.end:
		text = " " + text
	}
	sp.text, sp.label = text, s.label(n, sp.start)
	n.Tag, n.Value = want.Tag, want.Value
	return s.commit(sp)
}

// written is a value that is about to be added: its text on one line, and the node that this must parse to.
type written struct {
	text string
	node *yaml.Node
}

func (v scalar) written(inFlow bool) written {
	text, node := v.spell(0, inFlow)
	return written{text, node}
}

func writtenList(items []string) written {
	list := &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"}
	var texts []string
	for _, item := range items {
		w := scalar{text: item}.written(true)
		texts, list.Content = append(texts, w.text), append(list.Content, w.node)
	}
	return written{"[" + strings.Join(texts, ", ") + "]", list}
}

// nested returns the entry that puts a value below these keys, in flow style or on lines of its own, and the mapping that has only this entry.
func nested(keys []string, value written, inFlow bool, newline, step string) written {
	if len(keys) > 1 {
		value = nested(keys[1:], value, inFlow, newline+step, step)
	}
	key := scalar{text: keys[0]}.written(inFlow)
	mapping := &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Content: []*yaml.Node{key.node, value.node}}
	switch {
	case len(keys) == 1:
		return written{key.text + ": " + value.text, mapping}
	case inFlow:
		return written{key.text + ": {" + value.text + "}", mapping}
	}
	return written{key.text + ":" + newline + step + value.text, mapping}
}

// add puts a value below keys that a mapping does not have yet, or in the place of a null.
func (s *stream) add(n *yaml.Node, keys []string, value written) error {
	if err := s.checkUnshared(n); err != nil {
		return err
	}
	if isNull(n) {
		return s.fillNull(n, keys, value)
	}
	if isFlow(n) {
		added := nested(keys, value, true, "", "")
		sp := splice{start: s.start(n) + 1, text: added.text}
		if len(n.Content) > 0 {
			sp.start, sp.text = s.end(n.Content[len(n.Content)-1]), s.separator(n.Content[len(n.Content)-2])+added.text
		}
		sp.end, n.Content = sp.start, append(n.Content, added.node.Content...)
		return s.commit(sp)
	}
	// After the last short entry, it stays near the name and is not lost below a long list.
	after := len(n.Content) - 1
	for i := 1; i < len(n.Content); i += 2 {
		if n.Content[i].Kind == yaml.ScalarNode && !isBlockScalar(n.Content[i]) {
			after = i
		}
	}
	at := lineEnd(s.text, s.end(n.Content[after]))
	newline := lineBreak(s.text, at) + strings.Repeat(" ", n.Content[0].Column-1)
	added := nested(keys, value, false, newline, s.indentStep(n))
	n.Content = slices.Insert(n.Content, after+1, added.node.Content...)
	return s.commit(splice{start: at, end: at, text: newline + added.text})
}

func (s *stream) fillNull(n *yaml.Node, keys []string, value written) error {
	key := s.keyOf(n)
	if key == nil {
		return errInexact
	}
	sp := splice{start: s.start(n), end: s.end(n)}
	if len(keys) > 0 && n.Value == "" && !isFlow(s.parent[n]) {
		step := s.indentStep(s.parent[n])
		newline := lineBreak(s.text, sp.start) + strings.Repeat(" ", key.Column-1) + step
		value = nested(keys, value, false, newline, step)
		at := lineEnd(s.text, sp.start)
		*n = *value.node
		return s.commit(splice{start: at, end: at, text: newline + value.text})
	}
	if len(keys) > 0 {
		value = nested(keys, value, true, "", "")
		value.text = "{" + value.text + "}"
	}
	if sp.text, sp.label = value.text, s.label(n, sp.start); n.Value == "" {
		sp.text = " " + sp.text
	}
	*n = *value.node
	return s.commit(sp)
}

// indentStep returns the indentation that the nearest nested mapping has.
func (s *stream) indentStep(mapping *yaml.Node) string {
	for n := mapping; n != nil; n = s.parent[n] {
		for _, m := range append([]*yaml.Node{n}, n.Content...) {
			if key := s.keyOf(m); key != nil && m.Kind == yaml.MappingNode && !isFlow(m) && m.Content[0].Column > key.Column {
				return strings.Repeat(" ", m.Content[0].Column-key.Column)
			}
		}
	}
	return "  "
}

// separator returns what goes between this entry of a flow collection and a new one after it.
func (s *stream) separator(first *yaml.Node) string {
	if at := s.offset(first); isBlank(before(s.text, at)) {
		return "," + lineBreak(s.text, at) + before(s.text, at)
	}
	return ", "
}

// dash returns the offset of the dash before an item of a block list.
func (s *stream) dash(item *yaml.Node) int {
	list := s.parent[item]
	if i := slices.Index(list.Content, item); i > 0 {
		return s.skip(s.end(list.Content[i-1]), "")
	}
	return s.start(list)
}

// addItem adds a string to a list, after this item and in its style.
func (s *stream) addItem(after *yaml.Node, text string) error {
	list := s.parent[after]
	if err := s.checkUnshared(list); err != nil {
		return err
	}
	spelled, node := scalar{text: text}.spell(after.Style, isFlow(list))
	sp := splice{start: s.end(after), text: s.separator(after) + spelled}
	if !isFlow(list) {
		dash, lead := s.dash(after), "- "
		if start := s.offset(after); dash < start && start <= lineEnd(s.text, dash) {
			lead = s.text[dash:start]
		}
		sp.start = lineEnd(s.text, sp.start)
		sp.text = lineBreak(s.text, sp.start) + strings.Repeat(" ", utf8.RuneCountInString(before(s.text, dash))) + lead + spelled
	}
	sp.end, list.Content = sp.start, slices.Insert(list.Content, slices.Index(list.Content, after)+1, node)
	return s.commit(sp)
}
