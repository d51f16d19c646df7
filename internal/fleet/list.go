package fleet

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
