package db

import (
	"context"
	"database/sql"
	"maps"
	"time"

	"github.com/mattn/go-sqlite3"
)

// changes is what one or more commits did, as far as a [Watch] needs to know.
type changes struct {
	tables   map[string]bool
	anyTable bool // tables is incomplete
	memory   bool // something has changed that no query shows

	// seen has the clusters and warnings of which only the time that they were last seen has moved, by ID. That does not count in tables.
	seen map[string]time.Time
}

func newChanges() changes {
	return changes{tables: map[string]bool{}, seen: map[string]time.Time{}}
}

// beyondTimes reports whether more has changed than what seen holds.
func (c changes) beyondTimes() bool { return len(c.tables) > 0 || c.anyTable || c.memory }

func (c *changes) addTables(other changes) {
	maps.Copy(c.tables, other.tables)
	c.anyTable, c.memory = c.anyTable || other.anyTable, c.memory || other.memory
}

// tracker learns from SQLite's update hook what the writer's connection changes, so no statement has to say so.
// Only the holder of that connection may use it.
type tracker struct {
	conn *sqlite3.SQLiteConn
	changes
	muted string // the table in which a time is being moved

	// rows is SQLite's total_changes at the last commit, plus one for each call of the hook since.
	rows        int64
	dataVersion int64
}

// track returns the tracker of the writer's connection, with nothing pending. database/sql replaces a connection after a cancelled transaction.
func (d *DB) track(writer *sql.Conn) (t *tracker, err error) {
	err = writer.Raw(func(raw any) error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if t = d.tracker; t == nil || t.conn != raw {
			t = &tracker{conn: raw.(*sqlite3.SQLiteConn), dataVersion: -1}
			t.conn.RegisterUpdateHook(t.hook)
			d.tracker = t
		}
		t.changes = newChanges()
		return nil
	})
	return t, err
}

func (t *tracker) hook(_ int, _, table string, _ int64) {
	if t.rows++; table != t.muted {
		t.tables[table] = true
	}
}

// counters are SQLite's own evidence of change.
type counters struct{ totalChanges, dataVersion int64 }

func readCounters(ctx context.Context, writer Reader) (counters, error) {
	return one(ctx, writer, "counter", func(c *counters) []any { return []any{&c.totalChanges, &c.dataVersion} },
		`SELECT total_changes(), data_version FROM pragma_data_version`)
}

// finish returns the changes. The hook misses other processes, a DELETE without WHERE, and tables that are virtual or WITHOUT ROWID. The counters do not.
func (t *tracker) finish(now counters) changes {
	t.anyTable = now != counters{t.rows, t.dataVersion}
	t.rows, t.dataVersion = now.totalChanges, now.dataVersion
	return t.changes
}

// NoticeOtherWriters tells the watches if another process, such as the command line, has committed. Each Update does that too.
func (d *DB) NoticeOtherWriters(ctx context.Context) error {
	conn, err := d.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tracker, err := d.track(conn)
	if err != nil {
		return err
	}
	now, err := readCounters(ctx, Reader{query: conn.QueryContext})
	if err == nil {
		d.notifyWatches(tracker.finish(now))
	}
	return err
}

// InvalidateWatches makes every [Watch] stale at the commit. It is for a change that pages show and no query does, such as a reloaded config.
func (t Tx) InvalidateWatches() { t.tracker.memory = true }

// moveSeenAt runs an UPDATE that moves forward the time at which a cluster or a warning was last seen, and reports whether it matched.
// The statement must match only if the row needs no other change, since a Watch gets the new time and does not become stale.
func (t Tx) moveSeenAt(ctx context.Context, table, id string, at time.Time, update string, args ...any) (bool, error) {
	t.tracker.muted = table
	defer func() { t.tracker.muted = "" }()
	moved, err := t.execCount(ctx, update, args...)
	if moved > 0 {
		t.tracker.seen[id] = at
	}
	return moved > 0, err
}

// execCount is exec, and returns how many rows the statement changed.
func (t Tx) execCount(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := t.tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
