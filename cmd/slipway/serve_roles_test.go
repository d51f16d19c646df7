package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAStartTakesAwayTheRolesThatTheConfigNoLongerGives(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	database := testkit.Must(dataDir(dir).open(t.Context()))
	ada := account.User{ID: fleet.NewID(), Name: "ada", Role: account.Admin, Issuer: unusedIssuer, Claims: account.Claims{Groups: []string{"Platform"}}}
	testkit.Check(database.Update(t.Context(), func(tx db.Tx) error { return tx.AddUser(t.Context(), ada, "", time.Now()) }))
	testkit.Check(database.Close())
	token := strings.TrimSpace(slipway("token", "create", "--user", "ada", "--days", "1", "--data-dir", dir).succeeds(t))
	wantTexts(t, serveIn(dir).serves(t).call(http.StatusUnauthorized, "GET /api/v1/account", token, nil), "no longer has a role")
}
