-- +goose Up
-- The token that a token was made with. To revoke that one revokes this one.
ALTER TABLE tickets ADD COLUMN parent_id TEXT REFERENCES tickets (id) ON DELETE CASCADE;
CREATE INDEX tickets_by_parent ON tickets (parent_id);

-- Of older tokens, only one whose expiry was cut to that of another shows where it came from. That other lasts whole days.
UPDATE tickets SET parent_id = (
    SELECT older.id FROM tickets older
    WHERE older.kind = 'token' AND older.user_id = tickets.user_id AND older.expires_at = tickets.expires_at AND older.created_at < tickets.created_at
        AND (older.expires_at - older.created_at) % 86400000 = 0
    ORDER BY older.created_at LIMIT 1
) WHERE kind = 'token' AND expires_at != 0;

ALTER TABLE users ADD COLUMN password_changed_at INTEGER NOT NULL DEFAULT 0;

-- What the identity provider said at the last sign-in, and when that was.
ALTER TABLE users ADD COLUMN email TEXT NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN domain TEXT NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN signed_in_at INTEGER NOT NULL DEFAULT 0;

UPDATE users SET signed_in_at = created_at WHERE issuer != '';
UPDATE users SET signed_in_at = max(signed_in_at, latest.at)
    FROM (SELECT actor, max(at) AS at FROM events WHERE action = 'user.sign-in' GROUP BY actor) AS latest
    WHERE issuer != '' AND latest.actor = users.name;
