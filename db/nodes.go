package db

import (
	"context"

	"slipway/internal/fleet"
	"slipway/internal/input"
)

var nodes = table[fleet.Node]{
	columns: `n.node`,
	from:    `node_rows n`,
	fields:  fromJSON[fleet.Node],
	name:    "nodes",
	id:      `n.name`,
	text: `concat_ws(' ', n.name, n.node ->> 'version', n.node ->> 'address', n.node ->> 'pool', n.node ->> 'image',
		n.node ->> 'os', n.node ->> 'kernel', n.node ->> 'runtime', n.node ->> 'arch')`,
	sorts: map[string]string{
		"name":    `n.name`,
		"role":    `format('%d', NOT n.node ->> 'controlPlane')`,
		"state":   `format('%d %d', n.node ->> 'ready', NOT n.node ->> 'cordoned')`,
		"version": `n.node ->> 'version'`,
		"image":   `coalesce(n.node ->> 'image', '')`,
		"os":      `coalesce(n.node ->> 'os', '')`,
		"kernel":  `coalesce(n.node ->> 'kernel', '')`,
		"runtime": `coalesce(n.node ->> 'runtime', '')`,
	},
	defaultSort: "role",
}

// ofVisibleCluster selects the Nodes of one cluster, unless the reader may not see it.
const ofVisibleCluster = `n.cluster_id = (SELECT id FROM clusters WHERE id = ?)`

// Nodes returns the Nodes that a cluster had when it was last seen.
func (r Reader) Nodes(ctx context.Context, clusterID string) ([]fleet.Node, error) {
	return one(ctx, r, "cluster", fromJSON[[]fleet.Node],
		`SELECT coalesce(nodes, '[]') FROM clusters LEFT JOIN nodes ON cluster_id = id WHERE id = ?`, clusterID)
}

// SampleNodes returns one of each set of a cluster's Nodes that differ only in name, address and state.
// They show all that the cluster runs, and are few however large it is.
func (r Reader) SampleNodes(ctx context.Context, clusterID string) ([]fleet.Node, error) {
	return all(ctx, r, nodes.fields, nodes.query(`WHERE `+ofVisibleCluster+` AND n.sample ORDER BY n.name`), clusterID)
}

// NodeList lists the Nodes of the query's cluster, the control plane's first. Its State is one of fleet.NodeStates.
func (r Reader) NodeList(ctx context.Context, q fleet.Query) (fleet.List[fleet.Node], error) {
	state, err := input.ParseChoice("state", q.State, fleet.NodeStates)
	where := filter{err: err}.and(ofVisibleCluster, q.ClusterID)
	if state != "" {
		where = where.and(`(n.node ->> 'ready') = ?`, state == fleet.NodeReady)
	}
	q.Selector, q.Minor = "", "" // they select clusters
	return nodes.list(ctx, r, q, where)
}

// SetNodes replaces a cluster's Nodes. It writes only those that differ, which for most checks is none.
func (t Tx) SetNodes(ctx context.Context, clusterID string, nodes []fleet.Node) error {
	changed, err := t.execCount(ctx, `
		INSERT INTO nodes (cluster_id, nodes) VALUES (?, ?)
		ON CONFLICT DO UPDATE SET nodes = excluded.nodes WHERE nodes != excluded.nodes`, clusterID, asJSON(&nodes))
	if changed == 0 || err != nil {
		return err
	}
	const stored = `FROM nodes, json_each(nodes.nodes) n WHERE nodes.cluster_id = ?1 AND n.type = 'object'`
	if err := t.exec(ctx, `DELETE FROM node_rows WHERE cluster_id = ?1 AND name NOT IN (SELECT n.value ->> 'name' `+stored+`)`, clusterID); err != nil {
		return err
	}
	return t.exec(ctx, `
		INSERT INTO node_rows (cluster_id, name, sample, node)
		SELECT ?1, n.value ->> 'name',
			row_number() OVER (PARTITION BY json_remove(n.value, '$.name', '$.address', '$.ready', '$.cordoned') ORDER BY n.key) = 1, n.value `+stored+`
		ON CONFLICT DO UPDATE SET sample = excluded.sample, node = excluded.node WHERE (sample, node) != (excluded.sample, excluded.node)`, clusterID)
}
