package db

import (
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

func TestTheAuditTrailIsAppendOnly(t *testing.T) {
	s := newStore(t)
	want := fleet.Event{At: epoch, Actor: "olga", Action: "user.add", Message: "m", ClusterID: "c", ClusterName: "prod", UpgradeID: "u"}
	s.update(func(tx Tx) error { return tx.Record(t.Context(), want) })

	for _, statement := range []string{
		`UPDATE events SET actor = 'someone else'`,
		`UPDATE events SET action = ''`,
		`DELETE FROM events`,
		`REPLACE INTO events VALUES (1, 0, '', '', '', '', '', '', '')`,
	} {
		expectError(t, s.sql(statement), fault.Internal, "append-only")
	}
	trail, err := s.Audit(t.Context(), fleet.Query{})
	check(t, err)
	expect(t, "the trail", trail.Items, []fleet.Event{want})
}

func TestAChangeAndItsAuditRowCommitTogetherOrNotAtAll(t *testing.T) {
	ctx, prod := t.Context(), imported("prod")
	u, why := requested(prod), prod.Event(epoch, "olga", "cluster.change", "because")
	broken := prod
	broken.Problem = "down"

	for _, c := range []struct {
		name, write string
		change      func(store) error
		made        string // rows that tell whether it was made
	}{
		{"add a cluster", "INSERT ON clusters", func(s store) error {
			return s.Update(ctx, func(tx Tx) error { return tx.AddCluster(ctx, imported("new"), why) })
		}, "clusters"},
		{"save a cluster", "UPDATE ON clusters", func(s store) error {
			return s.Update(ctx, func(tx Tx) error { return tx.SaveCluster(ctx, broken, why) })
		}, "clusters WHERE problem != ''"},
		{"delete a cluster", "DELETE ON clusters", func(s store) error {
			return s.Update(ctx, func(tx Tx) error { return tx.DeleteCluster(ctx, prod.ID, why) })
		}, "clusters"},
		{"add an upgrade", "INSERT ON upgrades", func(s store) error { return s.addUpgrade(requested(imported("new"))) }, "upgrades"},
		{"change an upgrade", "UPDATE ON upgrades", func(s store) error { return s.decide(u, fleet.Approve) }, "upgrades WHERE state = 'running'"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStore(t)
			s.addClusters(prod)
			check(t, s.addUpgrade(u))
			rows, audited := s.count(c.made), s.count("events")

			for _, failing := range []string{c.write, "INSERT ON events"} {
				check(t, s.sql(`CREATE TRIGGER fault BEFORE `+failing+` BEGIN SELECT RAISE(ABORT, 'the disk is full'); END`))
				expectError(t, c.change(s), fault.Internal, "the disk is full")
				expect(t, "changed when "+failing+" fails", s.count(c.made), rows)
				expect(t, "audit rows when "+failing+" fails", s.count("events"), audited)
				check(t, s.sql(`DROP TRIGGER fault`))
			}

			check(t, c.change(s))
			expect(t, "changed", s.count(c.made) != rows, true)
			expect(t, "audit rows", s.count("events"), audited+1)
		})
	}
}

func TestTheTrailHasActionsAndATimelineHasItsUpgrade(t *testing.T) {
	s := newStore(t)
	s.update(func(tx Tx) error {
		return tx.Record(t.Context(),
			fleet.Event{Message: "a", Action: "user.add"},
			fleet.Event{Message: "b", Action: "cluster.import", ClusterID: "prod"},
			fleet.Event{Message: "c", Action: "upgrade.request", ClusterID: "prod", UpgradeID: "one"},
			fleet.Event{Message: "d", ClusterID: "prod", UpgradeID: "one"},
			fleet.Event{Message: "e", Action: "upgrade.request", ClusterID: "dev", UpgradeID: "two"})
	})
	messages := func(page fleet.List[fleet.Event], err error) (joined string) {
		check(t, err)
		for _, e := range page.Items {
			joined += e.Message
		}
		return joined
	}
	expect(t, "the trail", messages(s.Audit(t.Context(), fleet.Query{})), "ecba")
	expect(t, "of one kind", messages(s.Audit(t.Context(), fleet.Query{Kind: "Upgrade"})), "ec")
	expect(t, "of one cluster", messages(s.Audit(t.Context(), fleet.Query{ClusterID: "prod"})), "cb")
	expect(t, "a timeline", messages(s.Timeline(t.Context(), "one", fleet.Query{})), "dc")
}
