-- +goose Up
-- A check compares and reads a cluster's Nodes whole, in nodes. Pages read a few of them, from this copy with a row for each.
CREATE TABLE node_rows (
    cluster_id TEXT NOT NULL REFERENCES clusters ON DELETE CASCADE,
    name       TEXT NOT NULL,
    sample     INTEGER NOT NULL, -- it stands for the Nodes that differ from it only in name, address and state
    node       TEXT NOT NULL,
    PRIMARY KEY (cluster_id, name)
) STRICT;

INSERT OR REPLACE INTO node_rows (cluster_id, name, sample, node)
SELECT cluster_id, n.value ->> 'name',
    row_number() OVER (PARTITION BY cluster_id, json_remove(n.value, '$.name', '$.address', '$.ready', '$.cordoned') ORDER BY n.key) = 1, n.value
FROM nodes, json_each(nodes.nodes) n WHERE n.type = 'object';

CREATE INDEX node_rows_by_role ON node_rows (cluster_id, format('%d', NOT node ->> 'controlPlane'), name);
CREATE INDEX node_rows_by_state ON node_rows (cluster_id, format('%d %d', node ->> 'ready', NOT node ->> 'cordoned'), name);
CREATE INDEX node_rows_samples ON node_rows (cluster_id, name) WHERE sample;
