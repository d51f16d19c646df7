package db

import (
	"context"
	"time"

	"slipway/internal/fleet"
)

func userFields(u *fleet.User) []any { return []any{&u.ID, &u.Name, &u.Role} }

// AddUser stores an account. Names that differ only in letter case are the same name.
func (t Tx) AddUser(ctx context.Context, u fleet.User, passwordHash string, now time.Time) error {
	err := t.exec(ctx, `INSERT INTO users (id, name, name_key, role, password_hash, created_at) VALUES (?, ?, ?, ?, ?, ?)`,
		u.ID, u.Name, Fold(u.Name), u.Role, passwordHash, millis{&now})
	return ifTaken(err, "a user named %s already exists", u.Name)
}

// UserNamed finds an account by its name, in any letter case.
func (r Reader) UserNamed(ctx context.Context, name string) (fleet.User, error) {
	return one(ctx, r, "user as "+fleet.Quote(name), userFields, `SELECT id, name, role FROM users WHERE name_key = ?`, Fold(name))
}

// PasswordHash returns an account's password hash, or "" if there is no such account.
func (r Reader) PasswordHash(ctx context.Context, userID string) (string, error) {
	return one(ctx, r, "user", itself[string], `SELECT coalesce((SELECT password_hash FROM users WHERE id = ?), '')`, userID)
}

// HasAdmin reports whether any account is an admin.
func (r Reader) HasAdmin(ctx context.Context) (bool, error) {
	return one(ctx, r, "user", itself[bool], `SELECT EXISTS (SELECT 1 FROM users WHERE role = ?)`, fleet.Admin)
}

// AddSession stores a session by its hash, and drops those that have expired.
func (t Tx) AddSession(ctx context.Context, hash, userID string, now, expires time.Time) error {
	if err := t.exec(ctx, `DELETE FROM sessions WHERE expires_at <= ?`, millis{&now}); err != nil {
		return err
	}
	return t.exec(ctx, `INSERT INTO sessions (hash, user_id, expires_at) VALUES (?, ?, ?)`, hash, userID, millis{&expires})
}

// DeleteSession ends a session.
func (t Tx) DeleteSession(ctx context.Context, hash string) error {
	return t.exec(ctx, `DELETE FROM sessions WHERE hash = ?`, hash)
}

// SessionUser returns the owner of a session that has not expired.
func (r Reader) SessionUser(ctx context.Context, hash string, now time.Time) (fleet.User, error) {
	return one(ctx, r, "session", userFields,
		`SELECT id, name, role FROM sessions JOIN users ON id = user_id WHERE hash = ? AND expires_at > ?`, hash, millis{&now})
}

// AddToken stores an API token by its hash.
func (t Tx) AddToken(ctx context.Context, hash, userID string, now time.Time) error {
	return t.exec(ctx, `INSERT INTO tokens (hash, user_id, created_at) VALUES (?, ?, ?)`, hash, userID, millis{&now})
}

// TokenUser returns the owner of an API token.
func (r Reader) TokenUser(ctx context.Context, hash string) (fleet.User, error) {
	return one(ctx, r, "token", userFields, `SELECT id, name, role FROM tokens JOIN users ON id = user_id WHERE hash = ?`, hash)
}

// Revoke ends every session and API token of an account.
func (t Tx) Revoke(ctx context.Context, userID string) error {
	if err := t.exec(ctx, `DELETE FROM tokens WHERE user_id = ?`, userID); err != nil {
		return err
	}
	return t.exec(ctx, `DELETE FROM sessions WHERE user_id = ?`, userID)
}
