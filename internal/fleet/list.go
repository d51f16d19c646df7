package fleet

import (
	"slices"
	"strings"
)

// The number of rows in one page of a list.
const (
	DefaultPageSize = 50
	MaxPageSize     = 500
)

// Query picks one page of a list. Each zero field means "no restriction" or "the default".
type Query struct {
	Search    string // part of a name or another text column, in any letter case
	State     string
	Kind      string
	ClusterID string // rows that belong to this cluster
	Accepting *bool  // clusters that do, or do not, accept installations
	Trail     TrailFilter
	Sort      string // a column's name; "-" before it reverses the order
	Limit     int
	Cursor    string // the Next of the page before
}

// List is one page of rows.
type List[T any] struct {
	Items []T
	Total int    // rows that match, on all pages
	Next  string // empty on the last page
}

// ParseChoice reads the value of a filter in any letter case. Empty text means no restriction.
func ParseChoice[T ~string](filter, text string, choices []T) (T, error) {
	choice := T(plain(text))
	if choice == "" || slices.Contains(choices, choice) {
		return choice, nil
	}
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = string(c)
	}
	return "", Errorf(Invalid, "%q is not a %s: choose one of %s", Quote(text), filter, strings.Join(names, ", "))
}

// VersionCount is how many clusters run one version.
type VersionCount struct {
	Version  string // empty if it is not known yet
	Clusters int
}
