package checks

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/prometheus/alertmanager/matcher/parse"
	"github.com/prometheus/alertmanager/pkg/labels"

	"slipway/internal/display"
)

var (
	matcherString = regexp.MustCompile(`(?s)"(?:\\.|[^"\\])*"`)
	// otherVariable matches a placeholder in Grafana's syntax, or with a brace too few.
	otherVariable = regexp.MustCompile(`(?i)(\$\{?|(?:^|[^{])\{)(cluster|labels\.)`)
)

// ValidateMatchers checks one or more matchers in Alertmanager's syntax, with each placeholder in a quoted value.
// It is strict, because a mistyped matcher finds no alert, and so would pass for ever.
func ValidateMatchers(text string) error {
	values, err := sampleValues(text)
	if err != nil {
		return err
	}
	matchers, err := fillMatchers(text, values)
	for _, m := range matchers {
		if otherVariable.MatchString(m.Value) {
			return fmt.Errorf("%q is not filled in: use {{cluster}} or {{labels.KEY}}", display.Sanitize(m.Value))
		}
	}
	return err
}

// fillMatchers parses first and then fills in each value, so no value is ever read as syntax.
func fillMatchers(text string, values map[string]string) (labels.Matchers, error) {
	if err := requireQuoted(text, matcherString); err != nil {
		return nil, err
	}
	// The classic parser would take the quotes of a='b', or the second sign of a==b, as a part of the value.
	matchers, err := parse.Matchers(text)
	if err != nil {
		return nil, fmt.Errorf(`it is not a matcher such as severity="critical", with double quotes and each \ doubled: %s`, display.Sanitize(err.Error()))
	}
	if len(matchers) == 0 {
		return nil, errors.New(`it is empty: give a matcher such as severity="critical"`)
	}
	for i, m := range matchers {
		if braces.MatchString(m.Name) {
			return nil, errors.New("a placeholder can only be in a matcher's value")
		}
		escape := verbatim
		if m.Type == labels.MatchRegexp || m.Type == labels.MatchNotRegexp {
			escape = regexp.QuoteMeta
		}
		value, err := fill(m.Value, values, escape)
		if err != nil {
			return nil, err
		}
		if matchers[i], err = labels.NewMatcher(m.Type, m.Name, value); err != nil {
			return nil, errors.New(display.Sanitize(err.Error()))
		}
	}
	return matchers, nil
}
