package input

import (
	"errors"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"slipway/internal/display"
)

// Text converts a file to UTF-8 according to its byte-order mark. A file without one is returned unchanged.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces bad bytes, and never fails
	return text
}

var quotedWord = regexp.MustCompile(`'[\w-]{2,}'`)

// SyntaxError makes a YAML syntax error safe to show. It redacts quoted words, which may be secrets.
func SyntaxError(err error) error {
	message := quotedWord.ReplaceAllString(err.Error(), "'…'")
	return errors.New(display.Sanitize(strings.TrimPrefix(message, "yaml: ")) + " (save it as UTF-8, indent with spaces and not tabs, and quote a value that starts with a symbol)")
}
