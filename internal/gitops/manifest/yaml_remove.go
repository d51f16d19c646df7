package manifest

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// remove takes out a mapping's entry or a list's item, and with it each collection that would be left empty, since some schemas allow none.
func (s *stream) remove(n *yaml.Node) error {
	if err := s.checkUnshared(n); err != nil {
		return err
	}
	for s.isOnlyChild(n) && s.keyOf(s.parent[n]) != nil && !s.staysEmpty(s.parent[n]) {
		n = s.parent[n]
	}
	parent, key := s.parent[n], s.keyOf(n)
	to := slices.Index(parent.Content, n) + 1
	from := to - 1
	if key != nil {
		from--
	}
	var splices []splice
	if isFlow(parent) {
		splices = []splice{s.cutFlow(parent, from, to)}
	} else {
		splices = s.cutBlock(parent, from, to)
	}
	parent.Content = slices.Delete(parent.Content, from, to)
	if key != nil && entry(parent, key.Value) != nil {
		return errors.New("a merge key (<<) would bring the value back; write the mapping out, or " + byHand)
	}
	return s.commit(splices...)
}

func (s *stream) isOnlyChild(n *yaml.Node) bool {
	parent := s.parent[n]
	return len(parent.Content) == 1 || parent.Kind == yaml.MappingNode && len(parent.Content) == 2
}

// staysEmpty reports whether a mapping may have been "annotations: {}" until Slipway added its own.
func (s *stream) staysEmpty(n *yaml.Node) bool {
	return isFlow(n) && !isFlow(s.parent[n]) && slices.Contains([]string{"metadata", "annotations"}, s.nameOf(n))
}

// cutFlow returns the splice that removes Content[from:to] of a flow collection, with one comma.
func (s *stream) cutFlow(parent *yaml.Node, from, to int) splice {
	sp := splice{start: s.offset(parent.Content[from]), end: s.end(parent.Content[to-1])}
	if from > 0 {
		if previous := s.end(parent.Content[from-1]); previous <= sp.start && !strings.Contains(s.text[previous:sp.start], "#") {
			return splice{start: previous, end: sp.end}
		}
	}
	if comma := s.skip(sp.end, ""); strings.HasPrefix(s.text[comma:], ",") {
		sp.end = len(s.text) - len(strings.TrimLeft(s.text[comma+1:], blanks))
	}
	if isBlank(before(s.text, sp.start)) && lineEnd(s.text, sp.end) == sp.end {
		sp.start = previousLineEnd(s.text, sp.start)
	}
	return sp
}

// cutBlock returns the splices that remove the lines of Content[from:to]. Blank lines and comments on lines of their own stay.
func (s *stream) cutBlock(parent *yaml.Node, from, to int) (splices []splice) {
	start, end := s.offset(parent.Content[from]), lineEnd(s.text, s.end(parent.Content[to-1]))
	if parent.Kind == yaml.SequenceNode {
		start = s.dash(parent.Content[from])
	}
	if !isBlank(before(s.text, start)) { // it is the first entry of a list's item, and the dash must stay
		if to < len(parent.Content) && end <= s.offset(parent.Content[to]) && isBlank(s.text[end:s.offset(parent.Content[to])]) {
			return []splice{{start: start, end: s.offset(parent.Content[to])}}
		}
		return []splice{{start: len(strings.TrimRight(s.text[:start], blanks)), end: end}}
	}
	texts := s.texts(parent.Content[from:to]...)
	for at := lineStart(s.text, start); at < end; at = nextLine(s.text, at) {
		line := strings.TrimLeft(s.text[at:lineEnd(s.text, at)], blanks)
		if (line == "" || line[0] == '#') && texts.around(at) == nil {
			continue
		}
		// A line goes with the break before it, as add wrote it, so that a missing final newline stays missing.
		cut := splice{start: previousLineEnd(s.text, at), end: lineEnd(s.text, at)}
		if last := len(splices) - 1; last >= 0 && splices[last].end == cut.start {
			splices[last].end = cut.end
		} else {
			splices = append(splices, cut)
		}
	}
	return splices
}
