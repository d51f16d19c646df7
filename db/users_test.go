package db

import (
	"errors"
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
	s.update(func(tx Tx) error {
		return errors.Join(
			tx.AddUser(ctx, olga, "hash", epoch),
			tx.AddSession(ctx, "expired", olga.ID, epoch, epoch.Add(time.Minute)),
			tx.AddSession(ctx, "live", olga.ID, epoch, epoch.Add(time.Hour)),
			tx.AddSession(ctx, "new", olga.ID, epoch.Add(time.Minute), epoch.Add(time.Hour)))
	})
	hashes, err := all(ctx, s.Reader, itself[string], `SELECT hash FROM sessions ORDER BY hash`)
	check(t, err)
	expect(t, "sessions", hashes, []string{"live", "new"})
}
