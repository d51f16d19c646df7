-- +goose Up
ALTER TABLE upgrades ADD COLUMN rollout_id TEXT NOT NULL DEFAULT '';
ALTER TABLE upgrades ADD COLUMN terms TEXT NOT NULL DEFAULT '{}';
CREATE INDEX upgrades_under_way ON upgrades (cluster_id) WHERE ended_at = 0 AND started_at > 0;
CREATE INDEX upgrades_by_rollout ON upgrades (rollout_id) WHERE rollout_id != '';

ALTER TABLE events ADD COLUMN rollout_id TEXT NOT NULL DEFAULT '';
CREATE INDEX events_by_rollout ON events (rollout_id, id);

CREATE TABLE rollouts (
    id             TEXT PRIMARY KEY,
    version        TEXT NOT NULL,
    tolerance      INTEGER NOT NULL,
    requester_id   TEXT NOT NULL,
    requester_name TEXT NOT NULL,
    created_at     INTEGER NOT NULL,
    plan_hash      TEXT NOT NULL,
    state          TEXT NOT NULL,
    status         TEXT NOT NULL,
    started_at     INTEGER NOT NULL,
    ended_at       INTEGER NOT NULL,
    waves          TEXT NOT NULL,
    tally          TEXT NOT NULL,
    policy         TEXT NOT NULL,
    approvals      TEXT NOT NULL,
    exemption      TEXT NOT NULL
) STRICT;

CREATE INDEX rollouts_by_age ON rollouts (created_at, id);

-- +goose StatementBegin
CREATE TRIGGER rollouts_hash_is_frozen BEFORE UPDATE OF plan_hash ON rollouts WHEN OLD.plan_hash NOT IN ('', NEW.plan_hash)
BEGIN SELECT RAISE(ABORT, 'a preview is frozen'); END;
-- +goose StatementEnd

-- A member is history, so it outlives its cluster. The order of the rows is that of the waves.
CREATE TABLE members (
    id         INTEGER PRIMARY KEY,
    rollout_id TEXT NOT NULL REFERENCES rollouts,
    cluster_id TEXT NOT NULL,
    reserved   INTEGER NOT NULL, -- no other rollout may have the cluster
    member     TEXT NOT NULL,
    UNIQUE (rollout_id, cluster_id)
) STRICT;

CREATE UNIQUE INDEX members_one_active_rollout ON members (cluster_id) WHERE reserved;

CREATE TABLE patterns (
    name_key TEXT PRIMARY KEY,
    name     TEXT NOT NULL,
    waves    TEXT NOT NULL,
    saved_by TEXT NOT NULL,
    saved_at INTEGER NOT NULL
) STRICT;

-- It has a row for as long as all upgrades are paused.
CREATE TABLE stop (
    id     INTEGER PRIMARY KEY CHECK (id = 1),
    actor  TEXT NOT NULL,
    reason TEXT NOT NULL,
    at     INTEGER NOT NULL
) STRICT;
