-- +goose Up
ALTER TABLE clusters ADD COLUMN access TEXT NOT NULL DEFAULT '{}';
ALTER TABLE clusters ADD COLUMN allow_installations INTEGER NOT NULL DEFAULT 0;
ALTER TABLE clusters ADD COLUMN utilities TEXT NOT NULL DEFAULT 'null';

CREATE TABLE surveys (
    account  TEXT NOT NULL,
    region   TEXT NOT NULL,
    problem  TEXT NOT NULL,
    tried_at INTEGER NOT NULL,
    read_at  INTEGER NOT NULL,
    PRIMARY KEY (account, region)
) STRICT;

CREATE TABLE vpcs (
    id      TEXT PRIMARY KEY,
    account TEXT NOT NULL,
    region  TEXT NOT NULL,
    name    TEXT NOT NULL,
    state   TEXT NOT NULL,
    words   TEXT NOT NULL, -- what a search looks through
    vpc     TEXT NOT NULL
) STRICT;

CREATE INDEX vpcs_by_scope ON vpcs (account, region);

-- A claim outlives its cluster until its tags are undone.
CREATE TABLE claims (
    vpc_id       TEXT NOT NULL REFERENCES vpcs,
    cluster_id   TEXT NOT NULL,
    cluster_name TEXT NOT NULL,
    slot         TEXT NOT NULL CHECK (slot IN ('primary', 'secondary')),
    state        TEXT NOT NULL CHECK (state IN ('claiming', 'claimed', 'releasing', 'released')),
    owner        TEXT NOT NULL,
    added_owner  INTEGER NOT NULL,
    confirmed    INTEGER NOT NULL,
    problem      TEXT NOT NULL,
    changed_at   INTEGER NOT NULL,
    PRIMARY KEY (vpc_id, cluster_id)
) STRICT;

CREATE UNIQUE INDEX claims_one_per_slot ON claims (vpc_id, slot) WHERE state != 'released';
CREATE UNIQUE INDEX claims_one_per_cluster ON claims (cluster_id) WHERE state IN ('claiming', 'claimed');
CREATE INDEX claims_unsettled ON claims (vpc_id) WHERE state != 'claimed';

-- However a cluster goes, the intent to release its VPC commits with that.
-- +goose StatementBegin
CREATE TRIGGER claims_end_with_their_cluster AFTER DELETE ON clusters
BEGIN UPDATE claims SET state = 'releasing', problem = '' WHERE cluster_id = OLD.id AND state IN ('claiming', 'claimed'); END;
-- +goose StatementEnd

CREATE TABLE warnings (
    id            TEXT PRIMARY KEY,
    cluster_id    TEXT NOT NULL REFERENCES clusters ON DELETE CASCADE,
    check_name    TEXT NOT NULL,
    subject       TEXT NOT NULL,
    first_seen_at INTEGER NOT NULL,
    snoozed_until INTEGER NOT NULL,
    cleared       INTEGER NOT NULL, -- it is kept only for its snooze, in case it comes back
    warning       TEXT NOT NULL,
    UNIQUE (cluster_id, check_name, subject)
) STRICT;
