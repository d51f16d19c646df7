package db

import (
	"errors"
	"os"
	"testing"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAnImportThatWasStoredWithoutOwnLabelsHasThem(t *testing.T) {
	dump := string(testkit.Must(os.ReadFile("testdata/releases/schema-8.sql")))
	s := openStore(t, load(t, dump+`UPDATE clusters SET labels = '{"team": "shop"}';`))
	kinds := map[bool]bool{}
	for _, c := range testkit.Must(s.Clusters(t.Context(), fleet.Query{})).Items {
		kinds[c.Imported()] = true
		expect(t, "whether "+c.Name+" has its own labels", c.OwnLabels["team"] == "shop", c.Imported())
	}
	expect(t, "both kinds are there", len(kinds), 2)
}

func TestAMergeLeavesSnoozesAndEarlierMergesToTheSuccessor(t *testing.T) {
	ctx, s, first, second, successor := t.Context(), newStore(t), imported("first"), imported("second"), imported("successor")
	s.addClusters(first, second, successor)
	snoozed := fleet.Warning{
		Finding: fleet.Finding{Check: fleet.CheckNodes}, ID: "w", ClusterID: first.ID, ClusterName: first.Name, Snooze: fleet.Snooze{Until: epoch.Add(time.Hour), By: "ada"},
	}
	s.update(func(tx Tx) error {
		return errors.Join(
			tx.SaveWarning(ctx, snoozed, first.Event(epoch, "ada", "warning.snooze", "")),
			tx.MergeCluster(ctx, first.ID, second, second.Event(epoch, fleet.System, "cluster.merge", "")),
			tx.MergeCluster(ctx, second.ID, successor, successor.Event(epoch, fleet.System, "cluster.merge", "")),
			tx.SetFindings(ctx, successor, []fleet.Finding{snoozed.Finding}, epoch))
	})
	expect(t, "who snoozed its warning", s.cluster(successor.ID).Warnings[0].Snooze.By, "ada")
	expect(t, "where the first ID leads", testkit.Must(s.CurrentID(ctx, first.ID)), successor.ID)
	expect(t, "its audit trail", testkit.Must(s.Audit(ctx, fleet.Query{ClusterID: successor.ID, Kind: "warning"})).Total, 1)
	expect(t, "it has a history", testkit.Must(s.HasHistory(ctx, successor.ID)), true)
}
