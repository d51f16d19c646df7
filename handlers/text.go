package handlers

import "unicode"

// defuse replaces a character that a terminal would obey, or that would reverse the text after it. Escaping for HTML or CSV leaves both.
func defuse(r rune) rune {
	switch {
	case ' ' <= r && r <= '~', r == '\n', r == '\t', r == '\r':
		return r
	case unicode.IsControl(r), '\u202a' <= r && r <= '\u202e', '\u2066' <= r && r <= '\u2069':
		return unicode.ReplacementChar
	}
	return r
}
