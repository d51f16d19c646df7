package checks

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// fill replaces each placeholder with its escaped value. A value is never searched for more placeholders.
func fill(text string, values map[string]string, escape func(string) string) (filled string, err error) {
	filled = fleet.Placeholder.ReplaceAllStringFunc(text, func(placeholder string) string {
		value, missing := lookUp(placeholder, values)
		err = cmp.Or(err, missing)
		return escape(value)
	})
	return filled, err
}

func lookUp(placeholder string, values map[string]string) (string, error) {
	value := values[fleet.Placeholder.FindStringSubmatch(placeholder)[1]]
	if value == "" {
		return "", fmt.Errorf("%s has no value", display.Sanitize(placeholder))
	}
	return value, nil
}

func verbatim(value string) string { return value }

var braces = regexp.MustCompile(`\{\{[\w\s./-]*\}{0,2}`)

// sampleValues checks the names of a text's placeholders, and returns a value for each to try the text with.
func sampleValues(text string) (map[string]string, error) {
	if unknown := braces.FindString(fleet.Placeholder.ReplaceAllString(text, " ")); unknown != "" {
		return nil, fmt.Errorf("%s is not a placeholder: use {{cluster}} or {{labels.KEY}}", display.Sanitize(unknown))
	}
	values := map[string]string{}
	for _, match := range fleet.Placeholder.FindAllStringSubmatch(text, -1) {
		if key, isLabel := strings.CutPrefix(match[1], "labels."); isLabel {
			if _, err := fleet.CleanLabels(map[string]string{key: ""}); err != nil {
				return nil, fmt.Errorf("%s names no valid label", display.Sanitize(match[0]))
			}
		}
		values[match[1]] = "sample"
	}
	return values, nil
}

// requireQuoted refuses a placeholder outside the literals of a text, where its value would be syntax.
func requireQuoted(text string, literals *regexp.Regexp) error {
	if bare := fleet.Placeholder.FindString(literals.ReplaceAllString(text, `""`)); bare != "" {
		return fmt.Errorf(`%s must be inside double quotes, as in cluster="{{cluster}}"`, display.Sanitize(bare))
	}
	return nil
}
