package db

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"slipway/internal/fault"
)

const maxSearchWords = 64

// Fold normalizes a name or a search for comparison. It removes differences in
// letter case, in Unicode composition, and in surrounding spaces.
func Fold(text string) string {
	return norm.NFC.String(cases.Fold().String(norm.NFD.String(strings.TrimSpace(text))))
}

// SearchWords returns the folded words of a search. Commas separate words too, so env=prod,team=shop searches for both labels.
func SearchWords(search string) []string {
	words := strings.FieldsFunc(Fold(search), func(r rune) bool { return unicode.IsSpace(r) || r == ',' })
	slices.Sort(words)
	return slices.Compact(words)
}

var labelWord = regexp.MustCompile(`^[\w./-]+=[\w.-]*$`)

// containing narrows to the rows whose text has every word of a search, in any order.
func (f filter) containing(text, search string) filter {
	words := SearchWords(search)
	if len(words) > maxSearchWords {
		return f.check(fault.Errorf(fault.Invalid, "a search has at most %d words", maxSearchWords))
	}
	for _, word := range words {
		if labelWord.MatchString(word) {
			f = f.and(`has_label(fold(`+text+`), ?)`, word)
		} else {
			f = f.and(`instr(fold(`+text+`), ?)`, word)
		}
	}
	return f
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
