package manifest

import (
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// stream is parsed YAML that knows where each node is in its text. It is good for one edit.
// Nothing here expands an alias, so a file's cost is bounded by its size.
type stream struct {
	text    string
	docs    []*yaml.Node // the root of each document
	offsets map[*yaml.Node]int
	parent  map[*yaml.Node]*yaml.Node
	aliased map[*yaml.Node]bool

	file *file
	// These are set if the text is the value of a block scalar in another stream.
	outer *stream
	host  *yaml.Node
}

func (f *file) yaml() (s *stream, err error) {
	if f.parsed == nil {
		f.parsed, err = parseYAML(f, f.text)
	}
	return f.parsed, err
}

func parseDocuments(text string) (docs []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, err
		}
		docs = append(docs, doc.Content...)
	}
}

func parseYAML(f *file, text string) (*stream, error) {
	docs, err := parseDocuments(text)
	if err != nil {
		return nil, err
	}
	s := &stream{file: f, text: text, docs: docs, offsets: offsetsOf(text, docs), parent: map[*yaml.Node]*yaml.Node{}, aliased: map[*yaml.Node]bool{}}
	for n := range nodes(docs...) {
		for _, child := range n.Content {
			s.parent[child] = n
		}
		if n.Alias != nil {
			s.aliased[n.Alias] = true
		}
	}
	return s, nil
}

// nodes yields the roots and all that is below them, in the order of the text.
func nodes(roots ...*yaml.Node) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) { visitNodes(roots, yield) }
}

func visitNodes(all []*yaml.Node, yield func(*yaml.Node) bool) bool {
	return !slices.ContainsFunc(all, func(n *yaml.Node) bool { return !yield(n) || !visitNodes(n.Content, yield) })
}

func isFlow(n *yaml.Node) bool { return n != nil && n.Style&yaml.FlowStyle != 0 }

func isBlockScalar(n *yaml.Node) bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

func isQuoted(n *yaml.Node) bool { return n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 }

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// keyOf returns the key of a mapping's value, and nil for any other node.
func (s *stream) keyOf(n *yaml.Node) *yaml.Node {
	if parent := s.parent[n]; parent != nil && parent.Kind == yaml.MappingNode {
		if i := slices.Index(parent.Content, n); i%2 == 1 {
			return parent.Content[i-1]
		}
	}
	return nil
}

// nameOf returns the key that a node is under, or that its list is under.
func (s *stream) nameOf(n *yaml.Node) string {
	if parent := s.parent[n]; parent != nil && parent.Kind == yaml.SequenceNode {
		n = parent
	}
	if key := s.keyOf(n); key != nil {
		return key.Value
	}
	return ""
}

// offsetsOf converts the parser's positions, whose columns count characters, and whose lines also end at Unicode's separators.
func offsetsOf(text string, docs []*yaml.Node) map[*yaml.Node]int {
	lines := []int{0}
	for i, r := range text {
		if r == '\n' || r == '\r' && !strings.HasPrefix(text[i:], "\r\n") || r == '\u0085' || r == '\u2028' || r == '\u2029' {
			lines = append(lines, i+utf8.RuneLen(r))
		}
	}
	lines = append(lines, len(text)) // the parser ends the last line itself
	offsets := map[*yaml.Node]int{}
	var at, line, column int
	for n := range nodes(docs...) {
		if n.Line != line || n.Column < column {
			at, line, column = lines[min(n.Line, len(lines))-1], n.Line, 1
		}
		for ; column < n.Column; column++ {
			_, size := utf8.DecodeRuneInString(text[at:])
			at += size
		}
		offsets[n] = at
	}
	return offsets
}

// offset returns where a node starts, with its anchor and tag.
func (s *stream) offset(n *yaml.Node) int { return s.offsets[n] }

// start returns where a scalar or a flow collection starts, after its anchor and tag.
func (s *stream) start(n *yaml.Node) int {
	at := s.offset(n)
	for at < len(s.text) && (s.text[at] == '&' || s.text[at] == '!') {
		for at < len(s.text) && !strings.ContainsRune(blanks+breaks, rune(s.text[at])) {
			at++
		}
		if n.Kind == yaml.ScalarNode && n.Value == "" && !isQuoted(n) && !isBlockScalar(n) {
			break
		}
		at = s.skip(at, "")
	}
	return at
}

// skip passes over white space, comments and the given characters.
func (s *stream) skip(at int, also string) int {
	for at < len(s.text) {
		switch c := rune(s.text[at]); {
		case c == '#':
			at = lineEnd(s.text, at)
		case strings.ContainsRune(blanks+breaks+also, c):
			at++
		default:
			return at
		}
	}
	return at
}

// end returns the offset after a node's last character.
func (s *stream) end(n *yaml.Node) int {
	start := s.start(n)
	switch {
	case n.Kind == yaml.AliasNode:
		return min(start+len("*")+len(n.Value), len(s.text))
	case isQuoted(n):
		return quotedEnd(s.text, start)
	case isBlockScalar(n):
		return blockEnd(s.text, start, n.Value)
	case n.Kind == yaml.ScalarNode:
		return plainEnd(s.text, start, n.Value)
	}
	end := start + 1
	if len(n.Content) > 0 {
		end = s.end(n.Content[len(n.Content)-1])
	}
	// The pair in [a: b] is a mapping with no braces.
	if isFlow(n) && (len(n.Content) == 0 || s.offset(n.Content[0]) > start) {
		end = s.skip(min(end, len(s.text)), ",") + 1
	}
	return min(end, len(s.text))
}

func quotedEnd(text string, start int) int {
	for i := start + 1; i < len(text); i++ {
		switch quote := text[start]; {
		case quote == '"' && text[i] == '\\', quote == '\'' && strings.HasPrefix(text[i:], "''"):
			i++
		case text[i] == quote:
			return i + 1
		}
	}
	return len(text)
}

// plainEnd follows the value word by word, since it may be folded over several lines.
func plainEnd(text string, at int, value string) int {
	for word := range strings.FieldsSeq(value) {
		at += max(0, strings.Index(text[at:], word)) + len(word)
		at = min(at, len(text))
	}
	return at
}

// blockEnd returns the end of the last line of a block scalar that is not blank.
func blockEnd(text string, header int, value string) int {
	end, indent := lineEnd(text, header), -1
	lines := splitLines(value)
	first := slices.IndexFunc(lines, func(line string) bool { return !isBlank(line) })
	for at := nextLine(text, header); first >= 0 && at < len(text); at = nextLine(text, at) {
		line := text[at:lineEnd(text, at)]
		if isBlank(line) {
			continue
		}
		if indent < 0 {
			indent = indentOf(line) - indentOf(lines[first])
		}
		if indentOf(line) < indent {
			break
		}
		end = at + len(line)
	}
	return end
}

// embedded parses the value of a literal block scalar.
func (s *stream) embedded(host *yaml.Node) (*stream, error) {
	inner, err := parseYAML(s.file, host.Value)
	if err == nil {
		inner.outer, inner.host = s, host
	}
	return inner, err
}

// inBlock converts an offset in the value of a literal block scalar to one in the text. Their lines differ only at the start.
func (s *stream) inBlock(host *yaml.Node, at int) int {
	line := s.start(host)
	for range lineNumber(host.Value, at) {
		line = nextLine(s.text, line)
	}
	return max(line, lineEnd(s.text, line)-(lineEnd(host.Value, at)-at))
}

// inFile converts an offset in the text to one in the file.
func (s *stream) inFile(at int) int {
	if s.outer == nil {
		return at
	}
	return s.outer.inFile(s.outer.inBlock(s.host, at))
}

func (s *stream) place(n *yaml.Node) string { return s.file.place(s.inFile(s.offset(n))) }

// commit makes the splices, once the caller has made the same change to the nodes.
// It writes nothing unless the new text parses to exactly those nodes.
func (s *stream) commit(splices ...splice) error {
	if slices.ContainsFunc(splices, func(sp splice) bool { return sp.start > sp.end }) {
		return errInexact
	}
	text := spliced(s.text, splices...)
	if docs, err := parseDocuments(text); err != nil || !slices.EqualFunc(docs, s.docs, sameNode) {
		return errInexact
	}
	if s.outer == nil {
		return s.file.write(splices...)
	}
	return s.outer.spliceBlock(s.host, splices...)
}

// spliceBlock makes splices in the value of a literal block scalar. None may add a line.
func (s *stream) spliceBlock(host *yaml.Node, splices ...splice) error {
	if err := s.checkUnshared(host); err != nil {
		return err
	}
	var outer []splice
	for _, sp := range splices {
		start := s.inBlock(host, sp.start)
		outer = append(outer, splice{start, s.inBlock(host, sp.end), sp.text, start - s.inBlock(host, sp.start-sp.label)})
	}
	host.Value = spliced(host.Value, splices...)
	return s.commit(outer...)
}

func sameNode(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && a.Anchor == b.Anchor && slices.EqualFunc(a.Content, b.Content, sameNode)
}
