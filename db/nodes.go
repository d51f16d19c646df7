package db

import (
	"context"

	"slipway/internal/fleet"
	"slipway/internal/input"
)

var nodes = table[fleet.Node]{
	columns: `n.value`,
	from:    `nodes, json_each(nodes.nodes) n`,
	fields:  fromJSON[fleet.Node],
	name:    "nodes",
	id:      `n.value ->> 'name'`,
	text: `concat_ws(' ', n.value ->> 'name', n.value ->> 'version', n.value ->> 'address', n.value ->> 'pool', n.value ->> 'image',
		n.value ->> 'os', n.value ->> 'kernel', n.value ->> 'runtime', n.value ->> 'arch')`,
	sorts: map[string]string{
		"name":    `n.value ->> 'name'`,
		"role":    `format('%d', NOT n.value ->> 'controlPlane')`,
		"state":   `format('%d %d', n.value ->> 'ready', NOT n.value ->> 'cordoned')`,
		"version": `n.value ->> 'version'`,
		"image":   `coalesce(n.value ->> 'image', '')`,
		"os":      `coalesce(n.value ->> 'os', '')`,
		"kernel":  `coalesce(n.value ->> 'kernel', '')`,
		"runtime": `coalesce(n.value ->> 'runtime', '')`,
	},
	defaultSort: "role",
}

// Nodes returns the Nodes that a cluster had when it was last seen.
func (r Reader) Nodes(ctx context.Context, clusterID string) ([]fleet.Node, error) {
	return one(ctx, r, "cluster", fromJSON[[]fleet.Node],
		`SELECT coalesce(nodes, '[]') FROM clusters LEFT JOIN nodes ON cluster_id = id WHERE id = ?`, clusterID)
}

// NodeList lists the Nodes of the query's cluster, the control plane's first. Its State is one of fleet.NodeStates.
func (r Reader) NodeList(ctx context.Context, q fleet.Query) (fleet.List[fleet.Node], error) {
	state, err := input.ParseChoice("state", q.State, fleet.NodeStates)
	where := filter{err: err}.and(`nodes.cluster_id = (SELECT id FROM clusters WHERE id = ?) AND n.type = 'object'`, q.ClusterID)
	if state != "" {
		where = where.and(`(n.value ->> 'ready') = ?`, state == fleet.NodeReady)
	}
	q.Selector, q.Minor = "", "" // they select clusters
	return nodes.list(ctx, r, q, where)
}

// SetNodes replaces a cluster's Nodes.
func (t Tx) SetNodes(ctx context.Context, clusterID string, nodes []fleet.Node) error {
	return t.exec(ctx, `
		INSERT INTO nodes (cluster_id, nodes) VALUES (?, ?)
		ON CONFLICT DO UPDATE SET nodes = excluded.nodes WHERE nodes != excluded.nodes`, clusterID, asJSON(&nodes))
}
