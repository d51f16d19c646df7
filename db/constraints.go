package db

import (
	"context"

	"slipway/internal/fleet"
)

// GlobalPause returns the pause of all upgrades, which is zero if there is none.
func (r Reader) GlobalPause(ctx context.Context) (fleet.GlobalPause, error) {
	return one(ctx, r, "switch", func(s *fleet.GlobalPause) []any { return []any{&s.By, &s.Reason, millis{&s.At}} },
		`SELECT coalesce(max(actor), ''), coalesce(max(reason), ''), coalesce(max(at), 0) FROM stop`)
}

// SetGlobalPause pauses all upgrades, or resumes them if s is zero.
func (t Tx) SetGlobalPause(ctx context.Context, s fleet.GlobalPause, why fleet.Event) error {
	if !s.On() {
		return t.audited(ctx, []fleet.Event{why}, `DELETE FROM stop`)
	}
	return t.audited(ctx, []fleet.Event{why}, `INSERT OR REPLACE INTO stop (id, actor, reason, at) VALUES (1, ?, ?, ?)`, s.By, s.Reason, millis{&s.At})
}

// Labels returns a cluster's labels, or none if it is gone.
func (r Reader) Labels(ctx context.Context, clusterID string) (map[string]string, error) {
	return one(ctx, r, "cluster", fromJSON[map[string]string],
		`SELECT coalesce(max(labels), '{}') FROM clusters WHERE id = ?`, clusterID)
}

// OtherStartedUpgrades counts the started, unfinished upgrades of other clusters. If one of those clusters manages this one or is managed by it,
// related is its name. Clusters are compared by identity, because two entries of one cluster may not be merged yet.
func (r Reader) OtherStartedUpgrades(ctx context.Context, clusterID string) (count int, related string, err error) {
	count, err = one(ctx, r, "count", func(n *int) []any { return []any{n, &related} }, `
		WITH own AS (
			SELECT nullif(c.report ->> 'identity', '') AS identity, m.report ->> 'identity' AS manager
			FROM clusters c LEFT JOIN clusters m ON m.id = c.management_id WHERE c.id = ?1)
		SELECT count(*), coalesce(min(c.name) FILTER (
			WHERE c.report ->> 'identity' = (SELECT manager FROM own) OR m.report ->> 'identity' = (SELECT identity FROM own)), '')
		FROM upgrades u INDEXED BY upgrades_under_way
			LEFT JOIN clusters c ON c.id = u.cluster_id
			LEFT JOIN clusters m ON m.id = c.management_id
		WHERE u.ended_at = 0 AND u.started_at > 0 AND u.cluster_id != ?1`, clusterID)
	return count, related, err
}

// Occupant says what keeps a rollout from starting on a cluster, as a clause, or returns "": another upgrade, or the soak of another rollout.
// A soak counts only while its clock runs, or two rollouts could wait for each other. A revert waits for no soak.
func (r Reader) Occupant(ctx context.Context, clusterID, rolloutID string, revert bool) (string, error) {
	return one(ctx, r, "cluster", itself[string], `SELECT coalesce(
		(SELECT 'another upgrade of the cluster is active, ' || id FROM upgrades WHERE cluster_id = ?1 AND ended_at = 0 AND (rollout_id = '' OR started_at > 0) AND rollout_id != ?2),
		(SELECT 'the cluster soaks in another rollout, ' || r.id FROM members m JOIN rollouts r ON r.id = m.rollout_id
			WHERE m.cluster_id = ?1 AND m.reserved AND r.id != ?2 AND r.state = 'running' AND NOT ?3
				AND r.waves -> (m.member ->> 'wave') ->> 'soakFrom' IS NOT NULL AND r.waves -> (m.member ->> 'wave') ->> 'endedAt' IS NULL),
		'')`, clusterID, rolloutID, revert)
}

// ScheduledUpgrades returns the scheduled upgrades, oldest first, except those that their rollout has yet to start.
func (r Reader) ScheduledUpgrades(ctx context.Context) ([]fleet.Upgrade, error) {
	return all(ctx, r, upgrades.fields, upgrades.query(`WHERE state = 'scheduled' AND (rollout_id = '' OR started_at > 0) ORDER BY created_at, id`))
}
