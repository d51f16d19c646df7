package db

import (
	"context"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

const ticketColumns = `id, kind, user_id, label, created_at, expires_at, coalesce(parent_id, '')`

func ticketFields(p *account.Token) []any {
	return []any{&p.ID, &p.Kind, &p.UserID, &p.Label, millis{&p.CreatedAt}, millis{&p.ExpiresAt}, &p.ParentID}
}

// TicketWith returns the ticket whose secret has this hash, even if it has expired.
func (r Reader) TicketWith(ctx context.Context, kind account.TokenKind, hash string) (account.Token, error) {
	return one(ctx, r, string(kind), ticketFields, `SELECT `+ticketColumns+` FROM tickets WHERE kind = ? AND hash = ?`, kind, hash)
}

// Ticket returns one of an account's tickets.
func (r Reader) Ticket(ctx context.Context, userID string, kind account.TokenKind, id string) (account.Token, error) {
	return one(ctx, r, string(kind), ticketFields, `SELECT `+ticketColumns+` FROM tickets WHERE user_id = ? AND kind = ? AND id = ?`, userID, kind, id)
}

// Tickets returns an account's open sessions, or all its tokens, newest first. An expired token stays, to say why it no longer works.
func (r Reader) Tickets(ctx context.Context, userID string, kind account.TokenKind, now time.Time) ([]account.Token, error) {
	return all(ctx, r, ticketFields, `SELECT `+ticketColumns+` FROM tickets WHERE user_id = ? AND kind = ? AND (kind = 'token' OR expires_at > ?)
		ORDER BY created_at DESC, rowid DESC`, userID, kind, millis{&now})
}

// AddTicket stores a ticket by the hash of its secret, and returns it with its ID. It drops the sessions that have expired.
func (t Tx) AddTicket(ctx context.Context, hash string, p account.Token) (account.Token, error) {
	if err := t.exec(ctx, `DELETE FROM tickets WHERE kind = 'session' AND expires_at <= ?`, millis{&p.CreatedAt}); err != nil {
		return p, err
	}
	p.ID = fleet.NewID()
	return p, t.exec(ctx, `INSERT INTO tickets (id, kind, user_id, label, created_at, expires_at, parent_id, hash)
		VALUES (?, ?, ?, ?, ?, ?, nullif(?, ''), ?)`, append(ticketFields(&p), hash)...)
}

// DeleteTicket ends a session, or a token with all that were made with it.
func (t Tx) DeleteTicket(ctx context.Context, id string) error {
	return t.exec(ctx, `DELETE FROM tickets WHERE id = ?`, id)
}

// DeleteTickets ends all of an account's tickets of one kind, but for the one with the ID to keep.
func (t Tx) DeleteTickets(ctx context.Context, userID string, kind account.TokenKind, keep string) error {
	return t.exec(ctx, `DELETE FROM tickets WHERE user_id = ? AND kind = ? AND id != ?`, userID, kind, keep)
}
