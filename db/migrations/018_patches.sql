-- +goose Up
-- An upgrade that waits for its rollout to start it is queued, not active, so it locks nothing.
DROP INDEX upgrades_one_active;
CREATE UNIQUE INDEX upgrades_one_active ON upgrades (cluster_id) WHERE ended_at = 0 AND (rollout_id = '' OR started_at > 0);
CREATE INDEX upgrades_unfinished ON upgrades (cluster_id) WHERE ended_at = 0;

-- A cluster may be in several rollouts. The column reserved now says only that it takes part in an active one.
DROP INDEX members_one_active_rollout;
CREATE INDEX members_active ON members (cluster_id) WHERE reserved;

ALTER TABLE upgrades ADD COLUMN checks TEXT NOT NULL DEFAULT '{}';
ALTER TABLE rollouts ADD COLUMN patch INTEGER NOT NULL DEFAULT 0;
ALTER TABLE rollouts ADD COLUMN reverts TEXT NOT NULL DEFAULT '';
ALTER TABLE patterns ADD COLUMN schedule TEXT NOT NULL DEFAULT '{}';

CREATE TABLE check_results (
    id         INTEGER PRIMARY KEY,
    upgrade_id TEXT NOT NULL REFERENCES upgrades,
    name       TEXT NOT NULL,
    at         INTEGER NOT NULL,
    outcome    TEXT NOT NULL,
    value      REAL,
    message    TEXT NOT NULL,
    soak       INTEGER NOT NULL
) STRICT;

CREATE INDEX check_results_by_upgrade ON check_results (upgrade_id, name, id, outcome);

-- Like warnings, these rows are derived, and each probe brings them up to date.
CREATE TABLE images (
    cluster_id   TEXT NOT NULL REFERENCES clusters ON DELETE CASCADE,
    group_key    TEXT NOT NULL,
    state        TEXT NOT NULL,
    behind_since INTEGER NOT NULL,
    status       TEXT NOT NULL,
    PRIMARY KEY (cluster_id, group_key)
) STRICT;

CREATE INDEX images_by_state ON images (state, behind_since);
