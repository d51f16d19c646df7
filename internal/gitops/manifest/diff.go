package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/display"
)

// hunk is one splice as a diff shows it. It is made from the splice and not from the two texts,
// so that it shows no other value: everyone can read a plan.
type hunk struct {
	line           int // in the file as it is now
	growth         int // in lines
	removed, added []string

	// A hunk in a copy is compared with the original.
	original     original
	originalLine int
}

type original struct{ object, path string }

var (
	noValueBefore = regexp.MustCompile(`^[ \t-]*$`)
	noValueAfter  = regexp.MustCompile(`^[ \t]*,?[ \t]*(#.*|//.*)?$`)
)

func hunkOf(text string, s splice) hunk {
	from := s.start - s.label
	head, tail := before(text, from), text[s.end:lineEnd(text, s.end)]
	was, is := text[from:s.end], text[from:s.start]+s.text
	h := hunk{line: lineNumber(text, from), removed: splitLines(head + was + tail), added: splitLines(head + is + tail)}
	h.growth = len(h.added) - len(h.removed)
	for len(h.removed) > 0 && len(h.added) > 0 && h.removed[0] == h.added[0] {
		h.line, h.removed, h.added = h.line+1, h.removed[1:], h.added[1:]
	}
	for len(h.removed) > 0 && len(h.added) > 0 && h.removed[len(h.removed)-1] == h.added[len(h.added)-1] {
		h.removed, h.added = h.removed[:len(h.removed)-1], h.added[:len(h.added)-1]
	}
	if len(h.removed) > 0 && len(h.added) > 0 && (!noValueBefore.MatchString(head) || !noValueAfter.MatchString(tail)) {
		h.removed, h.added = excerpt(head, was), excerpt(head, is)
	}
	return h
}

// excerpt shows a part of a line that holds other values too.
func excerpt(head, part string) []string {
	shown := strings.Repeat(" ", indentOf(head)) + "…"
	if part = strings.Trim(display.OneLine(part), ", "); part != "" {
		shown += " " + part + " …"
	}
	return []string{shown}
}

func (f *file) addHunk(h hunk) {
	for i, other := range f.hunks {
		if other.line > h.line || other.line == h.line && len(h.removed) == 0 {
			f.hunks[i].line = max(h.line, other.line+h.growth)
		}
	}
	f.hunks = append(f.hunks, h)
}

// diff returns a unified diff without context, with a section for each copy.
func (f *file) diff() string {
	slices.SortStableFunc(f.hunks, func(a, b hunk) int { return cmp.Compare(a.line, b.line) })
	var out strings.Builder
	var section *original
	growth := 0
	for _, h := range f.hunks {
		oldLine := cmp.Or(h.originalLine, h.line-growth)
		if growth += h.growth; len(h.removed)+len(h.added) == 0 {
			continue
		}
		if section == nil || *section != h.original {
			if section = &h.original; section.object != "" {
				fmt.Fprintf(&out, "copy of %s\n", display.Sanitize(section.object))
			}
			fmt.Fprintf(&out, "--- a/%s\n+++ b/%s\n", display.OneLine(cmp.Or(section.path, f.path)), display.OneLine(f.path))
		}
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", lineRange(oldLine, len(h.removed)), lineRange(h.line, len(h.added)))
		writeLines(&out, "-", h.removed)
		writeLines(&out, "+", h.added)
	}
	return out.String()
}

func lineRange(first, count int) string {
	switch count {
	case 0:
		return fmt.Sprintf("%d,0", first-1)
	case 1:
		return fmt.Sprint(first)
	}
	return fmt.Sprintf("%d,%d", first, count)
}

func writeLines(out *strings.Builder, sign string, lines []string) {
	for _, line := range lines {
		if display.HasCredential(line) {
			line = line[:indentOf(line)] + display.Sanitize(line)
		}
		out.WriteString(sign + strings.ToValidUTF8(line, "\ufffd") + "\n")
	}
}
