package db

import (
	"context"

	"slipway/internal/fleet"
)

// Duplicates returns the other entries that report the same identity as c, the oldest first.
func (r Reader) Duplicates(ctx context.Context, c fleet.Cluster) ([]fleet.Cluster, error) {
	return all(ctx, r, clusters.fields, clusters.query(`WHERE c.report ->> 'identity' = ?1 AND ?1 != '' AND c.id != ?2 ORDER BY c.created_at, c.id`), c.Report.Identity, c.ID)
}

// DiscoveredIn returns every cluster whose Cluster object, or a copy of it, was found in a management cluster.
func (r Reader) DiscoveredIn(ctx context.Context, managementID string) ([]fleet.Cluster, error) {
	return all(ctx, r, clusters.fields, clusters.query(`WHERE c.id IN (
		SELECT id FROM clusters WHERE management_id = ?1
		UNION SELECT x.id FROM main.clusters x INDEXED BY clusters_with_copies, json_each(discovery, '$.copies')
			WHERE discovery ->> 'copies' IS NOT NULL AND value ->> 'managementId' = ?1)`), managementID)
}

// DiscoveredAs is DiscoveredIn for the Cluster objects with these UIDs.
func (r Reader) DiscoveredAs(ctx context.Context, managementID string, uids []string) ([]fleet.Cluster, error) {
	return all(ctx, r, clusters.fields, clusters.query(`WHERE c.id IN (
		SELECT id FROM main.clusters WHERE management_id = ?1 AND source ->> 'uid' IN (SELECT value FROM json_each(?2)) AND missing_since = 0
		UNION SELECT x.id FROM main.clusters x INDEXED BY clusters_with_copies, json_each(discovery, '$.copies') copy
			WHERE discovery ->> 'copies' IS NOT NULL AND copy.value ->> 'managementId' = ?1 AND copy.value ->> '$.source.uid' IN (SELECT value FROM json_each(?2)))`), managementID, asJSON(&uids))
}

// HasUnidentified reports whether a discovered Cluster object of this name has not reported its identity yet.
func (r Reader) HasUnidentified(ctx context.Context, name string) (bool, error) {
	return one(ctx, r, "cluster", itself[bool],
		`SELECT EXISTS (SELECT 1 FROM clusters WHERE report ->> 'identity' = '' AND missing_since = 0 AND source ->> 'name' = ?)`, name)
}

// formerIDs is a subquery for a cluster's ID and the IDs of the entries merged into it. It takes the ID twice.
const formerIDs = `(SELECT ? AS id UNION ALL SELECT id FROM former_clusters WHERE merged_into = ?)`

// ofCluster narrows to the history of one cluster, if an ID is given.
func (f filter) ofCluster(id string) filter {
	if id == "" {
		return f
	}
	return f.and(`cluster_id IN `+formerIDs, id, id)
}

// HasHistory reports whether a cluster was ever in an upgrade or a rollout, or a person has done anything to it.
func (r Reader) HasHistory(ctx context.Context, id string) (bool, error) {
	return one(ctx, r, "cluster", itself[bool], `SELECT EXISTS (SELECT 1 FROM `+formerIDs+` AS ids WHERE
		EXISTS (SELECT 1 FROM events WHERE cluster_id = ids.id AND (actor != ? OR upgrade_id != '')) OR EXISTS (SELECT 1 FROM members WHERE cluster_id = ids.id))`,
		id, id, fleet.System)
}

// CurrentID returns the ID of the entry that a cluster was merged into, or else its own.
func (r Reader) CurrentID(ctx context.Context, id string) (string, error) {
	return one(ctx, r, "cluster", itself[string], `SELECT coalesce(nullif(max(merged_into), ''), ?) FROM former_clusters WHERE id = ?`, id, id)
}

// MergeCluster deletes an entry, and gives its history and snoozes to another. The entry must hold no VPC and manage no cluster.
func (t Tx) MergeCluster(ctx context.Context, id string, into fleet.Cluster, why fleet.Event) error {
	snoozed, err := all(ctx, t.Reader, warnings.fields, warnings.query(`WHERE w.cluster_id = ? AND w.snoozed_until > ? AND NOT EXISTS (
		SELECT 1 FROM warnings WHERE cluster_id = ? AND check_name = w.check_name AND subject = w.subject AND snoozed_until >= w.snoozed_until)`),
		id, millis{&why.At}, into.ID)
	for i := 0; err == nil && i < len(snoozed); i++ {
		snoozed[i].ClusterID, snoozed[i].ClusterName = into.ID, into.Name
		err = t.SaveWarning(ctx, snoozed[i])
	}
	if err == nil {
		err = t.DeleteCluster(ctx, id, why)
	}
	if err != nil {
		return err
	}
	return t.exec(ctx, `UPDATE former_clusters SET merged_into = ?1 WHERE id = ?2 OR merged_into = ?2`, into.ID, id)
}
