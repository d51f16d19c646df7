package account

import (
	"slices"
	"time"

	"slipway/internal/fault"
	"slipway/internal/input"
)

// TokenKind says how a client presents a token.
type TokenKind string

// The kinds of token.
const (
	SessionToken TokenKind = "session" // in a cookie
	APIToken     TokenKind = "token"   // in a header
)

// The longest lifetimes of API tokens. SSO accounts get less, since the identity provider cannot revoke their tokens.
const (
	MaxTokenDays         = 3650
	MaxExternalTokenDays = 90
)

// Token is a session or an API token, without its secret. Whoever presents the secret acts as the token's owner.
type Token struct {
	ID        string
	Kind      TokenKind
	UserID    string
	ParentID  string // the token that created this one; revoking it revokes this one too
	Label     string // an API token's purpose, or a session's client address
	CreatedAt time.Time
	ExpiresAt time.Time // zero means never
}

// Expired reports whether the token has expired.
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

// NewAPIToken describes an API token that expires after the given days, or never if days is zero.
// A token created with another API token cannot outlive it. Otherwise expiry and revocation could be evaded.
func NewAPIToken(owner User, label string, days int, creator Token, now time.Time) (Token, error) {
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
	if creator.Kind != APIToken {
		return t, nil
	}
	t.ParentID = creator.ID
	if limit := creator.ExpiresAt; !limit.IsZero() && (days == 0 || limit.Before(t.ExpiresAt)) {
		t.ExpiresAt = limit
	}
	return t, nil
}

// Descendants returns the tokens that were created with this one, directly or indirectly.
func (t Token) Descendants(tokens []Token) (found []Token) {
	for _, child := range tokens {
		if child.ParentID == t.ID {
			found = slices.Concat(found, []Token{child}, child.Descendants(tokens))
		}
	}
	return found
}

const day = 24 * time.Hour
