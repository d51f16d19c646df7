package db

import (
	"context"
	"time"

	"slipway/internal/fleet"
)

// ClusterGroup is the clusters of one kind in one state.
type ClusterGroup struct {
	Kind        fleet.Kind
	State       fleet.ClusterState
	Clusters    int
	OldestCheck time.Time // a cluster that was never checked counts with its import time
}

// ClusterGroups counts the clusters by kind and state.
func (r Reader) ClusterGroups(ctx context.Context) ([]ClusterGroup, error) {
	return all(ctx, r, func(g *ClusterGroup) []any { return []any{&g.Kind, &g.State, &g.Clusters, millis{&g.OldestCheck}} },
		`SELECT c.kind, `+clusterState+`, count(*), min(coalesce(nullif(c.checked_at, 0), c.created_at))
		FROM clusters c LEFT JOIN upgrades u ON u.cluster_id = c.id AND u.ended_at = 0 GROUP BY 1, 2`)
}

// UpgradesByState counts the upgrades in each state.
func (r Reader) UpgradesByState(ctx context.Context) (map[fleet.UpgradeState]int, error) {
	return r.countStates(ctx, `SELECT state, count(*) FROM upgrades GROUP BY state`)
}

// RolloutsByState counts the rollouts in each state.
func (r Reader) RolloutsByState(ctx context.Context) (map[fleet.UpgradeState]int, error) {
	return r.countStates(ctx, `SELECT state, count(*) FROM rollouts GROUP BY state`)
}

func (r Reader) countStates(ctx context.Context, query string) (map[fleet.UpgradeState]int, error) {
	type row struct {
		state fleet.UpgradeState
		count int
	}
	rows, err := all(ctx, r, func(r *row) []any { return []any{&r.state, &r.count} }, query)
	counts := map[fleet.UpgradeState]int{}
	for _, row := range rows {
		counts[row.state] = row.count
	}
	return counts, err
}

// StartedUpgrades returns the upgrades that have started and not ended.
func (r Reader) StartedUpgrades(ctx context.Context) ([]fleet.Upgrade, error) {
	return all(ctx, r, upgrades.fields, upgrades.query(`WHERE ended_at = 0 AND started_at > 0`))
}

// UpgradesEndedSince returns the upgrades that started, and ended at or after a time.
func (r Reader) UpgradesEndedSince(ctx context.Context, since time.Time) ([]fleet.Upgrade, error) {
	return all(ctx, r, upgrades.fields, upgrades.query(`WHERE ended_at != 0 AND ended_at >= ? AND started_at > 0`), millis{&since})
}

// Backlog counts the undelivered notices in the outbox.
type Backlog struct {
	Pending, Failed int
	OldestPending   time.Time // zero if none is pending
}

// Backlog returns the outbox's backlog.
func (r Reader) Backlog(ctx context.Context) (Backlog, error) {
	return one(ctx, r, "delivery", func(b *Backlog) []any { return []any{&b.Pending, &b.Failed, millis{&b.OldestPending}} },
		`SELECT count(*) FILTER (WHERE state = 'pending'), count(*) FILTER (WHERE state = 'failed'),
			coalesce(min(created_at) FILTER (WHERE state = 'pending'), 0) FROM outbox`)
}
