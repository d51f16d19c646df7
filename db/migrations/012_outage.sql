-- +goose Up
-- The run of failed checks that a cluster is in, so that a restart neither forgets it nor announces it twice.
ALTER TABLE clusters ADD COLUMN outage TEXT NOT NULL DEFAULT '{}';
UPDATE clusters SET outage = '{"announced":true}' WHERE problem != '';
