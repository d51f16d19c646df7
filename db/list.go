package db

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// table describes rows that can be listed. All its SQL is constant: a query's text reaches SQLite only as parameters.
type table[T any] struct {
	columns, from string
	fields        fields[T]
	name          string            // identifies it in cursors, bySelector and byMinor
	id            string            // breaks ties in every order
	text          string            // the expression that a search matches
	sorts         map[string]string // the expression for each sort name
	defaultSort   string
}

func (t table[T]) query(rest string) string {
	return "SELECT " + t.columns + " FROM " + t.from + " " + rest
}

// filter is a WHERE clause under construction.
type filter struct {
	terms []string
	args  []any
	err   error // the first error from building it; such a filter must not be run
}

// check records the first error.
func (f filter) check(errs ...error) filter {
	f.err = cmp.Or(f.err, cmp.Or(errs...))
	return f
}

func (f filter) and(term string, args ...any) filter {
	return filter{append(slices.Clip(f.terms), term), append(slices.Clip(f.args), args...), f.err}
}

// given adds a term only if its value is not empty.
func (f filter) given(term, value string) filter {
	if value == "" {
		return f
	}
	return f.and(term, value)
}

func (f filter) String() string {
	return "WHERE " + cmp.Or(strings.Join(f.terms, " AND "), "true")
}

// cursor is the position of a page's last row. Unlike an offset, it neither skips nor repeats rows when others are added or deleted.
type cursor struct {
	Order string `json:"order"` // the list and its sort
	Key   string `json:"key"`
	ID    string `json:"id"`
}

func (c cursor) String() string {
	text, _ := json.Marshal(c) // strings cannot fail
	return base64.RawURLEncoding.EncodeToString(text)
}

func parseCursor(text, order string) (cursor, error) {
	var c cursor
	decoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(decoded, &c) != nil || c.Order != order {
		return c, fleet.ErrCursor
	}
	return c, nil
}

// list reads one page of the rows that pass the filter and the query's search.
func (t table[T]) list(ctx context.Context, r Reader, q fleet.Query, where filter) (fleet.List[T], error) {
	var page fleet.List[T]
	if where = t.narrow(where, q); where.err != nil {
		return page, where.err
	}
	sort := cmp.Or(q.Sort, t.defaultSort)
	name, descending := strings.CutPrefix(sort, "-")
	key := t.sorts[name]
	if key == "" {
		return page, fault.Errorf(fault.Invalid, "cannot sort by %q: choose one of %s", display.Sanitize(name), strings.Join(slices.Sorted(maps.Keys(t.sorts)), ", "))
	}
	limit, err := q.PageSize()
	if err != nil {
		return page, err
	}
	direction, beyond := "ASC", ">"
	if descending {
		direction, beyond = "DESC", "<"
	}

	// SQLite drops unneeded joins only from a query without an aggregate. The LIMIT keeps it from merging the subquery into the count.
	count := fmt.Sprintf("SELECT count(*) FROM (SELECT 1 FROM %s %s LIMIT -1)", t.from, where)
	if page.Total, err = one(ctx, r, "count", itself[int], count, where.args...); err != nil {
		return page, err
	}
	order := t.name + " " + sort
	if q.Cursor != "" {
		after, err := parseCursor(q.Cursor, order)
		if err != nil {
			return page, err
		}
		where = where.and(fmt.Sprintf("(%s, %s) %s (?, ?)", key, t.id, beyond), after.Key, after.ID)
	}

	type row struct {
		item     T
		position cursor
	}
	rows, err := all(ctx, r, func(r *row) []any { return append(t.fields(&r.item), &r.position.Key, &r.position.ID) },
		fmt.Sprintf("SELECT %[1]s, %[2]s, %[3]s FROM %[4]s %[5]s ORDER BY %[2]s %[6]s, %[3]s %[6]s LIMIT ?", t.columns, key, t.id, t.from, where, direction),
		append(where.args, limit+1)...)
	if err != nil {
		return page, err
	}
	if len(rows) > limit {
		rows = rows[:limit]
		last := rows[limit-1].position
		last.Order = order
		page.Next = last.String()
	}
	page.Items = slices.Grow(page.Items, len(rows))
	for _, row := range rows {
		r.attachDrivers(&row.item)
		page.Items = append(page.Items, row.item)
	}
	return page, nil
}
