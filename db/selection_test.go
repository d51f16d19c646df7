package db

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/selector"
	"slipway/internal/testkit"
)

func labeled(name, env string) fleet.Cluster {
	c := imported(name)
	c.ID, c.Labels = name, map[string]string{"env": env}
	return c
}

func TestACachedSelectionIsNeverBehindTheDatabase(t *testing.T) {
	s, ctx, prod := newStore(t), t.Context(), selector.Union{"env=prod"}
	s.addClusters(labeled("a", "prod"), labeled("b", "prod"), labeled("c", "dev"))
	for _, step := range []struct {
		name   string
		change func(Tx) error
		want   []string
	}{
		{"a cluster is added", func(tx Tx) error { return tx.AddCluster(ctx, labeled("d", "prod")) }, []string{"a", "b", "d"}},
		{"a label changes", func(tx Tx) error { return tx.SaveCluster(ctx, labeled("a", "dev")) }, []string{"b", "d"}},
		{"a cluster is merged into another", func(tx Tx) error { return tx.MergeCluster(ctx, "b", labeled("c", "dev"), fleet.Event{}) }, []string{"d"}},
		{"that other one changes", func(tx Tx) error { return tx.SaveCluster(ctx, labeled("c", "prod")) }, []string{"b", "c", "d"}},
	} {
		stale := testkit.Must(s.selection(ctx, prod))
		s.update(func(tx Tx) error {
			check(t, step.change(tx))
			inside := testkit.Must(all(ctx, tx.Within(prod), itself[string], `SELECT id FROM visible ORDER BY id`))
			expect(t, step.name+", in its transaction", inside, step.want)
			return nil
		})
		expect(t, step.name+", between the cache and the statement", s.texts(`SELECT id FROM `+selected+` ORDER BY id`, stale.args()...), step.want)
		fresh := testkit.Must(s.selection(ctx, prod))
		expect(t, step.name+", in the cache", s.texts(`SELECT value FROM json_each(?) ORDER BY value`, fresh.ids), step.want)
	}

	before := testkit.Must(s.selection(ctx, prod)).revision
	s.update(func(tx Tx) error { return tx.SaveCluster(ctx, labeled("c", "prod")) })
	expect(t, "the revision after a check that changes no label", testkit.Must(s.selection(ctx, prod)).revision, before)
}
