package db

import (
	"context"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// auditKinds lists what can come before the dot of an action.
var auditKinds = []string{"cluster", "fleet", "rollout", "upgrade", "user", "vpc", "warning"}

// auditFilter takes a query's Kind for the part of an action before its dot.
func auditFilter(q fleet.Query) (filter, error) {
	kind, err := input.ParseChoice("kind", q.Kind, auditKinds)
	where := filter{}.and(`action != ''`).
		ofCluster(q.ClusterID).
		given(`instr(action, ? || '.') = 1`, kind).
		given(`fold(actor) = ?`, Fold(q.Audit.Actor)).
		given(`fold(cluster_name) = ?`, Fold(q.Audit.ClusterName))
	if actions := q.Audit.Actions(); len(actions) > fleet.MaxActions {
		return where, fault.Errorf(fault.Invalid, "a filter names at most %d actions", fleet.MaxActions)
	} else if len(actions) > 0 {
		where = where.and(`action IN (SELECT value FROM json_each(?))`, asJSON(&actions))
	}
	if !q.Audit.Since.IsZero() {
		where = where.and(`at >= ?`, millis{&q.Audit.Since})
	}
	if !q.Audit.Until.IsZero() {
		where = where.and(`at < ?`, millis{&q.Audit.Until})
	}
	return where, err
}

// Audit lists the audit trail, newest first.
func (r Reader) Audit(ctx context.Context, q fleet.Query) (fleet.List[fleet.Event], error) {
	where, err := auditFilter(q)
	if err != nil {
		return fleet.List[fleet.Event]{}, err
	}
	return events.list(ctx, r, q, where)
}

// AuditActions returns each action that the audit trail has, sorted.
func (r Reader) AuditActions(ctx context.Context) ([]string, error) {
	return all(ctx, r, itself[string], `SELECT DISTINCT action FROM events WHERE action != '' ORDER BY action`)
}

// ClusterRef finds a cluster, or else the name that it last had in the audit trail.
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

// LatestSteps returns the newest rows of the audit trail that are about upgrades. Unlike a list, it does not count the rest.
func (r Reader) LatestSteps(ctx context.Context, limit int) ([]fleet.Event, error) {
	return all(ctx, r, events.fields, events.query(`WHERE action GLOB 'upgrade.*' ORDER BY id DESC LIMIT ?`), limit)
}

// WalkAudit hands over all that a query matches, oldest first, and at least one batch. No read stays open while visit runs, however slow that is.
func (r Reader) WalkAudit(ctx context.Context, q fleet.Query, visit func([]fleet.Event) error) error {
	where, err := auditFilter(q)
	if err != nil {
		return err
	}
	if where, err = events.narrow(where, q); err != nil {
		return err
	}
	for last := int64(0); ; {
		rest := where.and(`id > ?`, last)
		batch, err := all(ctx, r, func(e *fleet.Event) []any { return append(events.fields(e), &last) },
			`SELECT `+events.columns+`, id FROM events `+rest.String()+` ORDER BY id LIMIT ?`, append(rest.args, fleet.MaxPageSize)...)
		if err == nil {
			err = visit(batch)
		}
		if err != nil || len(batch) < fleet.MaxPageSize {
			return err
		}
	}
}

// Prune forgets the mere progress of upgrades that ended before a time. The audit trail stays.
func (t Tx) Prune(ctx context.Context, before time.Time) error {
	return t.exec(ctx, `DELETE FROM events WHERE action = '' AND upgrade_id IN (SELECT id FROM upgrades WHERE ended_at BETWEEN 1 AND ?)`, millis{&before})
}
