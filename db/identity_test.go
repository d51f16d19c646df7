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

func TestAMergeLeavesSnoozesAndEarlierMergesToTheHeir(t *testing.T) {
	ctx, s, first, second, heir := t.Context(), newStore(t), imported("first"), imported("second"), imported("heir")
	s.addClusters(first, second, heir)
	snoozed := fleet.Warning{
		Finding: fleet.Finding{Check: fleet.CheckNodes}, ID: "w", ClusterID: first.ID, ClusterName: first.Name, Snooze: fleet.Snooze{Until: epoch.Add(time.Hour), By: "ada"},
	}
	s.update(func(tx Tx) error {
		return errors.Join(
			tx.SaveWarning(ctx, snoozed, first.Event(epoch, "ada", "warning.snooze", "")),
			tx.MergeCluster(ctx, first.ID, second, second.Event(epoch, fleet.System, "cluster.merge", "")),
			tx.MergeCluster(ctx, second.ID, heir, heir.Event(epoch, fleet.System, "cluster.merge", "")),
			tx.SetFindings(ctx, heir, []fleet.Finding{snoozed.Finding}, epoch))
	})
	expect(t, "who snoozed its warning", s.cluster(heir.ID).Warnings[0].Snooze.By, "ada")
	expect(t, "where the first ID leads", testkit.Must(s.CurrentID(ctx, first.ID)), heir.ID)
	expect(t, "its audit trail", testkit.Must(s.Audit(ctx, fleet.Query{ClusterID: heir.ID, Kind: "warning"})).Total, 1)
	expect(t, "it has a history", testkit.Must(s.HasHistory(ctx, heir.ID)), true)
}
