package db

import (
	"regexp"
	"testing"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func TestImagesAreFoundByTheirWordsAndOnlyWithinTheRole(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	for _, c := range []fleet.Cluster{labeled("Éclair", "prod"), labeled("lab", "dev")} {
		s.addClusters(c)
		s.update(func(tx Tx) error {
			return tx.ChangeImages(ctx, c.ID, func([]fleet.ImageStatus) []fleet.ImageStatus {
				return []fleet.ImageStatus{{
					ClusterID: c.ID, Kind: "MachineDeployment", Name: "gpu", State: fleet.ImageBehind,
					Runs: fleet.GroupImage{Image: "ami-1", Version: "v1.33.5"}, Newest: fleet.GroupImage{Image: "ami-2"},
					Systems: []fleet.NodeInfo{{OS: "Ubuntu", Kernel: "6.8.0", Runtime: "containerd", Arch: "arm64"}},
				}}
			})
		})
	}
	found := func(r Reader, search string) []string {
		page := testkit.Must(r.Images(ctx, fleet.Query{Search: search}))
		return display.Strings(page.Items, func(i fleet.ImageStatus) string { return i.ClusterID })
	}
	expect(t, "by each word", found(s.Reader, "éclair deployment gpu ami-1 ami-2 1.33.5 ubuntu 6.8 containerd arm64"), []string{"Éclair"})
	dev := s.Within(selector.Union{"env=dev"})
	expect(t, "in a limited role", found(dev, "gpu"), []string{"lab"})
	expect(t, "its counts", testkit.Must(dev.ImageCounts(ctx)), map[fleet.ImageState]int{fleet.ImageBehind: 1})

	const derived = `SELECT cluster_key || ': ' || words FROM images ORDER BY 1`
	written := s.texts(derived)
	backfill := regexp.MustCompile(`UPDATE images [^;]*`).Find(testkit.Must(migrations.ReadFile("migrations/021_reads.sql")))
	check(t, s.sql(`UPDATE images SET cluster_key = '', words = ''; `+string(backfill)))
	expect(t, "what the migration derives", s.texts(derived), written)
}
