package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

var (
	markStart = regexp.MustCompile(`(?i)(?:#+|//+)[\t\p{Zs}]*slipway[\t\p{Zs}]*:`)
	// markEnd is what may follow a mark. Another word would make it another mark.
	markEnd = regexp.MustCompile(`^($|[.,;]( |$)| [^\pL\pN])`)

	errNoLiteral    = errors.New("the marked line has no literal value; put the mark after the value, on the line that sets it")
	errManyLiterals = errors.New("the marked line has more than one value; give this one a line of its own")
)

// mayHaveMark is a quick test, since a search that ignores case is slow as a regular expression.
func mayHaveMark(data []byte) bool {
	const word = "slipway"
	for i := 0; i+len(word) <= len(data); i++ {
		if data[i+4]|' ' == word[4] && bytes.EqualFold(data[i:i+len(word)], []byte(word)) {
			return true
		}
	}
	return false
}

// linesWithMarks yields the start of each line that looks marked. The parser decides whether it is.
func linesWithMarks(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; at < len(text); at = nextLine(text, at) {
			if line := text[at:lineEnd(text, at)]; mayHaveMark([]byte(line)) && markStart.MatchString(line) && !yield(at) {
				return
			}
		}
	}
}

// comment is a comment that runs to the end of its line.
type comment struct {
	at       int // in the file
	text     string
	alone    bool // nothing else is on the line
	literal  func() (literal, error)
	unparsed error // set in place of literal if the text around it does not parse
}

// literal is the value on a marked line.
type literal struct {
	value string
	set   func(scalar) error
}

// unparsedComments returns what look like comments after an offset, so that a mark in a file that does not parse is reported and not missed.
func unparsedComments(text string, from int, problem string) (all []comment) {
	unparsed := fmt.Errorf("%s; correct it, or if it is a template, mark the line in its values", problem)
	for at := range linesWithMarks(text[from:]) {
		line := strings.TrimLeft(text[from+at:lineEnd(text, from+at)], blanks)
		alone := strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//")
		if !alone {
			line = line[markStart.FindStringIndex(line)[0]:]
		}
		all = append(all, comment{at: lineEnd(text, from+at) - len(line), text: line, alone: alone, unparsed: unparsed})
	}
	return all
}

// marks returns what follows each "slipway:" in the comment. A line that is commented out has none.
func (c comment) marks() []string {
	parts := markStart.Split(c.text, -1)
	if len(parts) < 2 || c.alone && parts[0] != "" {
		return nil
	}
	return parts[1:]
}

func normalized(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

// isMark reports whether the text after "slipway:" is one of the target's marks.
func (t target) isMark(text string) bool {
	text = normalized(text)
	return slices.ContainsFunc(t.Marks, func(mark string) bool {
		rest, ok := strings.CutPrefix(text, normalized(t.cluster+" "+mark))
		return ok && markEnd.MatchString(rest)
	})
}

// markedLine is the line that has a value's mark.
type markedLine struct {
	comment
	file   *file
	shared bool // it has another value's mark too
}

// findMark returns nil if no line is marked.
func (e *editor) findMark(t target) (*markedLine, error) {
	var found []markedLine
	var places []string
	for _, path := range t.mentionedIn {
		f := e.open(path)
		for _, c := range f.comments() {
			if slices.ContainsFunc(c.marks(), t.isMark) {
				shared := slices.ContainsFunc(c.marks(), func(text string) bool { return !t.isMark(text) })
				found, places = append(found, markedLine{c, f, shared}), append(places, f.place(c.at))
			}
		}
	}
	switch len(found) {
	case 0:
		return nil, nil
	case 1:
		return &found[0], nil
	}
	return nil, fault.Errorf(fault.Conflict, `%s each have the mark for %s: leave "%s" on one line only`, list(places), t, t.mark())
}

// markTexts returns all that looks like a mark, without parsing the file. No edit changes it.
func (f *file) markTexts() []string {
	if f.marks == nil {
		f.marks = []string{}
		for at := range linesWithMarks(f.text) {
			f.marks = append(f.marks, markStart.Split(f.text[at:lineEnd(f.text, at)], -1)[1:]...)
		}
	}
	return f.marks
}

func (f *file) comments() []comment {
	if isHCL(f.path) {
		return hclComments(f)
	}
	return yamlComments(f)
}

// firstUnmarked returns the first value of a copy that has no marked line, or nil. A copy with no values has only its name.
func (e *editor) firstUnmarked(edit fleet.Edit) (*target, error) {
	if len(edit.Values) == 0 {
		return new(e.target(edit.Object, nameChange(edit.CopyOf.Name, edit.Object.Name))), nil
	}
	for _, v := range edit.Values {
		t := e.target(edit.Object, v)
		if m, err := e.findMark(t); m == nil {
			return &t, err
		}
	}
	return nil, nil
}

func (m *markedLine) set(t target) error {
	place := m.file.place(m.at)
	if err := m.file.checkWritable(); err != nil {
		return t.refuse(place, err)
	}
	if m.unparsed != nil {
		return t.refuse(place, m.unparsed)
	}
	if m.shared {
		return t.refuse(place, errors.New("the line has another mark too, so the change would reach another group or cluster too early; give each its own line"))
	}
	l, err := m.literal()
	if err != nil {
		return t.refuse(place, err)
	}
	next, err := t.next(l.value, place)
	if err != nil || next == l.value {
		return err
	}
	if err := l.set(scalar{textOf(next), t.JSON}); err != nil {
		return t.refuse(place, err)
	}
	t.record(m.file, l.value, next)
	return nil
}
