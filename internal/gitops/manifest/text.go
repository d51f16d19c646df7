package manifest

import (
	"errors"
	"slices"
	"strings"
)

var errInexact = errors.New("it is written in a form that Slipway cannot edit exactly; write it as a plain key and value, or " + byHand)

// splice replaces the bytes from start to end.
type splice struct {
	start, end int
	text       string
	label      int // how many bytes before start name the value; a diff shows them even if it hides the rest of the line
}

// spliced makes splices that are in order and do not overlap.
func spliced(text string, splices ...splice) string {
	for _, s := range slices.Backward(splices) {
		text = text[:s.start] + s.text + text[s.end:]
	}
	return text
}

const (
	blanks = " \t"
	breaks = "\r\n"
)

func isBlank(text string) bool { return strings.Trim(text, blanks+breaks) == "" }

func lineStart(text string, at int) int { return strings.LastIndexAny(text[:at], breaks) + 1 }

// lineEnd returns the offset of the line's break, or the end of the text.
func lineEnd(text string, at int) int {
	if i := strings.IndexAny(text[at:], breaks); i >= 0 {
		return at + i
	}
	return len(text)
}

func nextLine(text string, at int) int {
	end := lineEnd(text, at)
	if strings.HasPrefix(text[end:], "\r\n") {
		return end + 2
	}
	return min(end+1, len(text))
}

// previousLineEnd returns the offset of the break before the line.
func previousLineEnd(text string, at int) int {
	return len(strings.TrimSuffix(strings.TrimSuffix(text[:lineStart(text, at)], "\n"), "\r"))
}

// before returns the part of the line that comes before an offset.
func before(text string, at int) string { return text[lineStart(text, at):at] }

// lineBreak returns the break of the line at an offset. A last line that has none gives that of the line before.
func lineBreak(text string, at int) string {
	if end := lineEnd(text, at); end < len(text) {
		return text[end:nextLine(text, at)]
	}
	if start := lineStart(text, at); start > 0 {
		return text[previousLineEnd(text, at):start]
	}
	return "\n"
}

var anyBreak = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func splitLines(text string) []string { return strings.Split(anyBreak.Replace(text), "\n") }

func lineNumber(text string, at int) int {
	return 1 + strings.Count(text[:at], "\n") + strings.Count(text[:at], "\r") - strings.Count(text[:at], "\r\n")
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
