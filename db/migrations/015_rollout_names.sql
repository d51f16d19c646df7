-- +goose Up
ALTER TABLE rollouts ADD COLUMN name TEXT NOT NULL DEFAULT '';
