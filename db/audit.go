package db

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// auditKinds lists the prefixes of audit actions, as "user" in user.add.
var auditKinds = []string{"cluster", "config", "fleet", "rollout", "upgrade", "user", "vpc", "warning"}

// auditFilter returns the filter of an audit query. The query's Kind is the prefix of an action.
func auditFilter(q fleet.Query) filter {
	kind, err := input.ParseChoice("kind", q.Kind, auditKinds)
	where := filter{err: err}.and(`action != ''`).
		ofCluster(q.ClusterID).
		given(`instr(action, ? || '.') = 1`, kind).
		given(`fold(actor) = ?`, Fold(q.Audit.Actor)).
		given(`fold(cluster_name) = ?`, Fold(q.Audit.ClusterName))
	if actions := q.Audit.Actions(); len(actions) > fleet.MaxActions {
		return filter{err: fault.Errorf(fault.Invalid, "a filter names at most %d actions", fleet.MaxActions)}
	} else if len(actions) > 0 {
		where = where.and(`action IN (SELECT value FROM json_each(?))`, asJSON(&actions))
	}
	if !q.Audit.Since.IsZero() {
		where = where.and(`at >= ?`, millis{&q.Audit.Since})
	}
	if !q.Audit.Until.IsZero() {
		where = where.and(`at < ?`, millis{&q.Audit.Until})
	}
	return where
}

// Audit lists the audit trail, newest first.
func (r Reader) Audit(ctx context.Context, q fleet.Query) (none fleet.List[fleet.Event], err error) {
	where := events.narrow(ctx, r, auditFilter(q), q)
	p, err := events.paging(q)
	if err = cmp.Or(where.err, err); err != nil {
		return none, err
	}
	if q.Search+q.Selector+q.Sort != "" || q.Audit != (fleet.AuditFilter{}) {
		r = r.throttled()
	}
	indexed, err := r.searchAudit(ctx, q)
	if err != nil {
		return none, err
	}
	rows, total, err := events.rowsAndTotal(ctx, r, where.and(`id > ?`, indexed.last), p)
	if err != nil || indexed.ids.None() {
		return pageOf(rows, total, p), err
	}

	// The page is among the first rows that were scanned and the first that are indexed.
	first, err := indexed.first(ctx, p)
	if err != nil {
		return none, err
	}
	scanned := display.Strings(rows, func(row listed[fleet.Event]) string { return row.position.ID })
	rows, err = events.rows(ctx, r, filter{}.and(`id IN (SELECT value FROM json_each(?) UNION ALL SELECT value FROM json_each(?))`, asJSON(&first), asJSON(&scanned)), p)
	return pageOf(rows, total+int(indexed.ids.Count()), p), err
}

// AuditActions returns the distinct actions in the audit trail, sorted.
func (r Reader) AuditActions(ctx context.Context) ([]string, error) {
	// The scan comes first, since a segment may be added in between.
	actions, err := idSet(ctx, r, `SELECT DISTINCT action FROM events WHERE action != '' AND id > `+lastIndexed)
	if err == nil {
		err = r.addIndexedActions(ctx, actions)
	}
	return slices.Sorted(maps.Keys(actions)), err
}

// ClusterRef returns a cluster's ID and name. For a removed cluster, the name comes from the audit trail.
func (r Reader) ClusterRef(ctx context.Context, id string) (fleet.ClusterRef, error) {
	id, err := r.CurrentID(ctx, id)
	if err != nil {
		return fleet.ClusterRef{}, err
	}
	return one(ctx, r, "cluster", func(c *fleet.ClusterRef) []any { return []any{&c.ID, &c.Name, &c.Removed} }, `
		SELECT id, name, false AS removed FROM clusters WHERE id = ? UNION ALL
		SELECT * FROM (SELECT cluster_id, cluster_name, true FROM events WHERE cluster_id = ? AND cluster_name != '' ORDER BY id DESC LIMIT 1)
		ORDER BY removed LIMIT 1`, id, id)
}

// LatestUpgradeEvents returns the newest audit rows about upgrades.
func (r Reader) LatestUpgradeEvents(ctx context.Context, limit int) ([]fleet.Event, error) {
	latest, err := all(ctx, r, events.fields, events.query(`WHERE action GLOB 'upgrade.*' AND id > `+lastIndexed+` ORDER BY id DESC LIMIT ?`), limit)
	if err != nil || len(latest) == limit {
		return latest, err
	}
	// A limited role's last upgrade may be years back.
	page, err := r.Audit(ctx, fleet.Query{Kind: "upgrade", Limit: limit})
	return page.Items, err
}

// WalkAudit passes every matching row to handle, oldest first, in at least one batch.
// No query stays open while handle runs, so handle may be slow.
func (r Reader) WalkAudit(ctx context.Context, q fleet.Query, handle func([]fleet.Event) error) error {
	where := events.narrow(ctx, r, auditFilter(q), q)
	if where.err != nil {
		return where.err
	}
	r = r.throttled()
	indexed, err := r.searchAudit(ctx, q)
	if err != nil {
		return err
	}
	for from, ids := indexed.ids.NextSetMany(0, make([]uint, fleet.MaxPageSize)); len(ids) > 0; from, ids = indexed.ids.NextSetMany(from+1, ids) {
		batch, err := all(ctx, r, events.fields, events.query(`WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id`), asJSON(&ids))
		if err == nil {
			err = handle(batch)
		}
		if err != nil {
			return err
		}
	}
	for last := indexed.last; ; {
		rest := where.and(`id > ?`, last)
		batch, err := all(ctx, r, func(e *fleet.Event) []any { return append(events.fields(e), &last) },
			`SELECT `+events.columns+`, id FROM events `+rest.String()+` ORDER BY id LIMIT ?`, append(rest.args, fleet.MaxPageSize)...)
		if err == nil {
			err = handle(batch)
		}
		if err != nil || len(batch) < fleet.MaxPageSize {
			return err
		}
	}
}

// Prune deletes the progress lines of upgrades that ended before a time. Their audit rows stay.
func (t Tx) Prune(ctx context.Context, before time.Time) error {
	return t.exec(ctx, `DELETE FROM events WHERE action = '' AND upgrade_id IN (
		SELECT id FROM upgrades WHERE id IN (SELECT upgrade_id FROM events WHERE action = '') AND +ended_at BETWEEN 1 AND ?)`, millis{&before})
}
