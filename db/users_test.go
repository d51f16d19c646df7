package db

import (
	"testing"
	"time"

	"slipway/internal/fleet"
)

func TestNamesThatReadAlikeAreOneAccount(t *testing.T) {
	s := newStore(t)
	for name, twin := range map[string]string{"olga": "OLGA", "Émile": "émile", "Zoë": "Zoe\u0308", "νικος": "ΝΙΚΟΣ"} {
		want := fleet.User{ID: fleet.NewID(), Name: name, Role: fleet.Viewer}
		s.update(func(tx Tx) error { return tx.AddUser(t.Context(), want, "hash", epoch) })

		err := s.Update(t.Context(), func(tx Tx) error { return tx.AddUser(t.Context(), fleet.User{ID: "twin", Name: twin}, "hash", epoch) })
		expectError(t, err, fleet.Conflict, "already exists")
		got, err := s.UserNamed(t.Context(), " "+twin+" ")
		check(t, err)
		expect(t, "the account", got, want)
	}
}

func TestANewSessionSweepsOnlyTheExpiredOnes(t *testing.T) {
	ctx, s := t.Context(), newStore(t)
	s.update(func(tx Tx) error { return tx.AddUser(ctx, olga, "hash", epoch) })
	add := func(hash string, kind fleet.TicketKind, at, lasts time.Duration) {
		s.update(func(tx Tx) error {
			_, err := tx.AddTicket(ctx, hash, fleet.Ticket{Kind: kind, UserID: olga.ID, CreatedAt: epoch.Add(at), ExpiresAt: epoch.Add(at + lasts)})
			return err
		})
	}
	add("expired", fleet.Session, 0, time.Minute)
	add("expired token", fleet.Token, 0, time.Minute)
	add("live", fleet.Session, 0, time.Hour)
	add("new", fleet.Session, time.Minute, time.Hour)
	hashes, err := all(ctx, s.Reader, itself[string], `SELECT hash FROM tickets ORDER BY hash`)
	check(t, err)
	expect(t, "tickets", hashes, []string{"expired token", "live", "new"})
}
