package db

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"slipway/internal/fault"
)

const maxSearchWords = 64

// Fold normalizes a name or a search for comparison. It removes differences in
// letter case, in Unicode composition, and in surrounding spaces.
func Fold(text string) string {
	text = strings.TrimSpace(text)
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf && r != '→' }) { // as in nearly all that Slipway writes
		return strings.ToLower(text)
	}
	return norm.NFC.String(cases.Fold().String(norm.NFD.String(text)))
}

// folded returns SQL that folds a text for a search. It calls Go, which is slow, only if the text is not ASCII.
func folded(text string) string {
	return `(SELECT iif(length(text) = octet_length(text), lower(text), fold(text)) FROM (SELECT ` + text + ` AS text))`
}

// SearchWords returns the folded words of a search.
func SearchWords(search string) []string {
	words := strings.FieldsFunc(Fold(search), separatesWords)
	slices.Sort(words)
	return slices.Compact(words)
}

// separatesWords is true of commas too, so env=prod,team=shop searches for both labels.
func separatesWords(r rune) bool { return unicode.IsSpace(r) || r == ',' }

var labelWord = regexp.MustCompile(`^[\w./-]+=[\w.-]*$`)

// containing narrows to the rows whose text has every word of a search, in any order.
func (f filter) containing(text, search string) filter {
	words := SearchWords(search)
	if len(words) > maxSearchWords {
		return f.check(fault.Errorf(fault.Invalid, "a search has at most %d words", maxSearchWords))
	} else if len(words) == 0 {
		return f
	}
	var tests filter
	for _, word := range words {
		if tests = tests.and(`instr(words, ?)`, word); labelWord.MatchString(word) {
			tests = tests.and(`has_label(words, ?)`, word)
		}
	}
	// Without the LIMIT, SQLite would fold the text again for each word.
	return f.and(`EXISTS (SELECT 1 FROM (SELECT `+folded(text)+` AS words LIMIT 1) `+tests.String()+`)`, tests.args...)
}

// wordTest is containing in Go, for one word.
func wordTest(word string) func(text string) bool {
	if labelWord.MatchString(word) {
		return func(text string) bool { return hasLabel(text, word) }
	}
	// Like instr, it starts no match inside a character.
	return func(text string) bool { return utf8.RuneStart(word[0]) && strings.Contains(text, word) }
}

// hasLabel implements the SQL function has_label. The key and the value must match whole, but "env=" matches any value.
func hasLabel(text, label string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("=._/-", r)
	}) {
		// The dot may end a sentence of the audit trail.
		if word == label || word == label+"." || strings.HasSuffix(label, "=") && strings.HasPrefix(word, label) {
			return true
		}
	}
	return false
}
