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
CREATE INDEX members_by_cluster ON members (cluster_id, rollout_id);
