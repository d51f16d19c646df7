// Package selector picks clusters by their labels.
package selector

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// Selector is a Kubernetes label selector, as normalized by Parse. The empty selector matches every cluster.
type Selector string

// Everything selects every cluster explicitly, for fields where an empty selector would likely be a mistake.
const Everything Selector = "*"

const (
	maxConditions = 64
	maxSetValues  = 500
)

// Parse reads a selector as kubectl takes it, such as "env in (prod,staging),region!=us,!canary".
// The conditions keep their order, and == becomes =, since the hash of a rollout covers this text.
func Parse(typed string) (Selector, error) {
	text := strings.Join(strings.Fields(typed), " ")
	if Selector(text).matchesAll() {
		return Selector(text), nil
	}
	terms := splitConditions(text)
	if len(terms) > maxConditions {
		return "", fault.Errorf(fault.Invalid, "a selector has at most %d conditions", maxConditions)
	}
	for i, term := range terms {
		if strings.Count(term, ",") >= maxSetValues { // checked first, because the parser is slow on long lists
			return "", fault.Errorf(fault.Invalid, "a condition of a selector lists at most %d values", maxSetValues)
		}
		c, ok := parseCondition(term)
		if !ok {
			return "", fault.Errorf(fault.Invalid, "the selector %q cannot be read at %q: use key=value, key!=value, key in (a,b), key notin (a,b), key or !key, with commas between, or * for all",
				display.Sanitize(typed), display.Sanitize(strings.TrimSpace(term)))
		}
		terms[i] = c.text
	}
	return Selector(strings.Join(terms, ",")), nil
}

func (s Selector) matchesAll() bool { return s == "" || s == Everything }

// Matches reports whether the labels meet every condition. As in Kubernetes, letter case counts.
func (s Selector) Matches(set map[string]string) bool { return s.Matcher()(set) }

// Matcher parses the selector once, for matching many clusters. An invalid selector matches nothing.
func (s Selector) Matcher() func(labels map[string]string) bool {
	all, ok := s.conditions()
	return func(set map[string]string) bool { return ok && all.match(set) }
}

// Satisfiable reports whether any labels could meet all the conditions.
func (s Selector) Satisfiable() bool {
	all, ok := s.conditions()
	return ok && !slices.ContainsFunc(all, func(c condition) bool {
		own := all.on(c.key)
		return !slices.ContainsFunc(own.samples(c.key), own.match)
	})
}

// Covers reports whether s matches every cluster that narrow could match.
func (s Selector) Covers(narrow Selector) bool {
	wanted, ok1 := s.conditions()
	given, ok2 := narrow.conditions()
	return ok1 && ok2 && !slices.ContainsFunc(wanted, func(c condition) bool {
		own := given.on(c.key)
		return slices.ContainsFunc(append(own, c).samples(c.key), func(set labels.Set) bool { return own.match(set) && !c.matches(set) })
	})
}

// condition is one requirement of a selector, on a single key.
type condition struct {
	text, key string
	values    []string
	matches   func(labels.Labels) bool
}

type conditions []condition

func (s Selector) conditions() (all conditions, ok bool) {
	if s.matchesAll() {
		return nil, true
	}
	for _, term := range splitConditions(string(s)) {
		c, ok := parseCondition(term)
		if !ok {
			return nil, false
		}
		all = append(all, c)
	}
	return all, true
}

// splitConditions splits at the commas outside parentheses. Kubernetes' parser would sort the conditions by key.
func splitConditions(text string) (terms []string) {
	start, inSet := 0, false
	for i, r := range text {
		switch {
		case r == '(' || r == ')':
			inSet = r == '('
		case r == ',' && !inSet:
			terms, start = append(terms, text[start:i]), i+1
		}
	}
	return append(terms, text[start:])
}

func parseCondition(term string) (condition, bool) {
	parsed, err := labels.ParseToRequirements(term)
	if err != nil || len(parsed) != 1 || strings.ContainsRune(term, 0) { // Kubernetes' parser stops at a NUL
		return parseLooseCondition(term)
	}
	r := parsed[0]
	return condition{strings.Replace(r.String(), "==", "=", 1), r.Key(), r.ValuesUnsorted(), r.Matches}, true
}

var looseCondition = regexp.MustCompile(`^ ?(!?) ?([A-Za-z0-9][\w./-]{0,316}) ?(?:(!?) ?==? ?([\w.-]{0,63}))? ?$`)

// parseLooseCondition parses a condition on a label that Slipway allows but Kubernetes does not, such as the AWS tag kubernetes.io/cluster/prod.
func parseLooseCondition(term string) (condition, bool) {
	parts := looseCondition.FindStringSubmatch(term)
	if parts == nil {
		return condition{}, false
	}
	absent, key, unequal, value := parts[1], parts[2], parts[3], parts[4]
	if !strings.Contains(term, "=") {
		return condition{absent + key, key, nil, func(l labels.Labels) bool { return l.Has(key) == (absent == "") }}, true
	}
	equal := labels.ValidatedSetSelector{key: value}
	return condition{key + unequal + "=" + value, key, []string{value}, func(l labels.Labels) bool { return equal.Matches(l) == (unequal == "") }}, absent == ""
}

func (all conditions) match(set labels.Set) bool {
	return !slices.ContainsFunc(all, func(c condition) bool { return !c.matches(set) })
}

func (all conditions) on(key string) conditions {
	return slices.DeleteFunc(slices.Clone(all), func(c condition) bool { return c.key != key })
}

// samples returns a label set for each case that the conditions can tell apart:
// the key is absent, has a value that they do not list, has each value that they list, or is one off a listed number.
func (all conditions) samples(key string) []labels.Set {
	sets := []labels.Set{{}, {key: "(other)"}}
	for _, c := range all {
		for _, value := range c.values {
			sets = append(sets, labels.Set{key: value})
			if n, err := strconv.Atoi(value); err == nil {
				sets = append(sets, labels.Set{key: strconv.Itoa(n - 1)}, labels.Set{key: strconv.Itoa(n + 1)})
			}
		}
	}
	return sets
}

// Union matches the clusters that any of its selectors matches. The zero Union matches none.
type Union []Selector

// MatchesAll reports whether the union is the whole fleet.
func (u Union) MatchesAll() bool { return slices.Contains(u, Everything) }

// Matches reports whether any of the selectors matches the labels.
func (u Union) Matches(set map[string]string) bool {
	return u.Matcher()(set)
}

// Matcher is Matches for many label sets: it parses the selectors once.
func (u Union) Matcher() func(labels map[string]string) bool {
	tests := make([]func(map[string]string) bool, len(u))
	for i, s := range u {
		tests[i] = s.Matcher()
	}
	return func(labels map[string]string) bool {
		return slices.ContainsFunc(tests, func(matches func(map[string]string) bool) bool { return matches(labels) })
	}
}
