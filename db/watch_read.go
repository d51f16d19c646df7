package db

import (
	"context"
	"database/sql"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
)

// read is a query that a [Watch] has recorded.
type read struct {
	reader Reader
	query  string
	args   []any
	result *digest
}

// recordRead adds a query to the context's Watch, and returns the digest that must be given each row. It returns nil if there is no Watch.
func recordRead(ctx context.Context, r Reader, query string, args []any) *digest {
	w := watchOf(ctx)
	if w == nil {
		return nil
	}
	result := newDigest()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reads = append(w.reads, read{r, query, slices.Clone(args), result})
	return result
}

// mayBeAffectedBy goes by the text, so it errs only towards yes, as long as no query reads an SQL view.
func (r read) mayBeAffectedBy(c changes) bool {
	for table := range c.tables {
		if strings.Contains(r.query, table) || r.reader.limit != nil && strings.Contains(visibleOnly, table) {
			return true
		}
	}
	return c.anyTable
}

// differs repeats the query, without decoding its result.
func (r read) differs(ctx context.Context) bool {
	result := newDigest()
	return r.reader.eachRow(ctx, r.query, r.args, result.add) != nil || result.hash.Sum64() != r.result.hash.Sum64()
}

// digest is a hash of a query's rows.
type digest struct {
	hash    maphash.Hash
	columns []any // the digest itself, once for each
}

var digestSeed = maphash.MakeSeed()

func newDigest() *digest {
	d := new(digest)
	d.hash.SetSeed(digestSeed)
	return d
}

// add hashes the current row. A nil digest does nothing.
func (d *digest) add(rows *sql.Rows) error {
	if d == nil {
		return nil
	}
	if d.columns == nil {
		names, err := rows.Columns()
		if err != nil {
			return err
		}
		d.columns = slices.Repeat([]any{d}, len(names))
	}
	return rows.Scan(d.columns...)
}

// Scan implements [sql.Scanner].
func (d *digest) Scan(column any) error {
	switch value := column.(type) {
	case string:
		maphash.WriteComparable(&d.hash, maphash.String(digestSeed, value))
	case int64:
		maphash.WriteComparable(&d.hash, value)
	default:
		maphash.WriteComparable(&d.hash, maphash.String(digestSeed, fmt.Sprintf("%T %[1]v", value)))
	}
	return nil
}
