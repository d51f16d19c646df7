package db

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	fastjson "github.com/go-json-experiment/json/v1"
	"github.com/mattn/go-sqlite3"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// fields returns the scan destination of each selected column.
type fields[T any] func(*T) []any

// each visits the rows of a query as they are read. It holds a connection meanwhile, so visit must not query or wait.
func each[T any](ctx context.Context, r Reader, into fields[T], visit func(T), query string, args ...any) error {
	recorded := recordRead(ctx, r, query, args)
	return r.eachRow(ctx, query, args, func(rows *sql.Rows) error {
		var item T
		if err := cmp.Or(recorded.add(rows), rows.Scan(into(&item)...)); err != nil {
			return err
		}
		r.attachDrivers(&item)
		visit(item)
		return nil
	})
}

// eachRow is hidden from a [Watch], so only each and the Watch itself may call it.
func (r Reader) eachRow(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	if r.isThrottled {
		r.isThrottled = false
		return r.Throttle(ctx, func() error { return r.eachRow(ctx, query, args, scan) })
	}
	rows, err := r.query(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func all[T any](ctx context.Context, r Reader, into fields[T], query string, args ...any) (items []T, err error) {
	if err := each(ctx, r, into, func(item T) { items = append(items, item) }, query, args...); err != nil {
		return nil, err
	}
	return items, nil
}

// one returns the first row of a query, or a NotFound error that names the noun.
func one[T any](ctx context.Context, r Reader, noun string, into fields[T], query string, args ...any) (item T, err error) {
	items, err := all(ctx, r, into, query, args...)
	if err != nil || len(items) == 0 {
		return item, cmp.Or(err, fault.Errorf(fault.NotFound, "there is no such %s", noun))
	}
	return items[0], nil
}

// idSet returns the values of a query of one column. It is never nil.
func idSet(ctx context.Context, r Reader, query string, args ...any) (map[string]bool, error) {
	ids, err := all(ctx, r, itself[string], query, args...)
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set, err
}

// attachDrivers gives a cluster or an upgrade that was just read access to its driver's description.
func (r Reader) attachDrivers(item any) {
	switch item := item.(type) {
	case *fleet.Cluster:
		item.Drivers = r.Drivers
	case *fleet.VersionGroup:
		item.Example.Drivers = r.Drivers
	case *fleet.Upgrade:
		item.Drivers = r.Drivers
	}
}

// itself scans a query of one column.
func itself[T any](v *T) []any { return []any{v} }

// fromJSON scans a query of one JSON column.
func fromJSON[T any](v *T) []any { return []any{asJSON(v)} }

func (t Tx) exec(ctx context.Context, query string, args ...any) error {
	_, err := t.tx.ExecContext(ctx, query, args...)
	return err
}

// ifTaken turns a unique constraint violation into a Conflict error.
func ifTaken(err error, format string, args ...any) error {
	if e, ok := errors.AsType[sqlite3.Error](err); ok && e.ExtendedCode == sqlite3.ErrConstraintUnique {
		return fault.Errorf(fault.Conflict, format, args...)
	}
	return err
}

// millis stores a time as Unix milliseconds, and the zero time as 0.
type millis struct{ at *time.Time }

func (m millis) Value() (driver.Value, error) {
	if m.at.IsZero() {
		return int64(0), nil
	}
	return m.at.UnixMilli(), nil
}

func (m millis) Scan(column any) error {
	n, ok := column.(int64)
	if !ok {
		return fmt.Errorf("a time column holds a %T", column)
	}
	if n != 0 {
		*m.at = time.UnixMilli(n).UTC()
	}
	return nil
}

// jsonColumn stores a value as JSON text.
type jsonColumn[T any] struct{ value *T }

func asJSON[T any](value *T) jsonColumn[T] { return jsonColumn[T]{value} }

func (d jsonColumn[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(d.value)
	return string(text), err
}

func (d jsonColumn[T]) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return fmt.Errorf("a JSON column holds a %T", column)
	}
	// This is encoding/json as Go's own authors have rewritten it. It means the same, and halves the largest cost of a list.
	return fastjson.Unmarshal([]byte(text), d.value)
}
