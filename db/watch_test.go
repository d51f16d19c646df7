package db

import (
	"context"
	"errors"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

// watched is a fleet of two clusters, each checked once and with one warning, and a Watch.
type watched struct {
	store
	*Watch
	a, b fleet.Cluster
}

func newWatched(t *testing.T) watched {
	t.Helper()
	w := watched{store: newStore(t), a: imported("a"), b: imported("b")}
	w.a.Labels = map[string]string{"team": "a"}
	w.addClusters(w.a, w.b)
	w.checkAt(w.a, epoch, "old")
	w.checkAt(w.b, epoch, "old")
	w.Watch = w.NewWatch()
	t.Cleanup(w.Close)
	return w
}

// checkAt stores a successful check with one warning.
func (w watched) checkAt(c fleet.Cluster, at time.Time, warning string) {
	ctx := w.t.Context()
	c.CheckedAt, c.SeenAt = at, at
	w.update(func(tx Tx) error {
		return errors.Join(tx.SaveCluster(ctx, c), tx.SetNodes(ctx, c.ID, []fleet.Node{{Name: "n"}}),
			tx.SetFindings(ctx, c, []fleet.Finding{{Check: fleet.CheckSupport, Message: warning, SeenAt: at}}, at))
	})
}

// read records a read of the cluster a.
func (w watched) read() fleet.Cluster {
	return testkit.Must(w.Cluster(w.Record(w.t.Context()), w.a.ID))
}

func (w watched) stale() bool {
	stale, _ := w.Check(w.t.Context())
	return stale
}

func TestAWatchIsStaleOnlyIfWhatItReadHasChanged(t *testing.T) {
	later := epoch.Add(time.Minute)
	save := func(w watched, change func(*fleet.Cluster)) {
		c := w.cluster(w.a.ID)
		change(&c)
		w.update(func(tx Tx) error { return tx.SaveCluster(w.t.Context(), c) })
	}
	for name, c := range map[string]struct {
		change func(watched)
		stale  bool
	}{
		"a check that finds nothing new": {func(w watched) { w.checkAt(w.a, later, "old") }, false},
		"news of another cluster":        {func(w watched) { w.checkAt(w.b, later, "new") }, false},
		"a change that is rolled back": {func(w watched) {
			_ = w.Update(w.t.Context(), func(tx Tx) error {
				return errors.Join(tx.exec(w.t.Context(), `DELETE FROM warnings WHERE true`), context.Canceled)
			})
		}, false},
		"a warning with other words": {func(w watched) { w.checkAt(w.a, later, "new") }, true},
		"a warning that clears": {func(w watched) {
			w.update(func(tx Tx) error { return tx.SetFindings(w.t.Context(), w.a, nil, later) })
		}, true},
		"a check that finds a new version": {func(w watched) { w.a.Version = "v1.34.1"; w.checkAt(w.a, later, "old") }, true},
		"a check that fails":               {func(w watched) { save(w, func(c *fleet.Cluster) { c.CheckedAt = later }) }, true},
		"a check with the clock set back": {func(w watched) {
			save(w, func(c *fleet.Cluster) { c.CheckedAt, c.SeenAt = epoch.Add(-time.Hour), epoch.Add(-time.Hour) })
		}, true},
		"a warning with older evidence": {func(w watched) {
			older := fleet.Finding{Check: fleet.CheckSupport, Message: "old", SeenAt: epoch.Add(-time.Hour)}
			w.update(func(tx Tx) error { return tx.SetFindings(w.t.Context(), w.a, []fleet.Finding{older}, later) })
		}, true},
		"a row in a joined table":                    {func(w watched) { check(w.t, w.addUpgrade(requested(w.a))) }, true},
		"a DELETE that SQLite's update hook misses":  {func(w watched) { check(w.t, w.sql(`DELETE FROM stop`)) }, true},
		"a change that no query shows, as of config": {func(w watched) { w.update(func(tx Tx) error { tx.InvalidateWatches(); return nil }) }, true},
		"another process, before a commit": {func(w watched) {
			check(w.t, openStore(w.t, w.path).sql(`UPDATE clusters SET version = 'v2'`))
			w.checkAt(w.cluster(w.b.ID), later, "old")
		}, true},
		"another process, and no commit": {func(w watched) {
			check(w.t, openStore(w.t, w.path).sql(`UPDATE clusters SET version = 'v2'`))
			check(w.t, w.NoticeOtherWriters(w.t.Context()))
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatched(t)
			check(t, w.sql(`INSERT INTO stop VALUES (1, 'olga', 'why', 1)`))
			ctx := w.Record(t.Context())
			testkit.Must(w.Cluster(ctx, w.a.ID))
			testkit.Must(all(ctx, w.Reader, itself[int], `SELECT id FROM stop`))
			c.change(w)
			expect(t, "stale", w.stale(), c.stale)
		})
	}
}

func TestACheckThatFindsNothingNewWakesOnlyTheWatchesThatFollowItsTimes(t *testing.T) {
	w, later := newWatched(t), epoch.Add(time.Minute)
	warning := w.read().Warnings[0].ID
	w.Follow([]string{w.a.ID, warning})

	w.checkAt(w.b, later, "old")
	expect(t, "wake-ups for another cluster", len(w.Due()), 0)
	w.checkAt(w.a, later, "old")
	expect(t, "wake-ups for its own", len(w.Due()), 1)
	_, seen := w.Check(t.Context())
	expect(t, "the new times", seen, map[string]time.Time{w.a.ID: later, warning: later})
	stored := w.cluster(w.a.ID)
	expect(t, "the stored times", []time.Time{stored.CheckedAt, stored.SeenAt, stored.Warnings[0].SeenAt}, []time.Time{later, later, later})
}

func TestAnyCheckMayReorderAListSortedByWhenClustersWereSeen(t *testing.T) {
	w := newWatched(t)
	testkit.Must(w.Clusters(w.Record(t.Context()), fleet.Query{Sort: "-seen"}))
	w.Follow(nil)
	w.checkAt(w.b, epoch.Add(time.Minute), "old")
	expect(t, "stale", w.stale(), true)
}

func TestAWatchOfALimitedRoleFollowsWhatDecidesTheLimit(t *testing.T) {
	w := newWatched(t)
	testkit.Must(w.Within(selector.Union{"team=a"}).Warnings(w.Record(t.Context()), fleet.Query{}, epoch))
	check(t, w.sql(`UPDATE clusters SET labels = '{}'`))
	expect(t, "stale", w.stale(), true)
}

func TestAWatchOutlivesTheWritersConnection(t *testing.T) {
	w := newWatched(t)
	w.writer.SetMaxIdleConns(0) // each transaction gets a new one
	for _, warning := range []string{"new", "newer"} {
		w.read()
		w.checkAt(w.a, epoch, warning)
		expect(t, "stale", w.stale(), true)
	}
}

// A Watch looks for the name of a changed table in a query's text, and a view would hide it.
func TestTheSchemaHasNoViewThatIsRead(t *testing.T) {
	expect(t, "the views", newStore(t).texts(`SELECT name FROM sqlite_schema WHERE type = 'view'`), []string{"readiness_changed"})
}
