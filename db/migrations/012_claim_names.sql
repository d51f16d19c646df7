-- +goose Up
-- A release must know the name that its claim wrote on subnets, even once the cluster is removed.
ALTER TABLE claims ADD COLUMN real_name TEXT NOT NULL DEFAULT '';
