package account

import (
	"slices"
	"time"

	"slipway/internal/fault"
	"slipway/internal/input"
)

// TokenKind says how a ticket is shown.
type TokenKind string

// The kinds of ticket.
const (
	SessionToken TokenKind = "session" // in a cookie
	APIToken     TokenKind = "token"   // in a header
)

// The most days that an API token may last. The identity provider cannot end one, so its users' tokens end sooner.
const (
	MaxTokenDays         = 3650
	MaxExternalTokenDays = 90
)

// Token is a session or an API token, without its secret. Whoever shows that secret acts as the ticket's owner.
type Token struct {
	ID        string
	Kind      TokenKind
	UserID    string
	ParentID  string // of the token that this token was made with, and is revoked with
	Label     string // what a token is for, or the address that a session began at
	CreatedAt time.Time
	ExpiresAt time.Time // zero means never
}

// Expired reports whether the ticket no longer works.
func (t Token) Expired(now time.Time) bool { return !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt) }

// MaxTokenDays returns how long the user's API tokens may last.
func (u User) MaxTokenDays() int {
	if u.External() {
		return MaxExternalTokenDays
	}
	return MaxTokenDays
}

// ErrTokenDays says how long the user's API tokens may last.
func (u User) ErrTokenDays() error {
	return fault.Errorf(fault.Invalid, "a token of %s must last between 1 and %d days", u.Name, u.MaxTokenDays())
}

// NewAPIToken describes an API token that lasts some days, or with zero for ever.
// One that is asked for with another token ends no later than that, or neither an expiry nor a revocation would hold.
func NewAPIToken(owner User, label string, days int, askedWith Token, now time.Time) (Token, error) {
	label, err := input.CleanName(label)
	if err != nil {
		return Token{}, err
	}
	if days < 0 || days > owner.MaxTokenDays() || days == 0 && owner.External() {
		return Token{}, owner.ErrTokenDays()
	}
	t := Token{Kind: APIToken, UserID: owner.ID, Label: label, CreatedAt: now}
	if days > 0 {
		t.ExpiresAt = now.Add(time.Duration(days) * day)
	}
	if askedWith.Kind != APIToken {
		return t, nil
	}
	t.ParentID = askedWith.ID
	if limit := askedWith.ExpiresAt; !limit.IsZero() && (days == 0 || limit.Before(t.ExpiresAt)) {
		t.ExpiresAt = limit
	}
	return t, nil
}

// Descendants returns those of the tokens that were made with this one, or with one of those.
func (t Token) Descendants(tokens []Token) (found []Token) {
	for _, child := range tokens {
		if child.ParentID == t.ID {
			found = slices.Concat(found, []Token{child}, child.Descendants(tokens))
		}
	}
	return found
}

const day = 24 * time.Hour
