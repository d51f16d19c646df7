package wiring

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/jobs"
)

// Searches find the same rows without the index, so nothing else would show that its job does not run.
func TestAStartIndexesALongAuditTrail(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	path := filepath.Join(t.TempDir(), "db")
	database := testkit.Must(db.Open(ctx, path))
	file := testkit.Must(sql.Open("sqlite3", path))
	defer file.Close()
	testkit.Must(file.ExecContext(ctx, `WITH RECURSIVE rows (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rows LIMIT ?)
		INSERT INTO events (at, actor, action, message, cluster_id, cluster_name, upgrade_id) SELECT n, 'ada', 'user.add', '', '', '', '' FROM rows`, db.AuditSegmentSize))

	s, stopped := Wire(jobs.Env{DB: database, Log: slog.New(slog.DiscardHandler), Now: time.Now, Rules: func() fleet.Rules { return fleet.Rules{} }}, Options{}), make(chan error)
	go func() { stopped <- Run(ctx, s) }()
	defer func() {
		stop()
		testkit.Check(<-stopped)
		testkit.Check(database.Close())
	}()
	testkit.Check(database.Await(ctx, func() (indexed bool, err error) {
		err = file.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM audit_segments)`).Scan(&indexed)
		return indexed, err
	}))
}
