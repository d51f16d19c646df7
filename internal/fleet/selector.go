package fleet

import (
	"slices"
	"strings"
)

// Selector picks clusters by their labels. It has the form that ParseSelector gives it, and the empty one picks all.
type Selector string

// Everything is how a person says "every cluster" where an empty field would be a slip.
const Everything Selector = "*"

// term is one condition of a selector: on a label's value, or else on its presence.
type term struct {
	key, value        string
	compares, negated bool
}

func parseTerm(text string) term {
	key, value, compares := strings.Cut(text, "=")
	t := term{value: strings.TrimSpace(strings.TrimPrefix(value, "=")), compares: compares}
	if key = strings.TrimSpace(key); compares {
		key, t.negated = strings.CutSuffix(key, "!")
	} else {
		key, t.negated = strings.CutPrefix(key, "!")
	}
	t.key = strings.TrimSpace(key)
	return t
}

func (t term) String() string {
	not := map[bool]string{true: "!"}[t.negated]
	if t.compares {
		return t.key + not + "=" + t.value
	}
	return not + t.key
}

// ParseSelector reads conditions as kubectl takes them, such as "env=prod,region!=us,!canary".
func ParseSelector(typed string) (Selector, error) {
	text := strings.TrimSpace(typed)
	if text == "" || Selector(text) == Everything {
		return Selector(text), nil
	}
	terms := strings.SplitN(text, ",", maxLabels+1)
	if len(terms) > maxLabels {
		return "", Errorf(Invalid, "a selector has at most %d conditions", maxLabels)
	}
	for i, each := range terms {
		t := parseTerm(each)
		if !labelKey.MatchString(t.key) || !labelValue.MatchString(t.value) {
			return "", Errorf(Invalid, "the selector %q cannot be read at %q: use key=value, key!=value, key or !key, with commas between, or * for all", Quote(typed), Quote(each))
		}
		terms[i] = t.String()
	}
	return Selector(strings.Join(terms, ",")), nil
}

// Matches reports whether the labels meet every condition. As in Kubernetes, letter case counts.
func (s Selector) Matches(labels map[string]string) bool {
	return s == "" || s == Everything || !slices.ContainsFunc(strings.Split(string(s), ","), func(text string) bool {
		t := parseTerm(text)
		value, has := labels[t.key]
		return (has && (!t.compares || value == t.value)) == t.negated
	})
}
