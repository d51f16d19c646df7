package db

import (
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Fold returns the form in which names and searches are compared. Texts that differ only in
// letter case, in how an accent is composed, or in the space around them have the same one.
func Fold(text string) string {
	return norm.NFC.String(cases.Fold().String(norm.NFD.String(strings.TrimSpace(text))))
}
