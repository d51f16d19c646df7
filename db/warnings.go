package db

import (
	"context"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/input"
)

var warnings = table[fleet.Warning]{
	columns: `w.warning`,
	from:    `warnings w`,
	fields:  fromJSON[fleet.Warning],
	name:    "warnings",
	id:      `w.id`,
	text:    `w.cluster_key || ' ' || w.check_name || ' ' || coalesce(w.warning ->> 'message', '')`,
	// The separator sorts before any letter, so that the rows of one group stay together.
	sorts: map[string]string{
		"check":   `w.check_name || char(1) || w.cluster_key || char(1) || w.subject`,
		"cluster": `w.cluster_key || char(1) || w.check_name || char(1) || w.subject`,
		"since":   `w.first_seen_at`,
	},
	defaultSort: "check",
}

// clusterWarnings selects the warnings of the cluster c as JSON. json_group_array is slower: it parses each warning, and builds a sorter for each cluster.
const clusterWarnings = `(SELECT coalesce('[' || group_concat(warning) || ']', 'null')
	FROM (SELECT warning FROM warnings WHERE cluster_id = c.id AND NOT cleared ORDER BY check_name, subject))`

// Warning returns one warning that has not cleared.
func (r Reader) Warning(ctx context.Context, id string) (fleet.Warning, error) {
	return one(ctx, r, "warning", warnings.fields, warnings.query(`WHERE w.id = ? AND NOT w.cleared`), id)
}

// Warnings lists warnings by check. A query's Kind is a check, and its State is active or snoozed.
func (r Reader) Warnings(ctx context.Context, q fleet.Query, now time.Time) (fleet.List[fleet.Warning], error) {
	check, err1 := input.ParseChoice("check", q.Kind, r.Drivers.Checks())
	state, err2 := input.ParseChoice("state", q.State, []string{fleet.WarningsActive, fleet.WarningsSnoozed})
	where := filter{}.check(err1, err2).and(`NOT w.cleared`).given(`w.check_name = ?`, string(check)).given(`w.cluster_id = ?`, q.ClusterID)
	if state != "" {
		where = where.and(`(w.snoozed_until > ?) = ?`, millis{&now}, state == fleet.WarningsSnoozed)
	}
	return warnings.list(ctx, r, q, where)
}

// SaveWarning stores a warning that has not cleared.
func (t Tx) SaveWarning(ctx context.Context, w fleet.Warning, why ...fleet.Event) error {
	return t.audited(ctx, why, `
		INSERT OR REPLACE INTO warnings (id, cluster_id, cluster_key, check_name, subject, first_seen_at, snoozed_until, cleared, warning)
		VALUES (?, ?, ?, ?, ?, ?, ?, false, ?)`,
		w.ID, w.ClusterID, Fold(w.ClusterName), w.Check, w.Subject, millis{&w.FirstSeenAt}, millis{&w.Snooze.Until}, asJSON(&w))
}

// SetFindings replaces a cluster's warnings with the findings of its checks.
// A cleared warning is kept while it is snoozed, so that a flapping warning stays snoozed until it gets worse.
func (t Tx) SetFindings(ctx context.Context, c fleet.Cluster, findings []fleet.Finding, now time.Time) error {
	before, err := all(ctx, t.Reader, warnings.fields, warnings.query(`WHERE w.cluster_id = ?`), c.ID)
	if err != nil {
		return err
	}
	found := make([]string, len(findings))
	for i, f := range findings {
		w := fleet.Warning{ID: fleet.NewID(), ClusterID: c.ID, ClusterName: c.Name, FirstSeenAt: now}
		for _, old := range before {
			if old.Check == f.Check && old.Subject == f.Subject {
				w = old
			}
		}
		found[i] = w.ID
		if err := t.updateWarning(ctx, w, f, now); err != nil {
			return err
		}
	}
	err = t.exec(ctx, `UPDATE warnings SET cleared = true WHERE cluster_id = ? AND NOT cleared AND id NOT IN (SELECT value FROM json_each(?))`, c.ID, asJSON(&found))
	if err != nil {
		return err
	}
	return t.exec(ctx, `DELETE FROM warnings WHERE cluster_id = ? AND cleared AND snoozed_until <= ?`, c.ID, millis{&now})
}

// updateWarning stores a warning with its latest finding, which is mostly the last one with a later time.
func (t Tx) updateWarning(ctx context.Context, w fleet.Warning, f fleet.Finding, now time.Time) error {
	movesForward := !w.SeenAt.IsZero() && !f.SeenAt.Before(w.SeenAt)
	why := w.Update(f, now)
	if movesForward && len(why) == 0 {
		moved, err := t.moveSeenAt(ctx, "warnings", w.ID, w.SeenAt, `UPDATE warnings SET warning = ?2
			WHERE id = ?1 AND NOT cleared AND json_remove(warning, '$.seenAt') = json_remove(?2, '$.seenAt')`, w.ID, asJSON(&w))
		if moved || err != nil {
			return err
		}
	}
	return t.SaveWarning(ctx, w, why...)
}
