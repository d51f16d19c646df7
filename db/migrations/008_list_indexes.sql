-- A page reads its own rows and counts the rest in a narrow index, however large the fleet.

-- +goose Up
CREATE INDEX clusters_by_version ON clusters (version_key, version);
CREATE INDEX clusters_unreachable ON clusters (seen_at, id) WHERE problem != '';
CREATE INDEX events_of_upgrades ON events (id) WHERE action GLOB 'upgrade.*';
CREATE INDEX rollouts_active ON rollouts (created_at, id) WHERE ended_at = 0;
CREATE INDEX vpcs_listed ON vpcs (account || ' ' || region || ' ' || name, id) WHERE state != 'gone';
CREATE INDEX eks_clusters_by_name ON eks_clusters (name COLLATE NOCASE);

-- An index cannot span two tables, and a cluster keeps its name.
ALTER TABLE warnings ADD COLUMN cluster_key TEXT NOT NULL DEFAULT '';
UPDATE warnings SET cluster_key = (SELECT name_key FROM clusters WHERE id = cluster_id);
CREATE INDEX warnings_by_check ON warnings (check_name || char(1) || cluster_key || char(1) || subject, id) WHERE NOT cleared;
CREATE INDEX warnings_by_age ON warnings (first_seen_at, id) WHERE NOT cleared;
CREATE INDEX warnings_by_snooze ON warnings (snoozed_until) WHERE NOT cleared;
