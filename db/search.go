package db

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"slipway/internal/fault"
)

const maxSearchWords = 64

// SearchWords returns the words of a search, folded. Commas part them too, so that env=prod,team=shop finds what it says.
func SearchWords(search string) []string {
	words := strings.FieldsFunc(Fold(search), func(r rune) bool { return unicode.IsSpace(r) || r == ',' })
	slices.Sort(words)
	return slices.Compact(words)
}

var labelWord = regexp.MustCompile(`^[\w./-]+=[\w.-]*$`)

// containing narrows to the rows whose text has every word of a search, in any order.
func (f filter) containing(text, search string) (filter, error) {
	words := SearchWords(search)
	if len(words) > maxSearchWords {
		return f, fault.Errorf(fault.Invalid, "a search has at most %d words", maxSearchWords)
	}
	for _, word := range words {
		if labelWord.MatchString(word) {
			f = f.and(`has_label(fold(`+text+`), ?)`, word)
		} else {
			f = f.and(`instr(fold(`+text+`), ?)`, word)
		}
	}
	return f, nil
}

// hasLabel is the SQL function has_label. It wants the whole key and the whole value, or with "env=" any value.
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
