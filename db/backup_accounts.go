package db

import (
	"context"
	"time"

	"slipway/internal/account"
	"slipway/internal/fault"
)

// Account is a user with the extra fields that a restore compares.
type Account struct {
	account.User
	PasswordHash                 string
	CreatedAt, PasswordChangedAt time.Time
}

// Accounts returns every account, by name.
func (r Reader) Accounts(ctx context.Context) ([]Account, error) {
	return all(ctx, r, func(a *Account) []any {
		return append(users.fields(&a.User), &a.PasswordHash, millis{&a.CreatedAt}, millis{&a.PasswordChangedAt})
	}, `SELECT `+users.columns+`, password_hash, created_at, password_changed_at FROM users ORDER BY name_key`)
}

// HashedToken is an API token with the hash of its secret. Compare by hash: two databases that were migrated separately may give one token different IDs.
type HashedToken struct {
	account.Token
	Hash string
}

// HashedTokens returns all API tokens of an account, newest first.
func (r Reader) HashedTokens(ctx context.Context, userID string) ([]HashedToken, error) {
	return all(ctx, r, func(t *HashedToken) []any { return append(tokenFields(&t.Token), &t.Hash) },
		`SELECT `+tokenColumns+`, hash FROM tickets WHERE user_id = ? AND kind = 'token' ORDER BY created_at DESC, rowid DESC`, userID)
}

// SharedHistory compares the audit trails of two databases. It returns the time of the last shared row,
// or zero if there is none, and whether other has every row of this database.
func (r Reader) SharedHistory(ctx context.Context, other Reader) (until time.Time, whole bool, err error) {
	last, err := r.auditRowUpTo(ctx, 1<<62)
	// Rows are only ever appended, so the shared ones come first, and a binary search finds their end.
	var shared auditRow
	for low, high := int64(1), last.id; err == nil && low <= high; {
		var ours, theirs auditRow
		middle := (low + high) / 2
		if ours, err = r.auditRowUpTo(ctx, middle); err != nil {
			break
		}
		if theirs, err = other.auditRowUpTo(ctx, ours.id); ours == theirs {
			shared, low = ours, middle+1
		} else {
			high = middle - 1
		}
	}
	return shared.at, shared.id != 0 && shared.id == last.id, err
}

type auditRow struct {
	id      int64
	at      time.Time
	message string
}

// auditRowUpTo returns the last audit row with at most that ID, or the zero row.
func (r Reader) auditRowUpTo(ctx context.Context, id int64) (auditRow, error) {
	row, err := one(ctx, r, "row", func(e *auditRow) []any { return []any{&e.id, millis{&e.at}, &e.message} },
		`SELECT id, at, message FROM events WHERE action != '' AND id <= ? ORDER BY id DESC LIMIT 1`, id)
	return row, fault.IgnoreNotFound(err)
}
