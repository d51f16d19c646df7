package db

import (
	"context"

	"slipway/internal/fleet"
	"slipway/internal/input"
)

// The column terms holds Upgrade.Scheduling.
var upgrades = table[fleet.Upgrade]{
	columns: `id, cluster_id, cluster_name, requester_id, requester_name, state, status,
		created_at, started_at, ended_at, observed_at, unobserved_since, plan, approvals, progress, preflight, rollout_id, terms, kind, checks`,
	from: `upgrades`,
	fields: func(u *fleet.Upgrade) []any {
		return []any{
			&u.ID, &u.ClusterID, &u.ClusterName, &u.Requester.ID, &u.Requester.Name, &u.State, &u.Status,
			millis{&u.CreatedAt}, millis{&u.StartedAt}, millis{&u.EndedAt}, millis{&u.ObservedAt}, millis{&u.UnobservedSince},
			asJSON(&u.Plan), asJSON(&u.Approvals), asJSON(&u.Progress), asJSON(&u.Preflight), &u.RolloutID, asJSON(&u.Scheduling), &u.Kind, asJSON(&u.Checks),
		}
	},
	name: "upgrades",
	id:   `id`,
	text: `cluster_name || ' ' || requester_name || ' ' || coalesce(plan ->> 'from', '') || ' ' || coalesce(plan ->> 'to', '') || ' ' ||
		coalesce(plan -> 'imageChanges' ->> '$[0].to.image', '')`,
	sorts: map[string]string{
		"requested": `created_at`, "cluster": `cluster_name COLLATE NOCASE`, "state": `state`, "requester": `requester_name COLLATE NOCASE`,
	},
	defaultSort: "-requested",
}

// Upgrade returns one upgrade.
func (r Reader) Upgrade(ctx context.Context, id string) (fleet.Upgrade, error) {
	return one(ctx, r, "upgrade", upgrades.fields, upgrades.query(`WHERE id = ?`), id)
}

// Upgrades lists upgrades, newest first.
func (r Reader) Upgrades(ctx context.Context, q fleet.Query) (fleet.List[fleet.Upgrade], error) {
	state, err := input.ParseChoice("state", q.State, fleet.UpgradeStates)
	where := filter{err: err}.given(`state = ?`, string(state)).ofCluster(q.ClusterID)
	if q.WaitsForRollout != nil {
		where = where.and(waitsForRollout+` = ?`, *q.WaitsForRollout)
	}
	if q.Sort != "" || q.WaitsForRollout != nil { // either may read years of upgrades
		r = r.throttled()
	}
	return upgrades.list(ctx, r, q, where)
}

// waitsForRollout is true for an upgrade that only waits for its rollout to be approved, or to start it.
const waitsForRollout = `(rollout_id != '' AND started_at = 0 AND (state = 'scheduled' OR state = 'awaiting-approval' AND terms ->> 'covered' IS NOT NULL))`

// ActiveUpgrades returns every upgrade that has not ended, oldest first, except those that wait for their rollout to start them.
func (r Reader) ActiveUpgrades(ctx context.Context) ([]fleet.Upgrade, error) {
	return all(ctx, r, upgrades.fields, upgrades.query(`WHERE id IN (SELECT id FROM main.upgrades INDEXED BY upgrades_unfinished WHERE ended_at = 0)
		AND NOT `+waitsForRollout+` ORDER BY created_at, id`))
}

// UpgradesFollowingPulls returns the IDs of the upgrades, ended or not, that have a pull request to read or to close.
func (r Reader) UpgradesFollowingPulls(ctx context.Context) ([]string, error) {
	return all(ctx, r, itself[string], `SELECT id FROM upgrades WHERE follows_pulls`)
}

// UnfinishedUpgradeIDs returns a cluster's active upgrade, and those that are queued in rollouts.
func (r Reader) UnfinishedUpgradeIDs(ctx context.Context, clusterID string) ([]string, error) {
	return all(ctx, r, itself[string], `SELECT id FROM upgrades WHERE cluster_id = ? AND ended_at = 0`, clusterID)
}

// LastStarted returns the upgrade of a cluster that started last.
func (r Reader) LastStarted(ctx context.Context, clusterID string) (fleet.Upgrade, error) {
	return one(ctx, r, "upgrade", upgrades.fields, upgrades.query(`WHERE cluster_id = ? AND started_at > 0 ORDER BY started_at DESC LIMIT 1`), clusterID)
}

// RevertOf returns the latest upgrade that was drafted to undo u.
func (r Reader) RevertOf(ctx context.Context, u fleet.Upgrade) (fleet.Upgrade, error) {
	return one(ctx, r, "revert", upgrades.fields, upgrades.query(`WHERE cluster_id = ? AND created_at >= ? AND plan ->> 'reverts' = ? ORDER BY created_at DESC LIMIT 1`),
		u.ClusterID, millis{&u.CreatedAt}, u.ID)
}

// AddUpgrade stores a new upgrade with its events.
func (t Tx) AddUpgrade(ctx context.Context, u *fleet.Upgrade) error {
	err := t.audited(ctx, u.Events, `INSERT INTO upgrades (`+upgrades.columns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, upgrades.fields(u)...)
	return ifTaken(err, "%s already has an active upgrade", u.ClusterName)
}

// ChangeUpgrade loads an upgrade, applies change, and stores the result with its new events.
func (t Tx) ChangeUpgrade(ctx context.Context, id string, change func(*fleet.Upgrade) error) (fleet.Upgrade, error) {
	u, err := t.Upgrade(ctx, id)
	if err != nil {
		return u, err
	}
	if err := change(&u); err != nil {
		return u, err
	}
	return u, t.audited(ctx, u.Events, `
		UPDATE upgrades SET state = ?, status = ?, started_at = ?, ended_at = ?, observed_at = ?, unobserved_since = ?, approvals = ?, progress = ?, preflight = ?,
			terms = ?, checks = ?, follows_pulls = ?
		WHERE id = ?`,
		u.State, u.Status, millis{&u.StartedAt}, millis{&u.EndedAt}, millis{&u.ObservedAt}, millis{&u.UnobservedSince},
		asJSON(&u.Approvals), asJSON(&u.Progress), asJSON(&u.Preflight), asJSON(&u.Scheduling), asJSON(&u.Checks), len(u.FollowedPulls()) > 0, id)
}
