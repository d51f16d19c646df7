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
