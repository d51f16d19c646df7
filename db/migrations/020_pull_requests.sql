-- +goose Up
-- An upgrade that has ended may still have a pull request to close, and a start must find those without reading the whole history.
ALTER TABLE upgrades ADD COLUMN follows_pulls INTEGER NOT NULL DEFAULT 0;
CREATE INDEX upgrades_following_pulls ON upgrades (id) WHERE follows_pulls;
