package db

import (
	"context"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// The table tickets holds both sessions and API tokens.
const tokenColumns = `id, kind, user_id, label, created_at, expires_at, coalesce(parent_id, '')` //nolint:gosec // names of columns

func tokenFields(token *account.Token) []any {
	return []any{&token.ID, &token.Kind, &token.UserID, &token.Label, millis{&token.CreatedAt}, millis{&token.ExpiresAt}, &token.ParentID}
}

// TokenByHash returns the session or API token whose secret has this hash, even if it has expired.
func (r Reader) TokenByHash(ctx context.Context, kind account.TokenKind, hash string) (account.Token, error) {
	return one(ctx, r, string(kind), tokenFields, `SELECT `+tokenColumns+` FROM tickets WHERE kind = ? AND hash = ?`, kind, hash)
}

// Token returns one session or API token of an account.
func (r Reader) Token(ctx context.Context, userID string, kind account.TokenKind, id string) (account.Token, error) {
	return one(ctx, r, string(kind), tokenFields, `SELECT `+tokenColumns+` FROM tickets WHERE user_id = ? AND kind = ? AND id = ?`, userID, kind, id)
}

// Tokens returns an account's open sessions, or all of its API tokens, newest first. An expired API token is listed, so that its owner sees why it fails.
func (r Reader) Tokens(ctx context.Context, userID string, kind account.TokenKind, now time.Time) ([]account.Token, error) {
	return all(ctx, r, tokenFields, `SELECT `+tokenColumns+` FROM tickets WHERE user_id = ? AND kind = ? AND (kind = 'token' OR expires_at > ?)
		ORDER BY created_at DESC, rowid DESC`, userID, kind, millis{&now})
}

// AddToken stores a session or API token by the hash of its secret, and returns it with its ID. It also deletes expired sessions.
func (t Tx) AddToken(ctx context.Context, hash string, token account.Token) (account.Token, error) {
	if err := t.exec(ctx, `DELETE FROM tickets WHERE kind = 'session' AND expires_at <= ?`, millis{&token.CreatedAt}); err != nil {
		return token, err
	}
	token.ID = fleet.NewID()
	return token, t.exec(ctx, `INSERT INTO tickets (id, kind, user_id, label, created_at, expires_at, parent_id, hash)
		VALUES (?, ?, ?, ?, ?, ?, nullif(?, ''), ?)`, append(tokenFields(&token), hash)...)
}

// DeleteToken deletes a session, or an API token and the tokens that were created with it.
func (t Tx) DeleteToken(ctx context.Context, id string) error {
	return t.exec(ctx, `DELETE FROM tickets WHERE id = ?`, id)
}

// DeleteTokens deletes all of an account's tokens of one kind, except the one with the ID keep.
func (t Tx) DeleteTokens(ctx context.Context, userID string, kind account.TokenKind, keep string) error {
	return t.exec(ctx, `DELETE FROM tickets WHERE user_id = ? AND kind = ? AND id != ?`, userID, kind, keep)
}
