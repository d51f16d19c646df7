-- Times are Unix milliseconds, and 0 means never.

-- +goose Up
CREATE TABLE users (
    id            TEXT PRIMARY KEY,
    name          TEXT NOT NULL,
    name_key      TEXT NOT NULL UNIQUE, -- the name, case-folded
    role          TEXT NOT NULL,
    password_hash TEXT NOT NULL,
    created_at    INTEGER NOT NULL
) STRICT;

CREATE TABLE sessions (
    hash       TEXT PRIMARY KEY,
    user_id    TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    expires_at INTEGER NOT NULL
) STRICT;

CREATE TABLE tokens (
    hash       TEXT PRIMARY KEY,
    user_id    TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE clusters (
    id            TEXT PRIMARY KEY,
    name          TEXT NOT NULL,
    name_key      TEXT NOT NULL UNIQUE,
    labels        TEXT NOT NULL,
    kind          TEXT NOT NULL,
    version       TEXT NOT NULL,
    version_key   TEXT NOT NULL, -- sorts as the version's numbers do
    management_id TEXT REFERENCES clusters ON DELETE CASCADE,
    source        TEXT NOT NULL,
    report        TEXT NOT NULL,
    problem       TEXT NOT NULL,
    created_at    INTEGER NOT NULL,
    checked_at    INTEGER NOT NULL,
    seen_at       INTEGER NOT NULL
) STRICT;

CREATE INDEX clusters_by_identity ON clusters (report ->> 'identity');
CREATE UNIQUE INDEX clusters_imported_once ON clusters (report ->> 'identity') WHERE management_id IS NULL;
CREATE UNIQUE INDEX clusters_discovered_once ON clusters (management_id, source ->> 'uid');

-- These two stand apart from clusters so that a list reads neither.
CREATE TABLE credentials (
    cluster_id TEXT PRIMARY KEY REFERENCES clusters ON DELETE CASCADE,
    sealed     BLOB NOT NULL
) STRICT;

CREATE TABLE nodes (
    cluster_id TEXT PRIMARY KEY REFERENCES clusters ON DELETE CASCADE,
    nodes      TEXT NOT NULL
) STRICT;

-- An upgrade is history, so it outlives its cluster and its requester.
CREATE TABLE upgrades (
    id               TEXT PRIMARY KEY,
    cluster_id       TEXT NOT NULL,
    cluster_name     TEXT NOT NULL,
    requester_id     TEXT NOT NULL,
    requester_name   TEXT NOT NULL,
    state            TEXT NOT NULL,
    status           TEXT NOT NULL,
    created_at       INTEGER NOT NULL,
    started_at       INTEGER NOT NULL,
    ended_at         INTEGER NOT NULL,
    observed_at      INTEGER NOT NULL,
    unobserved_since INTEGER NOT NULL,
    plan             TEXT NOT NULL,
    approvals        TEXT NOT NULL,
    progress         TEXT NOT NULL,
    -- upgrades_one_active goes by ended_at and the runner by state, so they must agree.
    CONSTRAINT ended_means_final CHECK ((ended_at != 0) = (state IN ('succeeded', 'failed', 'rejected', 'cancelled')))
) STRICT;

CREATE UNIQUE INDEX upgrades_one_active ON upgrades (cluster_id) WHERE ended_at = 0;
CREATE INDEX upgrades_by_cluster ON upgrades (cluster_id, created_at, id);
CREATE INDEX upgrades_by_state ON upgrades (state, created_at, id);
CREATE INDEX upgrades_by_age ON upgrades (created_at, id);

-- +goose StatementBegin
CREATE TRIGGER upgrades_plan_is_frozen BEFORE UPDATE OF plan, cluster_id ON upgrades
BEGIN SELECT RAISE(ABORT, 'a plan is frozen'); END;
-- +goose StatementEnd

-- Events with an action are the audit trail. Events with an upgrade are its timeline.
CREATE TABLE events (
    id           INTEGER PRIMARY KEY,
    at           INTEGER NOT NULL,
    actor        TEXT NOT NULL,
    action       TEXT NOT NULL,
    message      TEXT NOT NULL,
    cluster_id   TEXT NOT NULL,
    cluster_name TEXT NOT NULL,
    upgrade_id   TEXT NOT NULL
) STRICT;

CREATE INDEX events_audit ON events (id) WHERE action != '';
CREATE INDEX events_by_cluster ON events (cluster_id, id);
CREATE INDEX events_by_upgrade ON events (upgrade_id, id);

-- +goose StatementBegin
CREATE TRIGGER events_are_never_edited BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER audit_is_never_deleted BEFORE DELETE ON events WHEN OLD.action != ''
BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
-- +goose StatementEnd
