package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/mattn/go-sqlite3"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// fields returns where each selected column of a row goes.
type fields[T any] func(*T) []any

func all[T any](ctx context.Context, r Reader, into fields[T], query string, args ...any) ([]T, error) {
	rows, err := r.q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var items []T
	for rows.Next() {
		var item T
		if err := rows.Scan(into(&item)...); err != nil {
			return nil, err
		}
		r.attachDrivers(&item)
		items = append(items, item)
	}
	return items, rows.Err()
}

// one reads a single row. The noun names it if there is none.
func one[T any](ctx context.Context, r Reader, noun string, into fields[T], query string, args ...any) (T, error) {
	var item T
	err := r.q.QueryRowContext(ctx, query, args...).Scan(into(&item)...)
	if errors.Is(err, sql.ErrNoRows) {
		return item, fault.Errorf(fault.NotFound, "there is no such %s", noun)
	}
	r.attachDrivers(&item)
	return item, err
}

// attachDrivers lets a cluster or an upgrade that was just read be described by its driver.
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

// itself suits a query of one column.
func itself[T any](v *T) []any { return []any{v} }

func (t Tx) exec(ctx context.Context, query string, args ...any) error {
	_, err := t.tx.ExecContext(ctx, query, args...)
	return err
}

// ifTaken turns the breach of a unique index into a conflict.
func ifTaken(err error, format string, args ...any) error {
	if e, ok := errors.AsType[sqlite3.Error](err); ok && e.ExtendedCode == sqlite3.ErrConstraintUnique {
		return fault.Errorf(fault.Conflict, format, args...)
	}
	return err
}

// millis is a time as a column.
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

// document is a value as a column of JSON.
type document[T any] struct{ value *T }

func asJSON[T any](value *T) document[T] { return document[T]{value} }

func (d document[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(d.value)
	return string(text), err
}

func (d document[T]) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return fmt.Errorf("a JSON column holds a %T", column)
	}
	return json.Unmarshal([]byte(text), d.value)
}
