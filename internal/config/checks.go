package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/checks"
	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

const (
	maxChecks   = 100
	maxMatchers = 20
	maxQuery    = 8 << 10 // bytes, also of a URL or a matcher

	defaultCheckInterval = time.Minute
	defaultCheckTimeout  = 10 * time.Second
)

type checkConfig struct {
	Name         string    `yaml:"name"`
	Type         string    `yaml:"type"`
	Selector     yaml.Node `yaml:"selector"`
	URL          string    `yaml:"url"`
	Interval     string    `yaml:"interval"`
	Timeout      string    `yaml:"timeout"`
	TokenFromEnv string    `yaml:"tokenFromEnv"`
	CAFile       string    `yaml:"caFile"`

	Query    string    `yaml:"query"`
	Min      string    `yaml:"min"`
	Max      string    `yaml:"max"`
	Matchers yaml.Node `yaml:"matchers"` // a list, or one string
}

func (c checkConfig) read(e *entry, getenv func(string) string) fleet.TeamCheck {
	check := fleet.TeamCheck{
		Name: e.name(c.Name), Type: value(e, "type", c.Type, oneOf("type of check", fleet.CheckTypes)), Selector: value(e, "selector", c.Selector, parseSelector),
		Interval: value(e, "interval", c.Interval, durationBetween(time.Second, wholeDay, defaultCheckInterval)),
		Timeout:  value(e, "timeout", c.Timeout, durationBetween(100*time.Millisecond, fleet.MaxCheckTimeout, defaultCheckTimeout)),
		CA:       value(e, "caFile", c.CAFile, readCA),
	}
	if strings.TrimSpace(c.TokenFromEnv) != "" {
		check.Token = secretValue(e, "token", "", c.TokenFromEnv, getenv, parseToken)
	}
	check.URL = value(e, "url", c.URL, validated("URL", func(text string) error { return checks.ValidateURL(text, check.Token != "") }))

	only := func(owner fleet.CheckType, key string, given bool) {
		if given && check.Type != owner {
			e.refuse(key, "only a check of the type %s has it, and this one is %s", owner, check.Type)
		}
	}
	only(fleet.PrometheusCheck, "query", c.Query != "")
	only(fleet.PrometheusCheck, "min", c.Min != "")
	only(fleet.PrometheusCheck, "max", c.Max != "")
	only(fleet.AlertmanagerCheck, "matchers", !c.Matchers.IsZero())
	switch check.Type {
	case fleet.PrometheusCheck:
		check.Query = value(e, "query", c.Query, validated("query", checks.ValidateQuery))
		check.Min, check.Max = value(e, "min", c.Min, parseBound), value(e, "max", c.Max, parseBound)
		if check.Min == nil && check.Max == nil {
			e.refuse("max", "give min, max or both, since a query with no bound could never fail")
		} else if check.Min != nil && check.Max != nil && *check.Min > *check.Max {
			e.refuse("min", "%v is above the max of %v, so the check could never pass", *check.Min, *check.Max)
		}
	case fleet.AlertmanagerCheck:
		check.Matchers = readList(e, "matchers", value(e, "matchers", c.Matchers, parseMatcherList), maxMatchers, func(typed string, item *entry) string {
			return value(item, "", typed, validated("matcher", checks.ValidateMatchers))
		})
	}
	return check
}

// validated returns a parser for required text that is kept as it was typed.
func validated(noun string, validate func(string) error) func(string) (string, error) {
	return func(typed string) (string, error) {
		switch text := strings.TrimSpace(typed); {
		case text == "":
			return "", fmt.Errorf("a %s is required", noun)
		case len(text) > maxQuery:
			return "", fmt.Errorf("it is longer than the limit of %d KiB", maxQuery>>10)
		default:
			return text, validate(text)
		}
	}
}

func durationBetween(least, most, byDefault time.Duration) func(string) (time.Duration, error) {
	return func(typed string) (time.Duration, error) {
		text := strings.ToLower(strings.Join(strings.Fields(typed), ""))
		if text == "" {
			return byDefault, nil
		}
		d, err := time.ParseDuration(text)
		if err != nil || d < least || d > most {
			return 0, fmt.Errorf("it must be a duration such as 15s, from %s to %s, not %q", least, strings.TrimSuffix(most.String(), "0m0s"), display.Sanitize(typed))
		}
		return d, nil
	}
}

func parseBound(typed string) (*float64, error) {
	if typed = strings.TrimSpace(typed); typed == "" {
		return nil, nil
	}
	bound, err := strconv.ParseFloat(typed, 64)
	if err != nil || math.IsNaN(bound) || math.IsInf(bound, 0) {
		return nil, fmt.Errorf("it must be a number such as 0.05, not %q", display.Sanitize(typed))
	}
	return &bound, nil
}

func parseMatcherList(node yaml.Node) ([]string, error) {
	var one string
	var list []*string // a null item would be dropped from a list of strings
	switch {
	case node.IsZero():
	case node.Decode(&one) == nil:
		list = append(list, &one)
	case node.Decode(&list) != nil:
		return nil, errors.New(`it must be a list of text: put each matcher in single quotes, as in ['severity="critical"']`)
	}
	if len(list) == 0 {
		return nil, errors.New(`a matcher is required, such as 'severity="critical"'`)
	}
	matchers := make([]string, len(list))
	for i, item := range list {
		if item != nil {
			matchers[i] = *item
		}
	}
	return matchers, nil
}

// parseToken also accepts a whole Authorization header's value.
func parseToken(typed string) (fleet.BearerToken, error) {
	words := strings.Fields(typed)
	if len(words) == 2 && strings.EqualFold(words[0], "bearer") {
		words = words[1:]
	}
	if len(words) != 1 || strings.ContainsFunc(words[0], func(r rune) bool { return r < '!' || r > '~' }) {
		return "", errors.New("the variable must hold a bearer token: one word of printable ASCII")
	}
	return fleet.BearerToken(words[0]), nil
}

func readCA(typed string) (string, error) {
	path := strings.TrimSpace(typed)
	if path == "" {
		return "", nil
	}
	if strings.Contains(path, "-----BEGIN") {
		return "", errors.New("it must be the path of a file, not a certificate")
	}
	text, err := readFile(path)
	if err != nil {
		return "", errors.New(display.Sanitize(err.Error()))
	}
	if text = input.Text(text); len(text) > MaxSize || !x509.NewCertPool().AppendCertsFromPEM(text) {
		return "", fmt.Errorf("%s must hold PEM certificates, in at most %d MiB", display.Sanitize(path), MaxSize>>20)
	}
	return string(text), nil
}
