-- +goose Up
-- An import stands or falls with the claim that it came with.
ALTER TABLE claims ADD COLUMN importing INTEGER NOT NULL DEFAULT 0;
-- The other provisioner's cluster that a release is promoting.
ALTER TABLE claims ADD COLUMN heir TEXT NOT NULL DEFAULT '';
-- A release must know the name that its claim wrote on subnets, even once the cluster is removed.
ALTER TABLE claims ADD COLUMN real_name TEXT NOT NULL DEFAULT '';
