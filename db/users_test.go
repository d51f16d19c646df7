package db

import (
	"os"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

func TestNamesThatReadAlikeAreOneAccount(t *testing.T) {
	s := newStore(t)
	for name, twin := range map[string]string{"olga": "OLGA", "Émile": "émile", "Zoë": "Zoe\u0308", "νικος": "ΝΙΚΟΣ"} {
		want := account.User{ID: fleet.NewID(), Name: name, Role: account.Viewer}
		s.update(func(tx Tx) error { return tx.AddUser(t.Context(), want, "hash", epoch) })

		err := s.Update(t.Context(), func(tx Tx) error { return tx.AddUser(t.Context(), account.User{ID: "twin", Name: twin}, "hash", epoch) })
		expectError(t, err, fault.Conflict, "already exists")
		got, err := s.UserNamed(t.Context(), " "+twin+" ")
		check(t, err)
		expect(t, "the account", got, want)
	}
}

func TestANewSessionSweepsOnlyTheExpiredOnes(t *testing.T) {
	ctx, s := t.Context(), newStore(t)
	s.update(func(tx Tx) error { return tx.AddUser(ctx, olga, "hash", epoch) })
	add := func(hash string, kind account.TokenKind, at, lasts time.Duration) {
		s.update(func(tx Tx) error {
			_, err := tx.AddToken(ctx, hash, account.Token{Kind: kind, UserID: olga.ID, CreatedAt: epoch.Add(at), ExpiresAt: epoch.Add(at + lasts)})
			return err
		})
	}
	add("expired", account.SessionToken, 0, time.Minute)
	add("expired token", account.APIToken, 0, time.Minute)
	add("live", account.SessionToken, 0, time.Hour)
	add("new", account.SessionToken, time.Minute, time.Hour)
	hashes, err := all(ctx, s.Reader, itself[string], `SELECT hash FROM tickets ORDER BY hash`)
	check(t, err)
	expect(t, "tickets", hashes, []string{"expired token", "live", "new"})
}

func TestWhatAnEarlierReleaseShowsOfSignInsAndOfTokensMadeWithTokensIsKept(t *testing.T) {
	dump, err := os.ReadFile("testdata/releases/schema-8.sql")
	check(t, err)
	s := openStore(t, load(t, string(dump)+`
		INSERT INTO users (id, name, name_key, role, password_hash, created_at, issuer) VALUES
			('back', 'back', 'back', 'viewer', '', 10, 'issuer'), ('once', 'once', 'once', 'viewer', '', 20, 'issuer');
		INSERT INTO events (at, actor, action, message, cluster_id, cluster_name, upgrade_id) VALUES
			(30, 'back', 'user.sign-in', '', '', '', ''), (40, 'back', 'user.token', '', '', '', ''), (5, 'once', 'user.sign-in', '', '', '', '');
		INSERT INTO tickets (hash, id, kind, user_id, label, created_at, expires_at) VALUES
			('1', 'parent', 'token', 'back', '', 1, 86400001), ('2', 'child', 'token', 'back', '', 2, 86400001), ('3', 'apart', 'token', 'back', '', 3, 86400003),
			('7', 'orphan', 'token', 'back', '', 7, 900), ('8', 'its sibling', 'token', 'back', '', 8, 900),
			('4', 'lasting', 'token', 'back', '', 4, 0), ('5', 'lasting too', 'token', 'back', '', 5, 0), ('6', 'theirs', 'token', 'once', '', 6, 86400001);`))
	expect(t, "sign-ins", s.texts(`SELECT id || ' ' || signed_in_at FROM users WHERE issuer = 'issuer' ORDER BY id`), []string{"back 30", "once 20"})
	expect(t, "parents", s.texts(`SELECT id || ' of ' || parent_id FROM tickets WHERE parent_id NOT NULL AND user_id IN ('back', 'once')`), []string{"child of parent"})
}
