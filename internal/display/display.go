// Package display formats values for messages that people read.
package display

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const maxQuoted = 300

// urlCredential matches a URL's user and password, or a query that signs it.
var urlCredential = regexp.MustCompile(`(?i)(://)[^/?#@\s]+(@)|(://[^?\s]+\?)\S*(?:sig|token|key|credential|password)\w*=[^\s"]*`)

// encodedDenial matches the encoded message in an EC2 denial. It holds the caller's policies and the request, and also turns up in conditions and events.
var encodedDenial = regexp.MustCompile(`(Encoded authorization failure message:)\s*\S+`)

// HasCredential reports whether the text has a URL that carries a credential.
func HasCredential(text string) bool { return urlCredential.MatchString(text) }

// plainLink matches an http or https URL that has no credential, no query, and no character that could end a link in a chat or in Markdown.
var plainLink = regexp.MustCompile(`^https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d+)?(/[\w./%~+-]*)?$`)

// Link returns an address that another server gave, or "" if it is not safe to link to.
func Link(address string) string { return plainLink.FindString(address) }

// Sanitize makes text from a cluster safe to quote: one short, printable line, without URL credentials or AWS's encoded denial message.
func Sanitize(text string) string {
	text = encodedDenial.ReplaceAllString(text, "$1 …")
	return Shorten(OneLine(urlCredential.ReplaceAllString(text, "${1}${3}…${2}")), maxQuoted)
}

// OneLine collapses each run of spaces and unprintable characters to one space, and trims both ends.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// IsPrintable reports whether the text has only printable characters and plain spaces.
func IsPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// Shorten truncates text to the given number of characters, and adds an ellipsis if it cut any.
func Shorten(text string, most int) string {
	if len(text) <= most && utf8.ValidString(text) {
		return text
	}
	characters := []rune(text[:min(len(text), (most+1)*utf8.UTFMax)])
	if len(characters) > most {
		characters = append(characters[:most], '…')
	}
	return string(characters)
}

// ListNames lists names in order for a sentence, as in "a, b, c and 2 more".
func ListNames(names []string) string {
	const most = 3
	names = slices.Sorted(slices.Values(names))
	if len(names) > most+1 {
		names = append(names[:most], fmt.Sprintf("%d more", len(names)-most))
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// Strings returns the text of each item, such as its name.
func Strings[T any](items []T, text func(T) string) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = text(item)
	}
	return all
}

// Count writes a number with its noun, as in "1 machine" or "3 machines".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Duration formats a duration roughly, as in "5 min" or "3 days".
func Duration(d time.Duration) string {
	seconds := max(int(d.Seconds()), 0)
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%d s", seconds)
	case d < time.Hour:
		return fmt.Sprintf("%d min", seconds/60)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h %d min", seconds/3600, seconds/60%60)
	default:
		return fmt.Sprintf("%d days", seconds/86400)
	}
}

// Capitalize makes the first letter upper case.
func Capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// Dollars writes an amount of US dollars, and leaves out cents that are zero.
func Dollars(amount float64) string {
	text := fmt.Sprintf("%.2f", amount)
	for i := len(text) - len("000.00"); i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return "$" + strings.TrimSuffix(text, ".00")
}
