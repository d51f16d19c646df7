-- A cluster is one entry, however it is reached. Entries that were stored twice are merged by their next check.

-- +goose Up
ALTER TABLE clusters ADD COLUMN also_imported INTEGER NOT NULL DEFAULT 0;
ALTER TABLE clusters ADD COLUMN own_labels TEXT NOT NULL DEFAULT 'null';
ALTER TABLE clusters ADD COLUMN missing_since INTEGER NOT NULL DEFAULT 0;
ALTER TABLE clusters ADD COLUMN discovery TEXT NOT NULL DEFAULT '{}';
UPDATE clusters SET own_labels = labels WHERE management_id IS NULL;

-- A missing cluster may have outlived its management cluster, and its Cluster object may now be another cluster's.
DROP INDEX clusters_imported_once;
DROP INDEX clusters_discovered_once;
CREATE UNIQUE INDEX clusters_imported_once ON clusters (report ->> 'identity') WHERE also_imported OR management_id IS NULL AND missing_since = 0;
CREATE UNIQUE INDEX clusters_discovered_once ON clusters (management_id, source ->> 'uid') WHERE missing_since = 0;
CREATE INDEX clusters_by_management ON clusters (management_id);
CREATE INDEX clusters_with_copies ON clusters (id) WHERE discovery ->> 'copies' IS NOT NULL;

-- Plans are frozen and the audit trail is append-only, so the history of a merged entry stays under its own ID.
ALTER TABLE former_clusters ADD COLUMN merged_into TEXT NOT NULL DEFAULT '';
CREATE INDEX former_clusters_by_heir ON former_clusters (merged_into);
