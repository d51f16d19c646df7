package wiring

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/config"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
	"slipway/jobs"
)

func TestAReloadedCatalogReachesTheServicesAndMarksWhatIsBehind(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "slipway.yaml")
	database := testkit.Must(db.Open(ctx, filepath.Join(t.TempDir(), "db")))
	s := Wire(jobs.Env{DB: database, Log: slog.New(slog.DiscardHandler), Now: time.Now}, Options{ConfigFile: config.NewLive(path, os.Getenv, config.Config{})})
	t.Cleanup(func() {
		_ = Run(ctx, s) // ctx has ended, so it only shuts down
		testkit.Check(database.Close())
	})
	workers := fleet.Group{Kind: "MachineDeployment", Name: "workers", Version: "v1.34.1"}
	testkit.Check(database.Update(ctx, func(tx db.Tx) error {
		return tx.AddCluster(ctx, fleet.Cluster{ID: "c", Name: "prod", Kind: fleet.CAPI, Source: fleet.Source{Groups: []fleet.Group{workers}}})
	}))

	testkit.Check(os.WriteFile(path, []byte("catalog: [{version: v1.34.2}]"), 0o600))
	testkit.Must(s.Config.Reload(ctx, account.User{Name: "ada"}))
	testkit.WantEqual(t, len(s.Upgrades.Rules().Catalog), 1)
	testkit.WantEqual(t, testkit.Must(database.ImageCounts(ctx))[fleet.ImageBehind], 1)
}
