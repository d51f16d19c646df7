-- +goose Up
-- A row is written with the change that it tells of. It names its receiver, and holds no URL or secret.
CREATE TABLE outbox (
    position   INTEGER PRIMARY KEY, -- the order of sending
    id         TEXT NOT NULL UNIQUE,
    receiver   TEXT NOT NULL,
    notice     TEXT NOT NULL,
    state      TEXT NOT NULL,
    attempts   INTEGER NOT NULL,
    problem    TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    next_at    INTEGER NOT NULL,
    ended_at   INTEGER NOT NULL
) STRICT;

CREATE INDEX outbox_pending ON outbox (receiver, position) WHERE state = 'pending';
CREATE INDEX outbox_ended ON outbox (ended_at) WHERE state != 'pending';
