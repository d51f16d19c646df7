-- +goose Up
ALTER TABLE users ADD COLUMN grants TEXT NOT NULL DEFAULT 'null';
ALTER TABLE users ADD COLUMN issuer TEXT NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN groups TEXT NOT NULL DEFAULT 'null';

-- Sessions and API tokens, by the hashes of their secrets.
CREATE TABLE tickets (
    hash       TEXT PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL CHECK (kind IN ('session', 'token')),
    user_id    TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    label      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

CREATE INDEX tickets_by_user ON tickets (user_id);

-- A session lasted 12 hours.
INSERT INTO tickets (hash, id, kind, user_id, label, created_at, expires_at)
    SELECT hash, lower(hex(randomblob(13))), 'session', user_id, '', expires_at - 12 * 3600000, expires_at FROM sessions
    UNION ALL SELECT hash, lower(hex(randomblob(13))), 'token', user_id, 'command line', created_at, 0 FROM tokens;
DROP TABLE sessions;
DROP TABLE tokens;

-- A cluster's history outlives it, and so must the labels that say who may read that.
CREATE TABLE former_clusters (
    id     TEXT PRIMARY KEY,
    labels TEXT NOT NULL
) STRICT;

-- +goose StatementBegin
CREATE TRIGGER labels_outlive_their_cluster AFTER DELETE ON clusters
BEGIN INSERT OR REPLACE INTO former_clusters (id, labels) VALUES (OLD.id, OLD.labels); END;
-- +goose StatementEnd
