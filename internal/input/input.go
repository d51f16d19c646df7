// Package input reads values as people type them.
package input

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// namePattern leaves the length to CleanName, because a counted repeat of all Unicode letters compiles to megabytes.
var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._@+:/ -]*$`)

// CleanName trims the name of a cluster or a user, and refuses one that would not read as plain text.
func CleanName(name string) (string, error) {
	name = strings.TrimSpace(name)
	if name == "" {
		return "", fault.Errorf(fault.Invalid, "a name is required")
	}
	if !namePattern.MatchString(name) || utf8.RuneCountInString(name) > 253 {
		return "", fault.Errorf(fault.Invalid, "the name %q must start with a letter or digit, and have at most 253 letters, digits, spaces and . _ @ + : / -", display.Sanitize(name))
	}
	return name, nil
}

var notInName = regexp.MustCompile(`[^\pL\pM\pN._@+:/ -]`)

// ExternalName is CleanName for a name from an identity provider, such as o'hara@example.com. Nobody can retype it, so each invalid character becomes _.
func ExternalName(name string) (string, error) {
	return CleanName(notInName.ReplaceAllString(strings.TrimSpace(name), "_"))
}

// Keyword trims a word and puts it in lower case.
func Keyword(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// Alphanumeric keeps the letters and digits of a name, in lower case.
func Alphanumeric(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// ParseChoice reads the value of a filter in any letter case. Empty text means no restriction.
func ParseChoice[T ~string](filter, text string, choices []T) (T, error) {
	choice := T(Keyword(text))
	if choice == "" || slices.Contains(choices, choice) {
		return choice, nil
	}
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = string(c)
	}
	return "", fault.Errorf(fault.Invalid, "%q is not a %s: choose one of %s", display.Sanitize(text), filter, strings.Join(names, ", "))
}

// ParseSwitch reads a filter that is true or false. It returns nil for empty text.
func ParseSwitch(filter, text string) (*bool, error) {
	choice, err := ParseChoice("value of "+filter, text, []string{"true", "false"})
	if choice == "" {
		return nil, err
	}
	return new(choice == "true"), nil
}
