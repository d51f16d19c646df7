package notify

import (
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/internal/notice"
	"slipway/internal/notify"
	"slipway/internal/testkit"
	"slipway/jobs"
)

// addBlocked stores a cluster of the team shop, with a verdict from the given time.
func addBlocked(t *testing.T, database *db.DB, name string, at time.Time) {
	testkit.Check(database.Update(t.Context(), func(tx db.Tx) error {
		testkit.Check(tx.AddCluster(t.Context(), fleet.Cluster{ID: name, Name: name, Version: "v1.33.5", Labels: map[string]string{"team": "shop"}, Report: fleet.Report{Identity: name}}))
		return tx.ChangeReadiness(t.Context(), name, func(c *fleet.ClusterReadiness) {
			c.Record(fleet.ReadinessRun{Minor: 34, Before: c, Results: []fleet.Result{{Cause: fleet.CauseAddon, Outcome: fleet.Blocker}}}, at)
		})
	}))
}

func TestEachSubscriberGetsOneSummaryAWeekThroughRestarts(t *testing.T) {
	file, monday := filepath.Join(t.TempDir(), "slipway.db"), time.Date(2027, 1, 4, 8, 0, 0, 0, time.UTC)
	endpoints := []notify.Endpoint{
		{Receiver: notice.Receiver{Name: "shop", EventTypes: notice.EventTypes, Selector: "team=shop"}},
		{Receiver: notice.Receiver{Name: "no clusters", EventTypes: notice.EventTypes, Selector: "team=zebra"}},
		{Receiver: notice.Receiver{Name: "halts", EventTypes: []notice.EventType{notice.OnHalted}}},
	}
	// startAt starts a server at a time, and returns the receiver and the message of each notice that it queues.
	startAt := func(now time.Time, newCluster string) (queued []string) {
		database := testkit.Must(db.Open(t.Context(), file))
		defer func() { testkit.Check(database.Close()) }()
		if newCluster != "" {
			addBlocked(t, database, newCluster, now)
		}
		n := New(jobs.Env{DB: database, Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return now }}, notify.New("", endpoints))
		before, changed := testkit.Must(database.Deliveries(t.Context(), fleet.Query{})).Total, database.Changed()
		testkit.Check(n.queueReadiness(t.Context()))
		for _, d := range testkit.Must(database.Deliveries(t.Context(), fleet.Query{Sort: "time"})).Items[before:] {
			queued = append(queued, d.Receiver+": "+d.Notice.Message)
		}
		if queued == nil && database.Changed() != changed {
			t.Errorf("at %s, it has committed with nothing to queue", now)
		}
		return queued
	}

	const day, counts = 24 * time.Hour, "shop: 2 blocked, 0 unknown, 0 ready. The verdict is old in "
	testkit.WantEqual(t, startAt(monday.Add(-2*day), ""), nil)
	testkit.WantEqual(t, startAt(monday.Add(-day), "a"), nil)
	testkit.WantEqual(t, startAt(monday.Add(-time.Second), ""), nil)
	testkit.WantEqual(t, startAt(monday, ""), []string{"shop: 1 blocked, 0 unknown, 0 ready"})
	testkit.WantEqual(t, startAt(monday, ""), nil)
	testkit.WantEqual(t, startAt(monday.Add(7*day-time.Second), ""), nil)
	testkit.WantEqual(t, startAt(monday.Add(16*day), "b"), []string{counts + "1 cluster. Since 2027-01-04: 1 more blocked"}) // it was down for two Mondays

	testkit.WantEqual(t, len(startAt(monday.AddDate(5, 0, 0), "")), 1) // and then the clock is set back
	testkit.WantEqual(t, startAt(monday.Add(17*day), ""), nil)
	testkit.WantEqual(t, startAt(monday.Add(21*day), ""), []string{counts + "2 clusters. Since 2027-01-20: the same counts"})
}

func TestAReloadGivesOnlyANewReceiverTheWeeksSummary(t *testing.T) {
	first, second := newInbox(t, "first", 200), newInbox(t, "second", 200)
	p := runFixture(t, t.TempDir(), time.Hour)
	addBlocked(t, p.DB, "a", p.Now().Add(-notice.Week))
	p.refresh(first)
	first.awaitAll(p, 1)
	p.refresh(first, second)
	testkit.WantEqual(t, second.awaitAll(p, 1), second.got())
	testkit.WantEqual(t, testkit.Must(p.DB.Deliveries(t.Context(), fleet.Query{Search: "first"})).Total, 1)
}
