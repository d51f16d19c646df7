-- +goose Up
-- The audit index is derived from events, in segments that never change. A search scans the rows after the last segment.
CREATE TABLE audit_segments (
    last_id  INTEGER PRIMARY KEY,
    first_id INTEGER NOT NULL UNIQUE,
    earliest INTEGER NOT NULL,
    latest   INTEGER NOT NULL,
    ids      BLOB NOT NULL -- a bitmap that tells its audit rows from the progress lines between them
) STRICT;

-- A row holds a block of one segment's terms, and for each term the IDs of the events that have it.
CREATE TABLE audit_terms (
    field    TEXT NOT NULL,
    segment  INTEGER NOT NULL REFERENCES audit_segments ON DELETE CASCADE,
    terms    BLOB NOT NULL,
    postings BLOB NOT NULL
) STRICT;

CREATE INDEX audit_terms_by_field ON audit_terms (field, segment);

-- The audit index takes over the filter by action. Pruning finds the progress lines without reading the audit rows.
DROP INDEX events_by_action;
DROP INDEX events_audit;
CREATE INDEX events_audit ON events (id, action) WHERE action != '';
CREATE INDEX events_progress ON events (upgrade_id) WHERE action = '';

-- It counts the changes to what selectors match, so that a reader can tell whether a cached selection still holds.
CREATE TABLE labels_revision (revision INTEGER NOT NULL) STRICT;
INSERT INTO labels_revision VALUES (1);

-- A merge also deletes a cluster, so former_clusters needs no trigger.
-- +goose StatementBegin
CREATE TRIGGER labels_of_new_cluster AFTER INSERT ON clusters BEGIN UPDATE labels_revision SET revision = revision + 1; END;
CREATE TRIGGER labels_of_removed_cluster AFTER DELETE ON clusters BEGIN UPDATE labels_revision SET revision = revision + 1; END;
CREATE TRIGGER labels_of_changed_cluster AFTER UPDATE OF labels ON clusters WHEN old.labels != new.labels
BEGIN UPDATE labels_revision SET revision = revision + 1; END;
-- +goose StatementEnd

CREATE INDEX upgrades_by_end ON upgrades (ended_at) WHERE ended_at != 0;

-- The index of a list's default order also holds the text that a search matches, so that a search reads no row that it does not show.
-- Each text is spelled as in the list's query. It avoids concat_ws, which older SQLite tools lack.
CREATE INDEX clusters_listed ON clusters (name_key || '', id, management_id, kind, version,
    name || ' ' || version || ' ' || iif(labels GLOB '{"*', replace(replace(substr(labels, 3, length(labels) - 4), '":"', '='), '","', ' '), ''));
DROP INDEX warnings_by_check;
CREATE INDEX warnings_by_check ON warnings (check_name || char(1) || cluster_key || char(1) || subject, id, cluster_id, snoozed_until,
    cluster_key || ' ' || check_name || ' ' || coalesce(warning ->> 'message', '')) WHERE NOT cleared;
DROP INDEX upgrades_by_age;
CREATE INDEX upgrades_by_age ON upgrades (created_at, id, cluster_id, coalesce(plan ->> 'to', ''),
    cluster_name || ' ' || requester_name || ' ' || coalesce(plan ->> 'from', '') || ' ' || coalesce(plan ->> 'to', '') || ' ' || coalesce(plan -> 'imageChanges' ->> '$[0].to.image', ''));
DROP INDEX eks_clusters_by_name;
CREATE INDEX hosted_clusters_by_name ON hosted_clusters (name COLLATE NOCASE, account, region, endpoint,
    name || ' ' || account || ' ' || region || ' ' || coalesce(cluster ->> 'version', '') || ' ' || coalesce(cluster ->> 'vpcId', ''));
DROP INDEX vpcs_listed;
CREATE INDEX vpcs_listed ON vpcs (account || ' ' || region || ' ' || name, id, state, words) WHERE state != 'gone';
CREATE INDEX members_by_name ON members (rollout_id, member ->> 'clusterName');

-- Other sorts and counts. A limited role tests each row's cluster, so that is in the index too.
CREATE INDEX upgrades_by_cluster_name ON upgrades (cluster_name COLLATE NOCASE, id, cluster_id);
CREATE INDEX upgrades_by_requester ON upgrades (requester_name COLLATE NOCASE, id, cluster_id);
DROP INDEX clusters_by_version;
CREATE INDEX clusters_by_version ON clusters (version_key, id, version);
DROP INDEX clusters_by_calendar;
CREATE INDEX clusters_by_calendar ON clusters (version_key DESC, version, kind, hosted ->> 'kind', name_key, id);
DROP INDEX warnings_by_snooze;
DROP INDEX warnings_by_age;
CREATE INDEX warnings_by_age ON warnings (first_seen_at, id, cluster_id, check_name, snoozed_until) WHERE NOT cleared;

-- An index cannot span two tables or read a JSON array, so an image keeps its cluster's name and what a search matches.
ALTER TABLE images ADD COLUMN cluster_key TEXT NOT NULL DEFAULT '';
ALTER TABLE images ADD COLUMN words TEXT NOT NULL DEFAULT '';
UPDATE images SET cluster_key = c.name_key, words = concat_ws(' ', c.name, group_key, status ->> '$.runs.image', status ->> '$.runs.version', status ->> '$.newest.image',
    (SELECT group_concat(concat_ws(' ', value ->> 'os', value ->> 'kernel', value ->> 'runtime', value ->> 'arch'), ' ') FROM json_each(status, '$.systems')))
FROM clusters c WHERE c.id = cluster_id;
DROP INDEX images_by_state;
CREATE INDEX images_by_state ON images (state, cluster_id);
CREATE INDEX images_listed ON images (
    CASE state WHEN 'behind' THEN format('0 %015d', behind_since) WHEN 'unknown' THEN '1' ELSE '2' END, cluster_key || char(1) || group_key, cluster_id, words);
CREATE INDEX images_by_cluster ON images (cluster_key, cluster_key || char(1) || group_key);
CREATE INDEX images_by_image ON images (coalesce(status ->> '$.runs.image', ''), cluster_key || char(1) || group_key);
