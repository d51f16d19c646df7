package db

import (
	"context"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/input"
)

var hostedClusters = table[fleet.HostedListing]{
	columns: `e.cluster, coalesce(c.id, ''), coalesce(c.name, '')`,
	from:    `hosted_clusters e LEFT JOIN clusters c ON c.hosted ->> 'kind' IS NOT NULL AND c.hosted ->> 'endpoint' = +e.endpoint AND c.missing_since = 0`,
	fields: func(l *fleet.HostedListing) []any {
		return []any{asJSON(&l.HostedCluster), &l.ClusterID, &l.ClusterName}
	},
	name: "hosted",
	id:   `concat_ws('/', e.account, e.region, e.name)`,
	text: `e.name || ' ' || e.account || ' ' || e.region || ' ' || coalesce(e.cluster ->> 'version', '') || ' ' || coalesce(e.cluster ->> 'vpcId', '')`,
	sorts: map[string]string{
		"name": `e.name COLLATE NOCASE`, "account": `e.account`, "region": `e.region`, "version": `e.cluster ->> 'version'`,
	},
	defaultSort: "name",
}

// HostedClusters lists the clusters that were found in the accounts, by name.
func (r Reader) HostedClusters(ctx context.Context, q fleet.Query) (fleet.List[fleet.HostedListing], error) {
	state, err := input.ParseChoice("state", q.State, []string{fleet.ListingImported, fleet.ListingNotImported})
	where := filter{err: err}
	if state != "" {
		where = where.and(`(c.id IS NOT NULL) = ?`, state == fleet.ListingImported)
	}
	return hostedClusters.list(ctx, r, q, where)
}

// HostedAt returns the hosted cluster that was found at an endpoint.
func (r Reader) HostedAt(ctx context.Context, endpoint string) (fleet.HostedListing, error) {
	return one(ctx, r, "hosted cluster", hostedClusters.fields, hostedClusters.query(`WHERE e.endpoint = ? ORDER BY e.account`), fleet.EndpointKey(endpoint))
}

// SetHostedClusters replaces the hosted clusters of a scope. A cluster with a Problem keeps the data of its last successful read, if any.
func (t Tx) SetHostedClusters(ctx context.Context, scope fleet.Scope, found []fleet.HostedCluster) error {
	err := t.exec(ctx, `DELETE FROM hosted_clusters WHERE account = ? AND region = ?
		AND name NOT IN (SELECT value ->> 'name' FROM json_each(?) WHERE value ->> 'problem' != '')`, scope.Account, scope.Region, asJSON(&found))
	for i := 0; err == nil && i < len(found); i++ {
		if e := found[i]; e.Problem != "" {
			err = t.exec(ctx, `UPDATE hosted_clusters SET cluster = json_set(cluster, '$.problem', ?) WHERE account = ? AND region = ? AND name = ?`,
				e.Problem, scope.Account, scope.Region, e.Name)
		} else {
			err = t.exec(ctx, `INSERT OR REPLACE INTO hosted_clusters (account, region, name, endpoint, cluster) VALUES (?, ?, ?, ?, ?)`,
				scope.Account, scope.Region, e.Name, e.Endpoint, asJSON(&e))
		}
	}
	return err
}

// hostedSummary omits the large fields of a hosted cluster, for queries that read many clusters and need only their support dates.
const hostedSummary = `json_remove(hosted, '$.driverData', '$.tags')`

// PastStandardSupport returns the hosted clusters whose standard support ends by a time, the earliest first. It omits missing clusters.
// Only the ID, the name and the support fields of each are set.
func (r Reader) PastStandardSupport(ctx context.Context, by time.Time) ([]fleet.Cluster, error) {
	const end = `unixepoch(hosted ->> '$.support.standardEnd')`
	return all(ctx, r, func(c *fleet.Cluster) []any { return []any{&c.ID, &c.Name, asJSON(&c.Hosted)} },
		`SELECT id, name, `+hostedSummary+` FROM clusters
		WHERE hosted ->> 'kind' IS NOT NULL AND missing_since = 0 AND `+end+` <= ? ORDER BY `+end+`, name_key`, by.Unix())
}

// HostedScope returns the cloud account and region of a cluster, or zero if no cloud service hosts it.
func (r Reader) HostedScope(ctx context.Context, id string) (fleet.Scope, error) {
	hosted, err := one(ctx, r, "cluster", fromJSON[fleet.HostedCluster], `SELECT hosted FROM clusters WHERE id = ?`, id)
	return hosted.Scope, err
}
