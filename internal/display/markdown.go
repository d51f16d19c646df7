package display

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// markup matches what could begin emphasis, code, HTML, a cell, a formula, a mention or a link of any kind.
var markup = regexp.MustCompile("[\\\\`*_~<>&\\[\\]|#$@]|://|(?i:www)\\.")

// AppendMarkdown appends a line to a Markdown document, and escapes every value. Only the format can hold markup.
func AppendMarkdown(document []byte, format string, values ...any) []byte {
	texts := make([]any, len(values))
	for i, value := range values {
		texts[i] = markup.ReplaceAllStringFunc(OneLine(fmt.Sprint(value)), func(found string) string {
			mark := strings.IndexFunc(found, func(r rune) bool { return !unicode.IsLetter(r) })
			return found[:mark] + `\` + found[mark:]
		})
	}
	return fmt.Appendf(document, format+"\n", texts...)
}
