-- The audit page offers the actions that the trail has, and must not read every row to find them.

-- +goose Up
CREATE INDEX events_by_action ON events (action) WHERE action != '';
