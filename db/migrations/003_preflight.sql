-- +goose Up
ALTER TABLE upgrades ADD COLUMN preflight TEXT NOT NULL DEFAULT '{}';
