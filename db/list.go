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

// direction is the direction of a sort, as SQL and as cmp.Compare need it.
type direction struct {
	keyword, beyond string
	sign            int
}

var ascending, descending = direction{"ASC", ">", 1}, direction{"DESC", "<", -1}

// paging picks a page of a list.
type paging struct {
	direction
	sort  string
	order string  // the list and its sort, as a cursor has them
	after *cursor // nil for the first page
	limit int

	searches bool
}

func (t table[T]) paging(q fleet.Query) (p paging, err error) {
	sort := cmp.Or(q.Sort, t.defaultSort)
	p = paging{direction: ascending, sort: sort, order: t.name + " " + sort, searches: q.Search != ""}
	if name, reversed := strings.CutPrefix(sort, "-"); reversed {
		p.direction, p.sort = descending, name
	}
	if t.sorts[p.sort] == "" {
		return p, fault.Errorf(fault.Invalid, "cannot sort by %q: choose one of %s", display.Sanitize(p.sort), strings.Join(slices.Sorted(maps.Keys(t.sorts)), ", "))
	}
	if p.limit, err = q.PageSize(); err != nil || q.Cursor == "" {
		return p, err
	}
	after, err := parseCursor(q.Cursor, p.order)
	p.after = &after
	return p, err
}

// list reads one page of the rows that pass the filter and the query's search.
func (t table[T]) list(ctx context.Context, r Reader, q fleet.Query, where filter) (fleet.List[T], error) {
	where = t.narrow(ctx, r, where, q)
	p, err := t.paging(q)
	if err = cmp.Or(where.err, err); err != nil {
		return fleet.List[T]{}, err
	}
	if q.Search+q.Selector+q.Minor != "" {
		r = r.throttled()
	}
	rows, total, err := t.rowsAndTotal(ctx, r, where, p)
	return pageOf(rows, total, p), err
}

// listed is a row with its place in a list.
type listed[T any] struct {
	item     T
	position cursor
}

// rows returns the rows of a page, and one more if there is another page.
func (t table[T]) rows(ctx context.Context, r Reader, where filter, p paging) ([]listed[T], error) {
	key := t.sorts[p.sort]
	if p.after != nil {
		where = where.and(fmt.Sprintf("(%s, %s) %s (?, ?)", key, t.id, p.beyond), p.after.Key, p.after.ID)
	}
	rows := make([]listed[T], 0, p.limit+1)
	err := each(ctx, r, func(r *listed[T]) []any { return append(t.fields(&r.item), &r.position.Key, &r.position.ID) }, func(row listed[T]) {
		rows = append(rows, row)
		r.attachDrivers(&rows[len(rows)-1].item)
	}, fmt.Sprintf("SELECT %[1]s, %[2]s, %[3]s FROM %[4]s %[5]s ORDER BY %[2]s %[6]s, %[3]s %[6]s LIMIT ?", t.columns, key, t.id, t.from, where, p.keyword),
		append(where.args, p.limit+1)...)
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// rowsAndTotal counts only if there are other pages, so a search that finds little scans once.
func (t table[T]) rowsAndTotal(ctx context.Context, r Reader, where filter, p paging) ([]listed[T], int, error) {
	rows, err := t.rows(ctx, r, where, p)
	if err != nil || p.after == nil && len(rows) <= p.limit {
		return rows, len(rows), err
	}
	// SQLite drops unneeded joins only from a query without an aggregate. The LIMIT keeps it from merging the subquery into the count.
	count := fmt.Sprintf("SELECT 1 FROM %s %s", t.from, where)
	if p.searches { // the index of the default order holds the text
		count += " ORDER BY " + t.sorts[strings.TrimPrefix(t.defaultSort, "-")]
	}
	total, err := one(ctx, r, "count", itself[int], "SELECT count(*) FROM ("+count+" LIMIT -1)", where.args...)
	return rows, total, err
}

func pageOf[T any](rows []listed[T], total int, p paging) fleet.List[T] {
	page := fleet.List[T]{Total: total}
	if len(rows) > p.limit {
		rows = rows[:p.limit]
		last := rows[p.limit-1].position
		last.Order = p.order
		page.Next = last.String()
	}
	page.Items = slices.Grow(page.Items, len(rows))
	for _, row := range rows {
		page.Items = append(page.Items, row.item)
	}
	return page
}
