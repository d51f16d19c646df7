package input

import (
	"errors"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"slipway/internal/display"
)

// Text turns the bytes of a file into UTF-8, as its byte-order mark says. Without a mark they stay as they are.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces bad bytes, and never fails
	return text
}

var quotedWord = regexp.MustCompile(`'[\w-]{2,}'`)

// SyntaxError makes an error from parsing text into a YAML node safe to show. A word that it quotes may be a secret.
func SyntaxError(err error) error {
	message := quotedWord.ReplaceAllString(err.Error(), "'…'")
	return errors.New(display.Sanitize(strings.TrimPrefix(message, "yaml: ")) + " (save it as UTF-8, indent with spaces, and quote a value that starts with a symbol)")
}
