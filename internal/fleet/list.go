package fleet

import (
	"cmp"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// The number of rows in one page of a list.
const (
	DefaultPageSize = 50
	MaxPageSize     = 500
)

// Query picks one page of a list. Each zero field means "no restriction" or "the default".
type Query struct {
	Search    string // words that are each part of a name or another text column, in any order and letter case
	Selector  string // only rows of the clusters that match
	Minor     string // the minor that a cluster runs, or that an upgrade goes to
	State     string
	Kind      string
	ClusterID string // only rows of this cluster

	Accepting       *bool  // clusters that do, or do not, accept installations
	Calendar        string // clusters with the SupportCalendar of this ID
	ExtendedSupport string // clusters that pay for extended support: PayingNow or PayingSoon
	WaitsForRollout *bool  // upgrades that do, or do not, wait for their rollout to approve or start them

	Audit AuditFilter

	Sort   string // a column's name; "-" before it reverses the order
	Limit  int
	Cursor string // the previous page's Next
}

// PageSize returns the query's Limit, or the default.
func (q Query) PageSize() (int, error) {
	limit := cmp.Or(q.Limit, DefaultPageSize)
	if limit < 1 || limit > MaxPageSize {
		return 0, fault.Errorf(fault.Invalid, "the limit must be between 1 and %d", MaxPageSize)
	}
	return limit, nil
}

// ErrCursor refuses a query's Cursor.
var ErrCursor = fault.Errorf(fault.Invalid, "the cursor is not from this list in this order: start again from the first page")

// The values of a query's ExtendedSupport.
const (
	PayingNow  = "now"
	PayingSoon = "soon"
)

// List is one page of rows.
type List[T any] struct {
	Items []T
	Total int    // rows that match, on all pages
	Next  string // empty on the last page
}

// UnknownMinor is the minor of a cluster whose version has not been read yet.
const UnknownMinor = "unknown"

// MinorOf returns the minor of a version, as in "v1.34", or UnknownMinor.
func MinorOf(version string) string {
	v, _, err := ParseTarget(version)
	if err != nil {
		return UnknownMinor
	}
	return v.Series()
}

// ParseMinor reads a filter by minor, and returns it as MinorOf would. Empty text means no restriction.
func ParseMinor(typed string) (string, error) {
	if text := input.Keyword(typed); text == "" || text == UnknownMinor {
		return text, nil
	}
	v, anyPatch, err := ParseTarget(typed)
	if err != nil || !anyPatch {
		return "", fault.Errorf(fault.Invalid, "%q is not a minor: give one such as 1.34, with no patch, or %s", display.Sanitize(typed), UnknownMinor)
	}
	return v.Series(), nil
}

// ClusterRef names a cluster, which may be gone.
type ClusterRef struct {
	ID, Name string
	Removed  bool
}

// VersionCount is how many clusters run one version.
type VersionCount struct {
	Version  string // empty if it is not known yet
	Clusters int
}

// VersionGroup counts the clusters of one kind and version, which share their support dates.
type VersionGroup struct {
	Example  Cluster // has only the fields that support dates depend on
	Clusters int
}
