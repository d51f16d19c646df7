package db

import (
	"context"

	"slipway/internal/fleet"
)

var events = table[fleet.Event]{
	columns: `at, actor, action, message, cluster_id, cluster_name, upgrade_id, rollout_id`,
	from:    `events`,
	fields: func(e *fleet.Event) []any {
		return []any{millis{&e.At}, &e.Actor, &e.Action, &e.Message, &e.ClusterID, &e.ClusterName, &e.UpgradeID, &e.RolloutID}
	},
	name: "events",
	id:   `id`,
	text: `concat_ws(' ', actor, action, cluster_name, message)`,
	// Sorting by ID keeps the true order even if the clock was changed.
	sorts:       map[string]string{"time": `id`, "actor": `actor COLLATE NOCASE`, "action": `action`, "cluster": `cluster_name COLLATE NOCASE`},
	defaultSort: "-time",
}

// Record appends events to the audit trail, to an upgrade's timeline, or to both, and queues their notices in the outbox.
func (t Tx) Record(ctx context.Context, happened ...fleet.Event) error {
	for _, e := range happened {
		if err := t.exec(ctx, `INSERT INTO events (`+events.columns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`, events.fields(&e)...); err != nil {
			return err
		}
		if err := t.queueNotices(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// audited runs a statement, and records the events that explain it.
func (t Tx) audited(ctx context.Context, why []fleet.Event, query string, args ...any) error {
	if err := t.exec(ctx, query, args...); err != nil {
		return err
	}
	return t.Record(ctx, why...)
}

// Timeline lists what happened in one upgrade, newest first.
func (r Reader) Timeline(ctx context.Context, upgradeID string, q fleet.Query) (fleet.List[fleet.Event], error) {
	return events.list(ctx, r, q, filter{}.and(`upgrade_id = ?`, upgradeID))
}

// Decisions returns every action that people took on an upgrade after its request, oldest first.
func (r Reader) Decisions(ctx context.Context, upgradeID string) ([]fleet.Event, error) {
	return all(ctx, r, events.fields, events.query(`WHERE upgrade_id = ? AND actor != ? AND action != 'upgrade.request' ORDER BY id`), upgradeID, fleet.System)
}

// LastPause returns the ID of the event that last paused an upgrade, or zero.
func (r Reader) LastPause(ctx context.Context, upgradeID string) (int64, error) {
	return r.lastEvent(ctx, `upgrade_id = ? AND action = 'upgrade.pause'`, upgradeID)
}

// LastRolloutPause returns the ID of the event that last paused or halted a rollout, or zero.
func (r Reader) LastRolloutPause(ctx context.Context, rolloutID string) (int64, error) {
	return r.lastEvent(ctx, `rollout_id = ? AND action IN ('rollout.pause', 'rollout.halt')`, rolloutID)
}

func (r Reader) lastEvent(ctx context.Context, where, id string) (int64, error) {
	return one(ctx, r, "event", itself[int64], `SELECT coalesce(max(id), 0) FROM events WHERE `+where, id)
}
