-- Who manages the version of an EKS cluster, where an admin has said so. Empty means that its tags decide.

-- +goose Up
ALTER TABLE clusters ADD COLUMN version_tool TEXT NOT NULL DEFAULT '';
