package db

import (
	"context"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/input"
)

var eksClusters = table[fleet.EKSListing]{
	columns: `e.cluster, coalesce(c.id, ''), coalesce(c.name, '')`,
	from:    `eks_clusters e LEFT JOIN clusters c ON c.kind = 'eks' AND c.eks ->> 'endpoint' = +e.endpoint`,
	fields: func(l *fleet.EKSListing) []any {
		return []any{asJSON(&l.EKSCluster), &l.ClusterID, &l.ClusterName}
	},
	name: "eks",
	id:   `concat_ws('/', e.account, e.region, e.name)`,
	text: `concat_ws(' ', e.name, e.account, e.region, e.cluster ->> 'version', e.cluster ->> 'vpcId')`,
	sorts: map[string]string{
		"name": `e.name COLLATE NOCASE`, "account": `e.account`, "region": `e.region`, "version": `e.cluster ->> 'version'`,
	},
	defaultSort: "name",
}

// EKSClusters lists what the inventory found, by name.
func (r Reader) EKSClusters(ctx context.Context, q fleet.Query) (fleet.List[fleet.EKSListing], error) {
	state, err := input.ParseChoice("state", q.State, []string{fleet.EKSImported, fleet.EKSNotImported})
	if err != nil {
		return fleet.List[fleet.EKSListing]{}, err
	}
	var where filter
	if state != "" {
		where = where.and(`(c.id IS NOT NULL) = ?`, state == fleet.EKSImported)
	}
	return eksClusters.list(ctx, r, q, where)
}

// EKSAt returns the EKS cluster that the inventory found at an endpoint.
func (r Reader) EKSAt(ctx context.Context, endpoint string) (fleet.EKSListing, error) {
	return one(ctx, r, "EKS cluster", eksClusters.fields, eksClusters.query(`WHERE e.endpoint = ? ORDER BY e.account`), fleet.EndpointKey(endpoint))
}

// SetEKSClusters replaces the EKS clusters of a scope. One with a Problem keeps what was last read of it, if anything was.
func (t Tx) SetEKSClusters(ctx context.Context, scope fleet.Scope, found []fleet.EKSCluster) error {
	err := t.exec(ctx, `DELETE FROM eks_clusters WHERE account = ? AND region = ?
		AND name NOT IN (SELECT value ->> 'name' FROM json_each(?) WHERE value ->> 'problem' != '')`, scope.Account, scope.Region, asJSON(&found))
	for i := 0; err == nil && i < len(found); i++ {
		if e := found[i]; e.Problem != "" {
			err = t.exec(ctx, `UPDATE eks_clusters SET cluster = json_set(cluster, '$.problem', ?) WHERE account = ? AND region = ? AND name = ?`,
				e.Problem, scope.Account, scope.Region, e.Name)
		} else {
			err = t.exec(ctx, `INSERT OR REPLACE INTO eks_clusters (account, region, name, endpoint, cluster) VALUES (?, ?, ?, ?, ?)`,
				scope.Account, scope.Region, e.Name, e.Endpoint, asJSON(&e))
		}
	}
	return err
}

// PastStandardSupport returns the clusters whose standard support on EKS is over by a time, the earliest first.
// The front page sums them all, so each has only its ID, its name, and its version and calendar on EKS.
func (r Reader) PastStandardSupport(ctx context.Context, by time.Time) ([]fleet.Cluster, error) {
	const end = `unixepoch(eks ->> '$.support.standardEnd')`
	return all(ctx, r, func(c *fleet.Cluster) []any { return []any{&c.ID, &c.Name, &c.EKS.Version, asJSON(&c.EKS.Support)} },
		`SELECT id, name, eks ->> 'version', eks -> 'support' FROM clusters WHERE kind = 'eks' AND `+end+` <= ? ORDER BY `+end+`, name_key`, by.Unix())
}

// VersionsOnEKS counts the clusters of each version that are on EKS. Its one item is how EKS describes the first of them, for Amazon's calendar.
func (r Reader) VersionsOnEKS(ctx context.Context) (map[string]fleet.List[fleet.Cluster], error) {
	type row struct {
		first fleet.Cluster
		count int
	}
	rows, err := all(ctx, r, func(r *row) []any { return []any{&r.first.Version, asJSON(&r.first.EKS), new(string), &r.count} },
		`SELECT version, eks, min(name_key), count(*) FROM clusters WHERE kind = 'eks' GROUP BY version`)
	found := map[string]fleet.List[fleet.Cluster]{}
	for _, row := range rows {
		found[row.first.Version] = fleet.List[fleet.Cluster]{Items: []fleet.Cluster{row.first}, Total: row.count}
	}
	return found, err
}
