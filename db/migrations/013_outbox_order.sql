-- +goose Up
ALTER TABLE outbox ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN retry_after INTEGER NOT NULL DEFAULT 0;
UPDATE outbox SET urgent = 1 WHERE notice ->> 'occasion' IN ('failed', 'halted');

DROP INDEX outbox_pending;
CREATE INDEX outbox_pending ON outbox (receiver, urgent DESC, position) WHERE state = 'pending';
CREATE INDEX outbox_retry_after ON outbox (receiver, retry_after) WHERE retry_after > 0;
