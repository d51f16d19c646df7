package fleet

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/fault"
	"slipway/internal/input"
)

// ReadinessFilter narrows the rows of a Readiness, as a person typed it. Each zero field means no restriction.
type ReadinessFilter struct {
	Verdict string
	Finding string // a FindingKey
	Old     *bool
}

// ParseFindingKey reads what FindingKey.String wrote. Empty text gives the zero key.
func ParseFindingKey(typed string) (FindingKey, error) {
	outcome, rest, _ := strings.Cut(strings.TrimSpace(typed), "/")
	cause, subject, _ := strings.Cut(rest, "/")
	key := FindingKey{Outcome(input.Keyword(outcome)), Cause(input.Keyword(cause)), subject}
	if outcome+rest != "" && (!slices.Contains(Outcomes, key.Outcome) || key.Cause == "") {
		return key, fault.Errorf(fault.Invalid, "a finding is named by its outcome and its cause, and its subject if it has one, as in blocker/addon-support/cert-manager 1.12")
	}
	return key, nil
}

// Where returns the rows that pass the filter.
func (r Readiness) Where(f ReadinessFilter) (Readiness, error) {
	verdict, err := input.ParseChoice("verdict", f.Verdict, ReadinessVerdicts)
	if err != nil || f == (ReadinessFilter{}) {
		return r, err
	}
	key, err := ParseFindingKey(f.Finding)
	if err != nil {
		return r, err
	}
	all := r.Rows
	r.Rows = nil
	for _, row := range all {
		if (verdict == "" || row.Verdict == verdict) && (f.Old == nil || row.Old == *f.Old) &&
			(key.Cause == "" || slices.ContainsFunc(row.Findings, func(each Result) bool { return each.Key() == key })) {
			r.Rows = append(r.Rows, row)
		}
	}
	return r, nil
}

// position is where a row stands in a sort. As a cursor, it neither skips nor repeats rows when others change.
type position struct {
	first, second int64
	name          string
}

func (p position) compare(q position) int {
	if order := cmp.Or(cmp.Compare(p.first, q.first), cmp.Compare(p.second, q.second)); order != 0 {
		return order
	}
	return strings.Compare(p.name, q.name)
}

// ReadinessSorts lists the columns that rows can be sorted by, the default first.
var ReadinessSorts = []string{"verdict", "name", "version", "support", "checked"}

func (r *ReadinessRow) position(column string) position {
	p := position{name: r.Cluster.sortName}
	switch column {
	case "verdict":
		p.first, p.second = int64(slices.Index(ReadinessVerdicts, r.Verdict)), deadline(r.Cluster.Support)
	case "version":
		p.first = int64(r.Cluster.Minor)
	case "support":
		p.first = deadline(r.Cluster.Support)
	case "checked":
		p.first = r.At.UnixMilli()
	}
	return p
}

// Sorted returns all the rows in the order of a column. A "-" before its name reverses that.
func (r Readiness) Sorted(sort string) ([]ReadinessRow, error) {
	page, err := r.page(sort, "", len(r.Rows))
	return page.Items, err
}

// Page returns the rows that the query's Sort, Limit and Cursor pick.
func (r Readiness) Page(q Query) (List[ReadinessRow], error) {
	limit, err := q.PageSize()
	if err != nil {
		return List[ReadinessRow]{}, err
	}
	return r.page(q.Sort, q.Cursor, limit)
}

func (r Readiness) page(sort, cursor string, limit int) (List[ReadinessRow], error) {
	const cursorFormat = "%q %d %d %q"
	page := List[ReadinessRow]{Total: len(r.Rows)}
	sort = cmp.Or(input.Keyword(sort), ReadinessSorts[0])
	column, descending := strings.CutPrefix(sort, "-")
	if !slices.Contains(ReadinessSorts, column) {
		return page, fault.Errorf(fault.Invalid, "cannot sort by that: choose one of %s", strings.Join(ReadinessSorts, ", "))
	}
	direction := 1
	if descending {
		direction = -1
	}
	var after position
	if cursor != "" {
		var sorted string
		text, _ := base64.RawURLEncoding.DecodeString(cursor) // what is left of a bad one does not scan
		if _, err := fmt.Sscanf(string(text), cursorFormat, &sorted, &after.first, &after.second, &after.name); err != nil || sorted != sort {
			return page, ErrCursor
		}
	}

	type placed struct {
		position
		row *ReadinessRow
	}
	var best []placed
	trim := func() {
		slices.SortFunc(best, func(a, b placed) int { return direction * a.compare(b.position) })
		best = best[:min(len(best), limit+1)]
	}
	// Only the rows that can still make the page are kept, since sorting a whole fleet would take longer than rendering a page.
	trimmed := false
	for i := range r.Rows {
		p := r.Rows[i].position(column)
		if cursor != "" && direction*p.compare(after) <= 0 || trimmed && direction*p.compare(best[limit].position) > 0 {
			continue
		}
		if best = append(best, placed{p, &r.Rows[i]}); len(best) > 2*limit+1 {
			trim()
			trimmed = true
		}
	}
	if trim(); len(best) > limit {
		best = best[:limit]
		last := best[limit-1]
		page.Next = base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, cursorFormat, sort, last.first, last.second, last.name))
	}
	for _, each := range best {
		page.Items = append(page.Items, *each.row)
	}
	return page, nil
}
