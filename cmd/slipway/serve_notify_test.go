package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/notice"
	"slipway/internal/testkit"
)

func TestServeSendsWhatWaitsInTheOutboxWithALinkToItself(t *testing.T) {
	t.Parallel()
	for _, external := range []string{"", "https://slipway.example.com"} {
		var got testkit.Transcript
		chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&got, r.Body) }))
		t.Cleanup(chat.Close)
		dir := t.TempDir()
		database := testkit.Must(db.Open(t.Context(), filepath.Join(dir, "slipway.db")))
		testkit.Check(database.Update(t.Context(), func(tx db.Tx) error {
			return tx.AddDelivery(t.Context(), notice.NewDelivery("oncall", notice.Notice{At: time.Now(), Path: "/rollouts/r1"}))
		}))
		testkit.Check(database.Close())

		serve := serveIn(dir, "--config", configFile(t, "externalUrl: "+external+"\nnotifications: [{name: oncall, type: slack, urlFromEnv: CHAT}]"))
		serve.env = map[string]string{"CHAT": chat.URL}
		if s := serve.serves(t); external == "" {
			external = s.address
		}
		await(t, "the notice", func() bool { return strings.Contains(got.String(), external+"/rollouts/r1|") })
	}
}
